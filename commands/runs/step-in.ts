import { z } from "zod";
import type { Button } from "@slack/web-api";
import { message } from "../../blocks/layout.ts";
import { code, md, mention, type Text } from "../../blocks/text.ts";
import { cancelButton, type Mark, markButton, MARKS } from "../../blocks/run-buttons.ts";
import { runName, stateLabel } from "../../blocks/run-text.ts";
import { whichRunMessage } from "../../blocks/runs/overview.ts";
import { formTitle, markForm } from "../../blocks/runs/run-forms.ts";
import { count, firstLine, plural, some } from "../../src/model/text/words.ts";
import { authorize } from "../../src/model/permissions.ts";
import { changeOf } from "../../src/alerts/incidents/rights.ts";
import { subjectOf } from "../../src/alerts/incidents/subjects.ts";
import { Refusal } from "../../src/model/errors.ts";
import { isFinalRun, pipelinesOf, type Run } from "../../src/model/run.ts";
import { cancel, cancelFollowed, mark } from "../../src/operations/runs/change-run.ts";
import { findPipeline } from "../../src/model/grammar/names.ts";
import { bare, takeWhy } from "../../src/model/grammar/runs.ts";
import { getRun } from "../../src/operations/runs/runs.ts";
import type { ActionContext, Context, VerbContext, ViewContext } from "../toolkit/feature.ts";
import { redraw } from "../../src/operations/runs/progress-messages.ts";
import { mostPressingFirst } from "./look.ts";
import { pickedField, pickedRun, runChoices, runId, runsUnderWay } from "./pickers.ts";
import { openPicker, runsNamed, runWordsOf, threadRuns } from "./run-arguments.ts";
import { partitionWord } from "../../src/model/partition.ts";

const seenRun = z.object({ id: runId, generation: z.int(), why: z.string().optional() });

/** The run, unless it has been rerun since the person saw it. */
async function runAsSeen({ services, actor }: Context, seen: z.infer<typeof seenRun>): Promise<Run> {
  const { run } = await getRun(services, actor, seen.id);
  if (run.generation === seen.generation) return run;
  throw new Refusal(
    "conflict",
    `${run.pipeline} has been rerun since, and is now ${run.state}. Nothing was changed.`,
  );
}

function announceDeed({ announce }: Context, deed: Text, why?: string): Promise<void> {
  return announce(message(md`${deed}${why && `: ${firstLine(why)}`}`));
}

async function cancelRun(context: Context, seen: Run, why?: string): Promise<void> {
  if (seen.state === "cancelled" || seen.stopping === "cancelled") {
    throw new Refusal("conflict", `That run of ${seen.pipeline} has been cancelled already.`);
  }
  const run = await cancel(context.services, context.actor, { runId: seen.id, why });
  const subject = subjectOf(await context.readCatalog(), run);
  const name = md`${runName(run)}${subject && ` for ${firstLine(subject, 100)}`}`;
  const what = run.generation < seen.generation ? md`the rerun of ${name}, which stays ${run.state}` : name;
  await announceDeed(context, md`🚫 ${mention(context.userId)} cancelled ${what}`, why);
}

/** Someone who could press none of the buttons hears why at once. */
async function askWhichRun(context: Context, runs: Run[], buttonFor: (run: Run) => Button): Promise<void> {
  const change = changeOf(await context.readCatalog(), runs[0]!.pipeline);
  authorize(context.services.project.settings, context.actor, change);
  await context.reply(whichRunMessage(mostPressingFirst(runs), buttonFor));
}

export async function cancelCommand(context: VerbContext): Promise<void> {
  const words = runWordsOf(context);
  const { pipeline, date, time, task } = words;
  if (!pipeline) return openPicker(context, { verb: "cancel", why: words.why });
  if (task || words.downstream)
    throw new Refusal("invalid", "Cancel takes one whole run. What depends on it is then blocked.");
  const [named, ...others] = await runsNamed(context, { ...words, pipeline });
  const discussed = await threadRuns(context, { ...words, pipeline });
  const meant = date || time ? [named, ...others] : discussed;
  const candidates =
    meant.length > 0
      ? meant.filter((run) => !isFinalRun(run.state))
      : await runsUnderWay(context, {
          pipeline: named.pipeline,
          partition: words.partition && named.partition,
        });
  if (candidates.length > 1) return askWhichRun(context, candidates, (run) => cancelButton(run, words.why));
  if (!candidates[0])
    throw new Refusal(
      "conflict",
      `${named.pipeline} has no such run under way. Name a date to cancel one that is still to come.`,
    );
  await cancelRun(context, candidates[0], words.why);
}

export async function onCancelClicked(context: ActionContext): Promise<void> {
  const seen = context.parsed(seenRun);
  await cancelRun(context, await runAsSeen(context, seen), seen.why);
}

