import { z } from "zod";
import { message } from "../../blocks/layout.ts";
import type { Message } from "../../src/model/message.ts";
import { bold, md, mention } from "../../blocks/text.ts";
import { RUNS_IN_BUTTON } from "../../blocks/run-buttons.ts";
import { alreadyRerunMessage, previewMessage, spanOf } from "../../blocks/runs/rerun-preview.ts";
import type { Run } from "../../src/model/run.ts";
import { getRuns, runsAskedAbout } from "../../src/operations/runs/runs.ts";
import type { ActionContext, Context } from "../toolkit/feature.ts";
import { type DraftRequest, previewOf, startDraft } from "./drafts.ts";
import { runId } from "./pickers.ts";
import { draftOf, startedMessage, subjectOf } from "./rerun.ts";
import { showPrivately, surfaceOf } from "../toolkit/answers.ts";

const needsMending = ({ state }: Run): boolean => state === "failed" || state === "cancelled";

/** One click is enough to mend a failure. Redoing work that succeeded, here or downstream, is previewed first. */
async function rerunOrPreview(context: Context, subject: DraftRequest): Promise<Message | undefined> {
  const draft = draftOf(context, subject);
  const preview = await previewOf(context, draft);
  const { repeated, runs, leftStale } = preview.result;
  if (repeated) return alreadyRerunMessage(runs);
  const onlyMends = leftStale.length === 0 && runs.every((run) => run.held || needsMending(run));
  if (!onlyMends) return previewMessage(preview);
  const started = await startDraft(context, { ...draft, preview: preview.result.fingerprint });
  return started.repeated ? alreadyRerunMessage(started.runs) : undefined;
}

/** In a channel the progress message is answer enough. */
async function answer(context: Context, work: () => Promise<Message | undefined>): Promise<void> {
  const surface = surfaceOf(context);
  if (surface === "home" || surface === "modal") {
    await showPrivately(context, "Rerun", async () => (await work()) ?? startedMessage(context));
    if (surface === "home") await context.refreshHome((context as ActionContext).metadata);
    return;
  }
  const reply = await work();
  if (reply) await context.reply(reply);
}

const rerunValue = z.object({ id: runId, generation: z.int32().positive(), fromTask: z.string().optional() });

export function onRerunClicked(context: ActionContext): Promise<void> {
  const { id, generation, fromTask } = context.parsed(rerunValue);
  return answer(context, () =>
    rerunOrPreview(context, { kind: "rerun", runIds: [id], generation, fromTask }),
  );
}

/** Reruns those of the runs that are still failed or cancelled. */
export function offerRerun(context: Context, runIds: number[]): Promise<void> {
  return answer(context, async () => {
    const runs = await getRuns(context.services, context.actor, runIds);
    const failed = runs.filter(needsMending);
    return failed.length > 0 ? rerunOrPreview(context, subjectOf(failed)) : alreadyRerunMessage(runs);
  });
}

export function onRerunAllClicked(context: ActionContext): Promise<void> {
  return offerRerun(context, context.parsed(z.array(runId).min(1).max(RUNS_IN_BUTTON)));
}

export function onReleaseClicked(context: ActionContext): Promise<void> {
  const runIds = context.parsed(z.array(runId).min(1).max(RUNS_IN_BUTTON));
  return answer(context, async () => {
    const held = (await getRuns(context.services, context.actor, runIds)).filter((run) => run.held);
    if (held.length === 0) return message("That is no longer held. Nothing more was started.");
    return rerunOrPreview(context, subjectOf(held));
  });
}

function askedAbout(context: ActionContext): Promise<Run[]> {
  const asked = context.parsed(z.object({ id: z.string(), pipeline: z.string() }));
  return runsAskedAbout(context.services, context.actor, asked);
}

export async function onOwnerAgreed(context: ActionContext): Promise<void> {
  const draft = draftOf(context, subjectOf(await askedAbout(context)), { downstream: true });
  const preview = await previewOf(context, draft);
  if (preview.dependants.length > 0) return context.reply(previewMessage(preview));
  await startDraft(context, { ...draft, preview: preview.result.fingerprint });
}

export async function onOwnerDeclined(context: ActionContext): Promise<void> {
  const stale = await askedAbout(context);
  const { pipeline } = stale[0]!;
  const { pipelines } = await context.readCatalog();
  await context.announce(
    message(
      md`${mention(context.userId)} is leaving ${bold(pipeline)} (${spanOf(stale, pipelines)}) stale. It can be rerun at any time.`,
    ),
  );
}
