import type { View } from "@slack/web-api";
import { z } from "zod";
import { slash } from "../../blocks/environment.ts";
import { adHocMessage, fieldOf, paramField, triggerForm } from "../../blocks/runs/run-forms.ts";
import { authorize } from "../../src/model/permissions.ts";
import { takeWhen } from "../../src/model/calendar/typed-dates.ts";
import { resolveParams } from "../../src/definitions/params.ts";
import { Refusal } from "../../src/model/errors.ts";
import type { Json } from "../../src/model/json.ts";
import type { Param, Pipeline } from "../../src/model/pipeline.ts";
import { isFinalRun } from "../../src/model/run.ts";
import { findPartitionOf, findPipeline } from "../../src/model/grammar/names.ts";
import { bare, takeWhy } from "../../src/model/grammar/runs.ts";
import { getRun } from "../../src/operations/runs/runs.ts";
import { trigger } from "../../src/operations/runs/trigger.ts";
import type { TriggerRequest, TriggerResult } from "../../src/scheduler/index.ts";
import type { ActionContext, Context, VerbContext, ViewContext } from "../toolkit/feature.ts";
import { follow } from "../../src/operations/runs/progress-messages.ts";
import { todayOf } from "../toolkit/answers.ts";
import { runMessage } from "./look.ts";
import { pickedField, pickedPipeline, runId } from "./pickers.ts";
import { draftOf, previewAsMessage, subjectOf } from "./rerun.ts";
import { partitionWord } from "../../src/model/partition.ts";

const TITLE = "Start a run";

async function start(context: Context, request: TriggerRequest): Promise<TriggerResult> {
  const { services, actor, requestId } = context;
  const place = await context.place();
  const result = await trigger(services, actor, {
    ...request,
    idempotencyKey: `slack:${requestId}`,
    watched: true,
    onCreated: (tx, run) =>
      follow(services, tx, {
        ...place,
        key: `run:${run.id}:${run.generation}:${place.channel}`,
        runIds: [run.id],
      }),
  });
  if (result.currentSlot) await context.reply(adHocMessage(result.run, result.currentSlot));
  return result;
}

/** The definition in memory if there is one: asking the database could use up the time to open a form. */
async function pipelineNamed({ services, readCatalog }: Context, name: string): Promise<Pipeline> {
  const own = services.engine.lastPipelines.find((pipeline) => pipeline.name === name.toLowerCase());
  return own ?? findPipeline(await readCatalog(), name);
}

function paramNamed(pipeline: Pipeline, key: string): string | undefined {
  const names = Object.keys(pipeline.params);
  return names.includes(key) ? key : names.find((name) => name.toLowerCase() === key.toLowerCase());
}

/** `key=value` pairs, a partition and a reason. Words are never quoted back: one may be a secret. */
function readArguments(
  context: VerbContext,
  pipeline: Pipeline,
): Pick<TriggerRequest, "partition" | "why"> & { params: Record<string, string> } {
  const spaced = context.words.slice(1).join("\0").replace(/\0=\0/g, "=").split("\0").filter(Boolean);
  const hasOwnReason = paramNamed(pipeline, "why") ?? paramNamed(pipeline, "reason");
  const { words, why } = hasOwnReason ? { words: spaced, why: undefined } : takeWhy(spaced);
  const params = new Map<string, string>();
  const loose: string[] = [];
  for (const word of words) {
    const [, key, value = ""] =
      /^(?:--)?([\w.-]+)=(.*)$/s.exec(word) ??
      new RegExp(`^(${partitionWord()}):(.*)$`, "i").exec(word) ??
      [];
    const name = key && (paramNamed(pipeline, key) ?? key);
    if (!name) loose.push(word);
    else if (
      pipeline.partitions &&
      [partitionWord(), "partition"].includes(name.toLowerCase()) &&
      !paramNamed(pipeline, name)
    )
      loose.push(value);
    else if (params.has(name)) throw new Refusal("invalid", `${name} is given twice.`);
    else params.set(name, value);
  }
  if (params.size === 0 && takeWhen(loose, todayOf(context)).date) {
    throw new Refusal(
      "invalid",
      `${slash("trigger")} starts a run now. For a date, use "${slash("rerun")} ${pipeline.name} <date>" or "${slash("pipelines")} backfill ${pipeline.name} <dates>".`,
    );
  }
  if (loose.length > 0 && !pipeline.partitions) {
    const names = Object.keys(pipeline.params);
    const takes = names.length > 0 ? `takes ${names.join(", ")}` : "takes none";
    throw new Refusal(
      "invalid",
      `Write parameters as key=value, with quotes around a value that has spaces. ${pipeline.name} ${takes}.`,
    );
  }
  return { params: Object.fromEntries(params), partition: loose.map(bare).join(" ") || undefined, why };
}

