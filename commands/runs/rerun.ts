import type { View } from "@slack/web-api";
import { type Choice, choiceOf, message } from "../../blocks/layout.ts";
import type { Message } from "../../src/model/message.ts";
import { md, mention } from "../../blocks/text.ts";
import { alreadyRerunMessage, previewForm, previewMessage } from "../../blocks/runs/rerun-preview.ts";
import { HOUR, later } from "../../src/model/clock.ts";
import type { Run } from "../../src/model/run.ts";
import { PreviewChanged, Refusal } from "../../src/model/errors.ts";
import type { RerunResult } from "../../src/scheduler/index.ts";
import type { ActionContext, Context, OptionsContext, VerbContext, ViewContext } from "../toolkit/feature.ts";
import {
  type Draft,
  type DraftRequest,
  loadDraft,
  narrowed,
  previewOf,
  startDraft,
  stillWanted,
  type StoredDraft,
} from "./drafts.ts";
import { carriedChoices, matching, pickedField, pickedPipeline, pickedRun } from "./pickers.ts";
import { openPicker, runsNamed, runWordsOf } from "./run-arguments.ts";
import { asModal, showInPlace, showPrivately, showModal } from "../toolkit/answers.ts";
import { slash } from "../../blocks/environment.ts";
import { findPartitionOf, findPipeline } from "../../src/model/grammar/names.ts";

/** After this long the person may have forgotten what it said, so a confirmation gets a fresh preview first. */
const PREVIEW_HOLDS = HOUR;

export function subjectOf(runs: Run[], fromTask?: string): DraftRequest {
  const generation = runs.length === 1 ? runs[0]!.generation : undefined;
  return { kind: "rerun", runIds: runs.map((run) => run.id), generation, fromTask };
}

export function draftOf(
  { requestId }: Context,
  subject: DraftRequest,
  choices: Partial<Pick<Draft, "downstream" | "exclude" | "why">> = {},
): Draft {
  const { downstream = false, exclude = [], why } = choices;
  return { ...subject, requestId, downstream: downstream || exclude.length > 0, exclude, why };
}

export async function previewAsMessage(context: Context, draft: Draft, renewed?: string): Promise<Message> {
  const preview = await previewOf(context, draft, renewed);
  return preview.result.repeated ? alreadyRerunMessage(preview.result.runs) : previewMessage(preview);
}

async function previewAsForm(context: Context, draft: Draft, renewed?: string): Promise<View> {
  const preview = await previewOf(context, draft, renewed);
  return preview.result.repeated
    ? asModal("Rerun", alreadyRerunMessage(preview.result.runs))
    : previewForm(preview);
}

export async function startedMessage({ place }: Context): Promise<Message> {
  const { channel, userId } = await place();
  return message(
    md`🔄 Started. Follow it in ${channel === userId || channel.startsWith("D") ? "your messages from Signalbox" : mention(channel)}.`,
  );
}

export async function rerunCommand(context: VerbContext): Promise<void> {
  const words = runWordsOf(context);
  const { pipeline, task } = words;
  if (!pipeline) return openPicker(context, { verb: "rerun", downstream: words.downstream, why: words.why });
  await showPrivately(context, "Rerun", async () => {
    const runs = await runsNamed(context, { ...words, pipeline, allFailed: true });
    return previewAsMessage(context, draftOf(context, subjectOf(runs, task), words));
  });
}

export async function onRerunFormSubmitted(context: ViewContext): Promise<View> {
  const subject = subjectOf([await pickedRun(context)], pickedField(context, "task"));
  return previewAsForm(context, draftOf(context, subject, carriedChoices(context)));
}

/** A draft that needs a fresh preview, and why. */
interface Renewal {
  draft: Draft;
  renewed: string;
}

/** Starts what was previewed, unless that no longer holds. */
async function confirm(
  context: Context,
  { draft, createdAt }: StoredDraft,
  meanwhile?: (starting: Message) => Promise<void>,
): Promise<RerunResult | Renewal> {
  if (later(createdAt, PREVIEW_HOLDS) < context.services.clock.now())
    return { draft, renewed: "That preview was over an hour old" };
  try {
    const started = await startDraft(context, { ...draft, preview: draft.preview ?? "" }, meanwhile);
    const anew = started.repeated && (await stillWanted(context, draft, started));
    return anew ? { draft: anew, renewed: "Someone has rerun it since, but not all that reads it" } : started;
  } catch (error) {
    if (error instanceof PreviewChanged)
      return { draft, renewed: "The runs have changed since that preview" };
    throw error;
  }
}

