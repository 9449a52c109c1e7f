import type { View } from "@slack/web-api";
import { slash } from "../../blocks/environment.ts";
import { formTitle, pickerForm } from "../../blocks/runs/run-forms.ts";
import { Refusal } from "../../src/model/errors.ts";
import { findPartitionOf, findPipeline } from "../../src/model/grammar/names.ts";
import type { VerbContext, ViewContext } from "../toolkit/feature.ts";
import { carriedReason, pickedField, pickedPipeline } from "./pickers.ts";
import { draftOf, previewAsForm, previewAsMessage } from "./rerun.ts";
import { runWordsOf } from "./run-arguments.ts";
import { showPrivately } from "../toolkit/answers.ts";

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
  await context.openModal(formTitle("backfill"), async () => {
    const catalog = await context.readCatalog();
    const found = pipeline === undefined ? undefined : findPipeline(catalog, pipeline);
    const key = found && partition && findPartitionOf(catalog, found, partition);
    return pickerForm({
      verb: "backfill",
      pipeline: found,
      partition: key,
      from,
      to,
      downstream,
      why: words.why,
    });
  });
}

export function onBackfillFormSubmitted(context: ViewContext): Promise<View> {
  const { values } = context;
  const [from = "", to = ""] = [values.text("from"), values.text("to")];
  if (from > to)
    throw new Refusal("invalid", "The range ends before it begins.", {
      to: "This is before the first date.",
    });
  const subject = {
    kind: "backfill" as const,
    pipeline: pickedPipeline(context),
    partition: pickedField(context, "partition"),
    from,
    to,
  };
  return previewAsForm(
    context,
    draftOf(context, subject, {
      downstream: values.list("downstream").length > 0,
      why: carriedReason(context),
    }),
  );
}
