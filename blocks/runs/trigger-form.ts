import type { ModalView } from "@slack/web-api";
import { runWhen } from "../../src/model/calendar/labels.ts";
import type { Json } from "../../src/model/json.ts";
import type { Pipeline } from "../../src/model/pipeline.ts";
import type { Run } from "../../src/model/run.ts";
import type { Slot } from "../../src/model/slot.ts";
import { modal } from "../forms.ts";
import { actions, button, context, message, section } from "../layout.ts";
import type { Message } from "../../src/model/message.ts";
import { paramInputs } from "../param-inputs.ts";
import { bold, md } from "../text.ts";
import { clip } from "../../src/model/text/words.ts";
import { fieldOf, partitionInput, pipelineInput, reasonInput } from "./run-forms.ts";

export function paramField(pipeline: Pipeline, name: string): string {
  return fieldOf(`param.${name}`, pipeline.name);
}

export function triggerForm(
  pipeline: Pipeline | undefined,
  given: Record<string, Json> = {},
  partition?: string,
  why?: string,
): ModalView {
  return modal({
    title: "Start a run",
    submit: "Start",
    callbackId: "trigger",
    metadata: { pipeline: pipeline?.name },
    blocks: [
      pipelineInput(pipeline, "trigger.pipeline"),
      context(pipeline?.description && clip(pipeline.description, 500)),
      pipeline?.partitions && partitionInput(pipeline, partition),
      pipeline && paramInputs(pipeline.params, given, (name) => paramField(pipeline, name)),
      Boolean(why) && reasonInput(why),
    ],
  });
}

export function adHocMessage(run: Run, slot: Slot): Message {
  const when = runWhen({ ...slot, slot: slot.at });
  const text = md`${bold(run.pipeline)} has a schedule, and you started it ad hoc. This run stands for no date, so it will release nothing that depends on ${run.pipeline}.`;
  return message(text, [
    section(text),
    actions(button(`Run ${when} too`, "trigger.slot", { id: run.id, slot: slot.at.toISOString() })),
  ]);
}