export async function onCancelFormSubmitted(context: ViewContext): Promise<void> {
  await cancelRun(context, await pickedRun(context), context.values.text("why"));
}

export async function onCancelGroupClicked(context: ActionContext): Promise<void> {
  const { services, actor, value: key } = context;
  const { cancelled, spared, restored } = await cancelFollowed(services, actor, key);
  await redraw(services, key);
  const namesOf = (runs: Run[]): string => some(pipelinesOf(runs), 3);
  const which =
    restored.length < cancelled.length
      ? `${count(restored.length)} of them`
      : restored.length === 1
        ? "It"
        : "They";
  const kept =
    restored.length > 0 &&
    ` ${which} had not begun, and ${restored.length === 1 ? "stays as it was" : "stay as they were"}.`;
  const goOn =
    spared.length > 0 &&
    ` ${plural(spared.length, "run")} of ${namesOf(spared)} ${spared.length === 1 ? "was" : "were"} not cancelled: only the owners, operators and admins can do that.`;
  const what = `${plural(cancelled.length, "run")} of ${namesOf(cancelled)}`;
  await announceDeed(context, md`🚫 ${mention(context.userId)} cancelled ${what}.${kept}${goOn}`);
}

const MARK_WORDS: [RegExp, Mark][] = [
  [/^(succeeded|success|successful|ok|done)$/i, "succeeded"],
  [/^(failed|fail|failure)$/i, "failed"],
  [/^(skipped|skip)$/i, "skipped"],
];

function markOf(word: string): Mark | undefined {
  return MARK_WORDS.find(([pattern]) => pattern.test(bare(word).replace(/^(--)?(state[=:])?/i, "")))?.[1];
}

async function markRun(
  context: Context,
  { id }: Run,
  state: Mark,
  task?: string,
  why?: string,
): Promise<void> {
  const run = await mark(context.services, context.actor, { runId: id, state, task, why });
  const what = md`${task && md`${code(task)} of `}${runName(run)}`;
  await announceDeed(context, md`${mention(context.userId)} marked ${what} as ${stateLabel(state)}`, why);
}

export async function markCommand(context: VerbContext): Promise<void> {
  const { words: typed, why } = takeWhy(context.words);
  const at = typed.findLastIndex((word) => markOf(word));
  const state = at < 0 ? undefined : markOf(typed[at]!);
  const rest = typed.filter((word, index) => index !== at && word.toLowerCase() !== "as");
  const words = runWordsOf(context, rest);
  const { pipeline, task } = words;
  if (!pipeline) return openPicker(context, { verb: "mark", state, why });
  if (!state) {
    return openPicker(context, { verb: "mark", task, why }, async () => {
      const runs = mostPressingFirst(await runsNamed(context, { ...words, pipeline }));
      const [run] = await runChoices(context, runs.slice(0, 1));
      return { pipeline: findPipeline(await context.readCatalog(), pipeline), run };
    });
  }
  const runs = await runsNamed(context, { ...words, pipeline, allFailed: true });
  if (runs.length === 1) {
    if (runs[0].state === "scheduled" && !words.date) {
      throw new Refusal(
        "conflict",
        `${runs[0].pipeline} has not run yet. Name a date to mark a run that is still to come.`,
      );
    }
    return markRun(context, runs[0], state, task, why);
  }
  if (task)
    throw new Refusal(
      "invalid",
      `That matches ${runs.length} runs. Add a time or a ${partitionWord()} to say which.`,
    );
  await askWhichRun(context, runs, (run) => markButton(run, state, why));
}

/** Opens a form that asks why. */
export function askToMark(context: Context, id: number, state: Mark, why?: string): Promise<void> {
  const { services, actor } = context;
  return context.openModal(formTitle("mark"), async () => {
    const { run, pipeline } = await getRun(services, actor, id);
    const newest = (await context.readCatalog()).pipelines.get(run.pipeline);
    authorize(services.project.settings, actor, { kind: "run", pipeline: newest ?? pipeline });
    return markForm(run, state, why);
  });
}

export function onMarkClicked(context: ActionContext): Promise<void> {
  const { id, state, why } = context.parsed(
    z.object({ id: runId, state: z.enum(MARKS), why: z.string().optional() }),
  );
  return askToMark(context, id, state, why);
}

/** For the form that picks a run, and for the one that a button opened on a run. */
export async function onMarkFormSubmitted(context: ViewContext): Promise<void> {
  const { values } = context;
  const state = MARKS.find((one) => one === values.text("state"));
  if (!state) throw new Refusal("invalid", "Pick a state.", { state: "Pick a state." });
  const seen = seenRun.safeParse(context.metadata).data;
  const run = await (seen ? runAsSeen(context, seen) : pickedRun(context));
  await markRun(context, run, state, pickedField(context, "task"), values.text("why"));
}