/** Shows the changed draft in place of the preview that was clicked, be that a message or a form. */
async function revise(context: ActionContext, draft: Draft, renewed?: string): Promise<void> {
  if (context.surface === "modal") return context.updateModal(await previewAsForm(context, draft, renewed));
  return context.replace(await previewAsMessage(context, draft, renewed));
}

export function reviseWith(
  change: Partial<Pick<Draft, "downstream" | "laterPeriods">>,
): (context: ActionContext) => Promise<void> {
  return async (context) =>
    revise(context, { ...(await loadDraft(context, context.value)).draft, ...change });
}

export async function onConfirmClicked(context: ActionContext): Promise<void> {
  const stored = await loadDraft(context, context.value);
  const started = await confirm(context, stored, (starting) =>
    context.surface === "modal" ? context.updateModal(asModal("Rerun", starting)) : context.replace(starting),
  );
  if ("renewed" in started) return revise(context, started.draft, started.renewed);
  const { repeated, runs } = started;
  if (context.surface === "modal") {
    return context.updateModal(
      asModal("Rerun", repeated ? alreadyRerunMessage(runs) : await startedMessage(context)),
    );
  }
  await (repeated ? context.replace(alreadyRerunMessage(runs)) : context.dismiss());
}

export function onLeaveSomeOutClicked(context: ActionContext): Promise<void> {
  return showModal(context, "Leave some out", async () =>
    previewAsForm(context, (await loadDraft(context, context.value)).draft),
  );
}

/** The draft as the form now stands. */
function withChoices({ values }: Pick<ViewContext, "values">, { draft }: StoredDraft): StoredDraft["draft"] {
  if (!draft.downstream) return { ...draft, why: values.text("why") };
  const kept = values
    .ids()
    .filter((id) => id.startsWith("keep-"))
    .flatMap((id) => values.list(id));
  const exclude = values.ids().includes("leave-out")
    ? values.list("leave-out")
    : draft.dependants.filter((name) => !kept.includes(name));
  return { ...draft, exclude, why: values.text("why") };
}

export async function onChoiceChanged(context: ActionContext): Promise<void> {
  await revise(context, withChoices(context, await loadDraft(context, context.metadata)));
}

export async function leaveOutOptions(context: OptionsContext): Promise<Choice[]> {
  const { draft } = await loadDraft(context, context.metadata);
  const choices = draft.dependants.map((name) => choiceOf(name));
  return matching(choices, context.query);
}

export async function onPreviewSubmitted(context: ViewContext): Promise<View | void> {
  const stored = await loadDraft(context, context.metadata);
  const draft = await narrowed(context, stored.draft, withChoices(context, stored));
  const started = await confirm(context, { ...stored, draft });
  if ("renewed" in started) return previewAsForm(context, started.draft, started.renewed);
  if (started.repeated) return asModal("Rerun", alreadyRerunMessage(started.runs));
  await context.dismiss();
}

export function onPreviewDropped(context: ActionContext): Promise<void> {
  return showInPlace(context, "Rerun", async () => message("Cancelled. Nothing was changed."));
}

export async function backfillCommand(context: VerbContext): Promise<void> {
  const words = runWordsOf(context);
  const { pipeline, partition, date: from, downstream } = words;
  const to = words.to ?? from;
  if (words.time || words.task) {
    throw new Refusal(
      "invalid",
      `A backfill takes whole runs on whole dates. For one time or one task, use ${slash("rerun")}.`,
    );
  }
  if (pipeline && from && to) {
    const draft = draftOf(context, { kind: "backfill", pipeline, partition, from, to }, words);
    return showPrivately(context, "Backfill", () => previewAsMessage(context, draft));
  }
  await openPicker(context, { verb: "backfill", from, to, downstream, why: words.why }, async () => {
    const catalog = await context.readCatalog();
    const found = pipeline === undefined ? undefined : findPipeline(catalog, pipeline);
    return { pipeline: found, partition: found && partition && findPartitionOf(catalog, found, partition) };
  });
}

export function onBackfillFormSubmitted(context: ViewContext): Promise<View> {
  const { values } = context;
  const [from = "", to = ""] = [values.text("from"), values.text("to")];
  if (from > to)
    throw new Refusal("invalid", "The range ends before it begins.", {
      to: "This is before the first date.",
    });
  const [pipeline, partition] = [pickedPipeline(context), pickedField(context, "partition")];
  const subject: DraftRequest = { kind: "backfill", pipeline, partition, from, to };
  return previewAsForm(context, draftOf(context, subject, carriedChoices(context)));
}
