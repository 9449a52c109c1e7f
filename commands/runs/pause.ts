import { z } from "zod";
import type { Choice } from "../../blocks/layout.ts";
import { pausedMessage, pauseForm, pausesMessage, resumedMessage } from "../../blocks/runs/pauses.ts";
import { clip } from "../../blocks/text.ts";
import { parseMoment } from "../../src/calendar/typed-dates.ts";
import { Refusal } from "../../src/model/errors.ts";
import { matchesPattern } from "../../src/model/pattern.ts";
import type { PauseKind } from "../../src/model/pause.ts";
import { listPauses, pause, type PauseTarget, resume } from "../../src/operations/pause.ts";
import { takeWhy } from "../../src/operations/run-words.ts";
import type {
  ActionContext,
  Context,
  OptionsContext,
  VerbContext,
  ViewContext,
} from "../../src/slack/feature.ts";
import { matching } from "./pickers.ts";
import { showPrivately } from "./show-privately.ts";

const KINDS: Record<string, PauseKind> = {
  pipeline: "pipeline",
  team: "team",
  market: "partition",
  partition: "partition",
  pool: "pool",
};

function targetOf(text: string): PauseTarget {
  const [, kind = "pipeline", target = text] =
    /^(pipeline|team|market|partition|pool)(?:\s*[:=]\s*|\s+)(.+)$/is.exec(text) ?? [];
  return { kind: KINDS[kind.toLowerCase()]!, target: clip(target.replace(/[,.]$/, ""), 200) };
}

/** A length of time counts from `since`. */
function momentOf(
  context: Context,
  field: "from" | "until",
  text: string | undefined,
  since?: Date,
): Date | undefined {
  if (text === undefined) return undefined;
  const problem = `"${clip(text, 60)}" is not a time. Try 18:00, tomorrow 6am, mon, 5 Mar 09:00 or 2h.`;
  const moment = parseMoment(text, since ?? context.services.clock.now(), context.timezone);
  if (moment) return moment;
  throw new Refusal("invalid", problem, { [field]: problem });
}

async function pauseAndSay(
  context: Context,
  target: PauseTarget,
  window: { from?: string | undefined; until?: string | undefined },
): Promise<void> {
  const { services, actor } = context;
  const from = momentOf(context, "from", window.from);
  const namesDay = /today|tomorrow/i.test(window.until ?? "");
  const until = momentOf(context, "until", window.until, namesDay ? undefined : from);
  const result = await pause(services, actor, { ...target, from, until });
  await context.announce(pausedMessage(result, services.clock.now()));
}

export async function pauseCommand(context: VerbContext): Promise<void> {
  const { words, why } = takeWhy(context.words);
  const parts: Record<string, string[]> = { target: [] };
  let part = "target";
  for (const word of words) {
    const [, keyword, value] = /^(?:--)?(from|until|till|to|for)(?:[=:](.*))?$/i.exec(word) ?? [];
    if (keyword) parts[(part = keyword.toLowerCase() === "from" ? "from" : "until")] = value ? [value] : [];
    else parts[part]!.push(word);
  }
  const [target, from, until] = [parts.target, parts.from, parts.until].map((typed) => typed?.join(" "));
  if (!target) return context.openModal("Pause", () => pauseForm(context.timezone));
  if (/^list$/i.test(target)) return showPauses(context);
  const { kind, target: name } = targetOf(target);
  if (kind === "pipeline" && /\s/.test(name)) {
    throw new Refusal(
      "invalid",
      'Pause one pipeline or pattern at a time, like this: "/pipelines pause ingest-* for 2h because the warehouse is down".',
    );
  }
  await pauseAndSay(context, { kind, target: name, why }, { from, until });
}

export async function onPauseFormSubmitted(context: ViewContext): Promise<void> {
  const { values } = context;
  const target = { ...targetOf(values.text("target") ?? ""), why: values.text("why") };
  await pauseAndSay(context, target, { from: values.text("from"), until: values.text("until") });
}

export async function pauseTargetOptions({ services, query }: OptionsContext): Promise<Choice[]> {
  const catalog = await services.engine.catalog();
  const pipelines = [...catalog.pipelines.values()];
  if (query.includes("*")) {
    const { length } = pipelines.filter(({ name }) => matchesPattern(query, name));
    return length > 0 && query.length <= 75
      ? [{ label: query, value: query, description: `Matches ${length}` }]
      : [];
  }
  const names = [
    ...pipelines.map(({ name }) => name).sort(),
    ...new Set(pipelines.flatMap(({ team }) => (team ? `team:${team}` : []))),
    ...Object.keys(catalog.pools).map((pool) => `pool:${pool}`),
    ...catalog.partitionsOf("market").flatMap(({ key, retiredAt }) => (retiredAt ? [] : `market:${key}`)),
  ];
  return matching(
    names.map((name) => ({ label: name, value: name })),
    query,
  );
}

function showPauses(context: Context): Promise<void> {
  const { services, actor } = context;
  return showPrivately(context, "Pauses", async () =>
    pausesMessage(await listPauses(services, actor), services.clock.now()),
  );
}

async function resumeAndSay(context: Context, target: PauseTarget): Promise<void> {
  const { pauses, missed } = await resume(context.services, context.actor, target);
  await context.announce(resumedMessage(context.userId, pauses[0]!, missed));
}

export function resumeCommand(context: VerbContext): Promise<void> {
  const { words, why } = takeWhy(context.words);
  return words.length === 0
    ? showPauses(context)
    : resumeAndSay(context, { ...targetOf(words.join(" ")), why });
}

export function onResumeClicked(context: ActionContext): Promise<void> {
  return resumeAndSay(
    context,
    context.parsed(z.object({ kind: z.enum(Object.values(KINDS)), target: z.string() })),
  );
}