/** Each value as its type, with dates read in the person's own zone. Every problem is named at once. */
function readValues(
  context: Context,
  pipeline: Pipeline,
  given: Record<string, string>,
): Record<string, Json> {
  const relaxed = Object.entries(pipeline.params).map(([name, param]): [string, Param] => [
    name,
    { ...param, required: false, default: undefined },
  ]);
  const { params, secrets } = resolveParams(
    { name: pipeline.name, params: Object.fromEntries(relaxed) },
    given,
    todayOf(context),
  );
  return { ...params, ...secrets };
}

export async function triggerCommand(context: VerbContext): Promise<void> {
  const { services, actor, words } = context;
  if (!words[0]) return context.openModal(TITLE, () => triggerForm(undefined));
  const pipeline = await pipelineNamed(context, bare(words[0]));
  authorize(services.project.settings, actor, { kind: "run", pipeline });
  const { partition, why, ...given } = readArguments(context, pipeline);
  const params = readValues(context, pipeline, given.params);
  const missing = Object.entries(pipeline.params).some(
    ([name, param]) => param.required && !Object.hasOwn(params, name),
  );
  if (!missing && (partition || !pipeline.partitions)) {
    await start(context, { pipeline: pipeline.name, params, partition, why });
    return;
  }
  await context.openModal(TITLE, async () => {
    const key = partition && findPartitionOf(await context.readCatalog(), pipeline, partition);
    return triggerForm(pipeline, params, key, why);
  });
}

export async function onTriggerPipelinePicked(context: ActionContext): Promise<void> {
  if (!context.value) return;
  const pipeline = await pipelineNamed(context, context.value);
  await context.updateModal(triggerForm(pipeline, {}, undefined, context.values.text("why")));
}

export async function onTriggerFormSubmitted(context: ViewContext): Promise<View | void> {
  const pipeline = await pipelineNamed(context, pickedPipeline(context));
  const names = Object.keys(pipeline.params);
  const why = context.values.text("why");
  const shown = z.object({ pipeline: z.string() }).safeParse(context.metadata).data?.pipeline;
  if (shown !== pipeline.name && (names.length > 0 || pipeline.partitions))
    return triggerForm(pipeline, {}, undefined, why);
  const params = Object.fromEntries(
    names.map((name) => [name, context.values.text(paramField(pipeline, name))]),
  );
  try {
    await start(context, {
      pipeline: pipeline.name,
      params,
      partition: pickedField(context, "partition"),
      why,
    });
  } catch (error) {
    if (!(error instanceof Refusal)) throw error;
    const idOf = (name: string): string =>
      names.includes(name) ? paramField(pipeline, name) : fieldOf(name, pipeline.name);
    const fields = Object.entries(error.fields).map(([name, problem]) => [idOf(name), problem]);
    throw new Refusal(error.code, error.message, Object.fromEntries(fields));
  }
}

/** Runs the slot that was offered after an ad hoc run. If it has run already, that is a rerun, and is previewed. */
export async function onRunSlotClicked(context: ActionContext): Promise<void> {
  const { id, slot } = context.parsed(z.object({ id: runId, slot: z.iso.datetime() }));
  const { run: adHoc } = await getRun(context.services, context.actor, id);
  const { pipeline, partition } = adHoc;
  const params = context.services.vault.loadParams(adHoc);
  const { run, created } = await start(context, { pipeline, partition, params, slot: new Date(slot) });
  if (created) return context.dismiss();
  const rerunning = isFinalRun(run.state) && draftOf(context, subjectOf([run]));
  await context.replace(
    await (rerunning ? previewAsMessage(context, rerunning) : runMessage(context, run.id)),
  );
}
