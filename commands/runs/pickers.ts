import { z } from "zod";
import type { Choice } from "../../blocks/layout.ts";
import { fieldOf, MARKS, pickerForm, runChoice } from "../../blocks/runs/run-forms.ts";
import { takeWhen } from "../../src/calendar/typed-dates.ts";
import { Refusal } from "../../src/model/errors.ts";
import type { Pipeline } from "../../src/model/pipeline.ts";
import type { Run } from "../../src/model/run.ts";
import { nearest } from "../../src/model/suggest.ts";
import { findRuns } from "../../src/operations/find-runs.ts";
import { history } from "../../src/operations/history.ts";
import { findPipeline } from "../../src/operations/names.ts";
import { getRun } from "../../src/operations/runs.ts";
import type { ActionContext, OptionsContext, ViewContext } from "../../src/slack/feature.ts";
import { todayOf } from "../arguments.ts";
import { runsNamed } from "./run-arguments.ts";

const formState = z
  .object({ verb: z.string().default(""), pipeline: z.string().optional() })
  .catch({ verb: "" });

/** Slack's limit for an option's value. */
const LONGEST_VALUE = 75;

/** Those that hold every word typed, the closest first; failing that, the likeliest misspelling. */
export function matching(choices: Choice[], query: string): Choice[] {
  const wanted = query.toLowerCase();
  const words = wanted.split(/[\s_-]+/);
  const usable = choices.filter(({ value }) => value.length <= LONGEST_VALUE);
  const found = usable.filter(({ label, value, description = "" }) => {
    const text = `${label} ${value} ${description}`.toLowerCase();
    return words.every((word) => text.includes(word));
  });
  const rank = ({ label }: Choice): number => (label.toLowerCase().startsWith(wanted) ? 0 : 1);
  if (found.length > 0) return found.sort((a, b) => rank(a) - rank(b));
  const meant = nearest(
    query,
    usable.map(({ label }) => label),
  );
  return usable.filter(({ label }) => label === meant);
}

export async function pipelineOptions({ services, query }: OptionsContext): Promise<Choice[]> {
  const pipelines = [...(await services.engine.catalog()).pipelines.values()];
  const choices = pipelines.map(({ name, team }) => ({ label: name, value: name, description: team }));
  return matching(
    choices.sort((a, b) => (a.label < b.label ? -1 : 1)),
    query,
  );
}

async function chosenPipeline({ services, metadata }: OptionsContext): Promise<Pipeline | undefined> {
  const name = formState.parse(metadata).pipeline ?? "";
  return (await services.engine.catalog()).pipelines.get(name);
}

export async function partitionOptions(context: OptionsContext): Promise<Choice[]> {
  const set = (await chosenPipeline(context))?.partitions ?? "market";
  const active = (await context.services.engine.catalog())
    .partitionsOf(set)
    .filter(({ retiredAt }) => !retiredAt);
  const choices = active.map(({ key, values: { name } }) => {
    return { label: key, value: key, description: typeof name === "string" ? name : undefined };
  });
  return matching(choices, context.query);
}

export async function taskOptions(context: OptionsContext): Promise<Choice[]> {
  const tasks = (await chosenPipeline(context))?.tasks ?? [];
  return matching(
    tasks.map(({ name, label }) => ({ label: name, value: name, description: label })),
    context.query,
  );
}

export async function runOptions(context: OptionsContext): Promise<Choice[]> {
  const { services, actor, query } = context;
  const pipeline = (await chosenPipeline(context))?.name;
  if (!pipeline) return [];
  const { rest, ...when } = takeWhen(query.split(/\s+/), todayOf(context));
  const runs =
    when.date || when.time
      ? await findRuns(services, actor, { pipeline, ...when })
      : (await history(services, actor, { pipeline, limit: query ? 1000 : 100 })).runs;
  return matching(runs.map(runChoice), rest.join(" "));
}

/** Picking a pipeline fills in the run that most likely is meant. */
export async function onPipelinePicked(context: ActionContext): Promise<void> {
  const { services, actor, values } = context;
  const { verb } = formState.parse(context.metadata);
  if (!context.value) return;
  const pipeline = findPipeline(await services.engine.catalog(), context.value);
  const [run] = await findRuns(services, actor, { pipeline: pipeline.name });
  const state = MARKS.find((mark) => mark === values.text("state"));
  const kept = {
    from: values.text("from"),
    to: values.text("to"),
    downstream: values.list("downstream").length > 0,
    state,
  };
  await context.updateModal(pickerForm({ verb, pipeline, run, ...kept }));
}

/** A field that depends on the pipeline. It counts only if the form had caught up with the pipeline now picked. */
export function pickedField({ values }: Pick<ViewContext, "values">, name: string): string | undefined {
  return values.text(fieldOf(name, values.text("pipeline"))) ?? values.text(fieldOf(name, undefined));
}

export function pickedPipeline({ values }: ViewContext): string {
  const pipeline = values.text("pipeline");
  if (pipeline) return pipeline;
  throw new Refusal("invalid", "Pick a pipeline.", { pipeline: "Pick a pipeline." });
}

export async function pickedRun(context: ViewContext): Promise<Run> {
  const pipeline = pickedPipeline(context);
  const id = runId.safeParse(Number(pickedField(context, "run"))).data;
  const run = id === undefined ? undefined : (await getRun(context.services, context.actor, id)).run;
  return run?.pipeline === pipeline ? run : (await runsNamed(context, { pipeline }))[0];
}

export const runId = z.int().positive();
