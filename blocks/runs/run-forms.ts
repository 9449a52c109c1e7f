import type { ModalView } from "@slack/web-api";
import type { Pipeline } from "../../src/model/pipeline.ts";
import type { Run } from "../../src/model/run.ts";
import { checkboxes, datePicker, input, modal, search, select, textBox } from "../forms.ts";
import {
  actions,
  type Block,
  type Blocks,
  button,
  type Choice,
  context,
  headlined,
  section,
} from "../layout.ts";
import { labelOf, paramInputs } from "../param-inputs.ts";
import { carried, type Mark, MARKS } from "../run-buttons.ts";
import { paramsText, runMoment, runName, stateLabel } from "../run-text.ts";
import { bold, md } from "../text.ts";
import { partitionWord } from "../../src/model/partition.ts";
import { runWhen } from "../../src/model/calendar/labels.ts";
import type { Json } from "../../src/model/json.ts";
import type { Slot } from "../../src/model/slot.ts";
import type { Message } from "../../src/model/message.ts";
import { clip } from "../../src/model/text/words.ts";

/** What a form that picks a pipeline knows so far. */
export interface Picked {
  verb: string;
  pipeline?: Pipeline | undefined;
  run?: Choice | undefined;
  partition?: string | undefined;
  task?: string | undefined;
  from?: string | undefined;
  to?: string | undefined;
  state?: Mark | undefined;
  downstream?: boolean;
  why?: string | undefined;
}

/** `starter` is a name, since an option cannot hold a mention. */
export function runChoice(run: Run, starter: string | undefined): Choice {
  return {
    label: `${stateLabel(run.state)} · ${runMoment(run)}${run.slot ? "" : ", ad hoc"}`,
    value: String(run.id),
    description: [starter, paramsText(run, 75)].filter(Boolean).join(" · "),
  };
}

/** Slack keeps a field's value while its id is unchanged, so those that depend on the pipeline carry its name. */
export function fieldOf(name: string, pipeline: string | undefined): string {
  return `${name}:${pipeline ?? ""}`;
}

function pipelineInput(pipeline: Pipeline | undefined, sourceId = "form.pipeline"): Block {
  return input("pipeline", "Pipeline", search(sourceId, { initial: pipeline?.name }), { dispatch: true });
}

function partitionInput(pipeline: Pipeline, initial: string | undefined, hint?: string): Block {
  const label = labelOf(pipeline.partitions!);
  const picker = search("pick.partition", { initial });
  return input(fieldOf("partition", pipeline.name), label, picker, { optional: Boolean(hint), hint });
}

export function reasonInput(initial?: string): Block {
  return input("why", "Reason", textBox({ initial: carried(initial), placeholder: "For the audit log" }), {
    optional: true,
  });
}

function runInput({ verb, pipeline, run }: Picked): Block {
  const picker = search("pick.run", {
    initial: run,
    placeholder: verb === "cancel" ? "The one under way" : "The one that needs attention, or the latest",
  });
  const hint = `Type a date, a time or a ${partitionWord()} to find an older run.`;
  return input(fieldOf("run", pipeline?.name), "Run", picker, { optional: true, hint });
}

function taskInput({ pipeline, task }: Picked, label: string, placeholder: string): Block | false {
  const picker = search("pick.task", { initial: task, placeholder });
  return (
    pipeline?.tasks.length !== 1 && input(fieldOf("task", pipeline?.name), label, picker, { optional: true })
  );
}

function downstreamInput({ downstream }: Picked): Block {
  const choice = {
    label: "Also rerun everything downstream",
    value: "downstream",
    description: "You see the list first, and can leave some out.",
  };
  return input("downstream", "Downstream", checkboxes([choice], downstream ? ["downstream"] : []), {
    optional: true,
  });
}

function markInput(state: Mark | undefined): Block {
  const choices = MARKS.map((value) => ({ label: stateLabel(value), value }));
  const hint = "Marking runs nothing. Once it is marked succeeded, whatever waits for it goes ahead.";
  return input("state", "Mark as", select(choices, state), { hint });
}

const FORMS: Record<string, { title: string; submit: string; fields: (picked: Picked) => Blocks }> = {
  rerun: {
    title: "Rerun",
    submit: "Preview",
    fields: (picked) => [
      runInput(picked),
      taskInput(picked, "From task", "What failed, or all of a run that succeeded"),
      downstreamInput(picked),
    ],
  },
  backfill: {
    title: "Backfill",
    submit: "Preview",
    fields: (picked) => [
      input("from", "First date", datePicker(picked.from)),
      input("to", "Last date", datePicker(picked.to)),
      picked.pipeline?.partitions &&
        partitionInput(picked.pipeline, picked.partition, "Leave it empty for all."),
      downstreamInput(picked),
    ],
  },
  why: { title: "Why?", submit: "Explain", fields: (picked) => [runInput(picked)] },
  show: { title: "Show a run", submit: "Show", fields: (picked) => [runInput(picked)] },
  logs: {
    title: "Logs",
    submit: "Show",
    fields: (picked) => [runInput(picked), taskInput(picked, "Task", "The one that failed, or the last")],
  },
  cancel: {
    title: "Cancel a run",
    submit: "Cancel the run",
    fields: (picked) => [runInput(picked), reasonInput(picked.why)],
  },
  mark: {
    title: "Mark a run",
    submit: "Mark",
    fields: (picked) => [
      runInput(picked),
      taskInput(picked, "Task", "The whole run"),
      markInput(picked.state),
      reasonInput(picked.why),
    ],
  },
  history: { title: "History", submit: "Show", fields: () => [] },
  lineage: { title: "Lineage", submit: "Show", fields: () => [] },
};

export function formTitle(verb: string): string {
  return FORMS[verb]!.title;
}

/** What a command opens when its arguments are missing. */
export function pickerForm(picked: Picked): ModalView {
  const { title, submit, fields } = FORMS[picked.verb]!;
  return modal({
    title,
    submit,
    close: "Close",
    callbackId: `form.${picked.verb}`,
    metadata: { verb: picked.verb, pipeline: picked.pipeline?.name, why: carried(picked.why) },
    blocks: [pipelineInput(picked.pipeline), fields(picked)],
  });
}

export function markForm(run: Run, state: Mark, why?: string): ModalView {
  return modal({
    title: "Mark a run",
    submit: "Mark",
    callbackId: "run.mark",
    metadata: { id: run.id, generation: run.generation },
    blocks: [section(md`${runName(run)} is ${stateLabel(run.state)}.`), markInput(state), reasonInput(why)],
  });
}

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
  return headlined(text, [
    actions(button(`Run ${when} too`, "trigger.slot", { id: run.id, slot: slot.at.toISOString() })),
  ]);
}
