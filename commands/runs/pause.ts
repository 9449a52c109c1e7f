import { z } from "zod";
import { type Choice, choiceOf, LONGEST_OPTION } from "../../blocks/layout.ts";
import {
  pausedMessage,
  pauseForm,
  pausesMessage,
  resumedMessage,
  whichPauseMessage,
} from "../../blocks/runs/pauses.ts";
import { Refusal } from "../../src/model/errors.ts";
import { matchesPattern } from "../../src/model/text/pattern.ts";
import { type Pause, pauseName } from "../../src/model/pause.ts";
import {
  listPauses,
  mayResume,
  pause,
  resume,
  type ResumeRequest,
  WhichPause,
} from "../../src/operations/pauses/pause.ts";
import { readPauseTarget, readPauseWords } from "../../src/model/grammar/pauses.ts";
import { takeWhy } from "../../src/model/grammar/runs.ts";
import type { ActionContext, Context, OptionsContext, VerbContext, ViewContext } from "../toolkit/feature.ts";
import { matching } from "./pickers.ts";
import { showPrivately } from "../toolkit/answers.ts";
import { readWindow, type TypedWindow } from "../../src/model/grammar/windows.ts";
import type { PauseRequest } from "../../src/scheduler/index.ts";
import { LABEL_KINDS } from "../../src/model/labels.ts";
import { namesIn } from "../../src/model/grammar/topics.ts";

async function pauseAndSay(context: Context, target: PauseRequest, typed: TypedWindow): Promise<void> {
  const { services, actor, timezone } = context;
  const window = readWindow(typed, services.clock.now(), timezone);
  const result = await pause(services, actor, { ...target, ...window });
  await context.announce(pausedMessage(result, services.clock.now()));
}

export async function pauseCommand(context: VerbContext): Promise<void> {
  const { target, why, ...window } = readPauseWords(context.words);
  if (!target) return context.openModal("Pause", () => pauseForm(context.timezone, why));
  if (/^list$/i.test(target)) return showPauses(context);
  await pauseAndSay(context, { ...readPauseTarget(target), why }, window);
}

export async function onPauseFormSubmitted(context: ViewContext): Promise<void> {
  const { values } = context;
  const target = { ...readPauseTarget(values.text("target") ?? ""), why: values.text("why") };
  await pauseAndSay(context, target, { from: values.text("from"), until: values.text("until") });
}

export async function pauseTargetOptions({ readCatalog, query }: OptionsContext): Promise<Choice[]> {
  const catalog = await readCatalog();
  const pipelines = [...catalog.pipelines.values()];
  if (query.includes("*")) {
    const { length } = pipelines.filter(({ name }) => matchesPattern(query, name));
    return length > 0 && query.length <= LONGEST_OPTION ? [choiceOf(query, `Matches ${length}`)] : [];
  }
  const choices = [
    ...pipelines.map(({ name }) => name).sort(),
    ...LABEL_KINDS.flatMap((kind) => namesIn(catalog, kind).map((label) => `${kind}:${label}`)),
    ...Object.keys(catalog.pools).map((pool) => `pool:${pool}`),
    ...[...new Set(pipelines.flatMap(({ partitions }) => partitions ?? []))]
      .flatMap((set) => catalog.partitionsOf(set))
      .flatMap(({ set, key, retiredAt }) =>
        retiredAt ? [] : pauseName({ kind: "partition", set, target: key }),
      ),
  ].map((name) => choiceOf(name));
  return matching(choices, query);
}

function showPauses(context: Context, why?: string): Promise<void> {
  const { services, actor } = context;
  return showPrivately(context, "Pauses", async () => {
    const catalog = await context.readCatalog();
    const resumable = (one: Pause): boolean => mayResume(services, actor, catalog, one);
    return pausesMessage(await listPauses(services, actor), services.clock.now(), resumable, why);
  });
}

async function resumeAndSay(context: Context, request: ResumeRequest): Promise<void> {
  const { services, actor, userId } = context;
  try {
    const result = await resume(services, actor, request);
    await context.announce(resumedMessage(userId, result, services.clock.now(), request.why));
  } catch (error) {
    if (!(error instanceof WhichPause)) throw error;
    await context.reply(whichPauseMessage(error.pauses, services.clock.now(), request.why));
  }
}

export function resumeCommand(context: VerbContext): Promise<void> {
  const { words, why } = takeWhy(context.words);
  return words.length === 0
    ? showPauses(context, why)
    : resumeAndSay(context, { ...readPauseTarget(words.join(" ")), why });
}

const resumeValue = z.union([
  z.object({ id: z.int(), why: z.string().optional() }),
  z.object({ kind: z.string(), target: z.string() }),
]);

export async function onResumeClicked(context: ActionContext): Promise<void> {
  const { services, actor } = context;
  const value = context.parsed(resumeValue);
  if ("id" in value) return resumeAndSay(context, value);
  // Buttons in old messages name only the target, whose pause may be someone else's by now.
  const pauses = (await listPauses(services, actor)).filter(
    ({ kind, target }) => kind === value.kind && target === value.target,
  );
  if (pauses.length === 0) throw new Refusal("conflict", "That pause has ended already.");
  await context.reply(whichPauseMessage(pauses, services.clock.now()));
}
