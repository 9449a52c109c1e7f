import { z } from "zod";
import { type Choice, choiceOf, LONGEST_OPTION } from "../../blocks/layout.ts";
import { MARKS } from "../../blocks/run-buttons.ts";
import { fieldOf, type Picked, pickerForm, runChoice } from "../../blocks/runs/run-forms.ts";
import { takeWhen } from "../../src/model/calendar/typed-dates.ts";
import { Refusal } from "../../src/model/errors.ts";
import { isAllowed } from "../../src/model/permissions.ts";
import type { Pipeline } from "../../src/model/pipeline.ts";
import { isFinalRun, type Run } from "../../src/model/run.ts";
import { nearest } from "../../src/model/text/suggest.ts";
import { findRuns, history } from "../../src/operations/runs/find-runs.ts";
import { findPipeline } from "../../src/model/grammar/names.ts";
import { getRun, listRuns } from "../../src/operations/runs/runs.ts";
import { directoryOf } from "../../src/platform/slack/directory.ts";
import type { ActionContext, Context, OptionsContext, ViewContext } from "../toolkit/feature.ts";
import { todayOf } from "../toolkit/answers.ts";
import { runsNamed } from "./run-arguments.ts";
import { partitionWord, runsFor } from "../../src/model/partition.ts";

const formState = z
  .object({ verb: z.string().default(""), pipeline: z.string().optional(), why: z.string().optional() })
  .catch({ verb: "" });

/** Those that hold every word typed, the closest first; failing that, the likeliest misspelling. */
export function matching(choices: Choice[], query: string): Choice[] {
  const wanted = query.toLowerCase();
  const words = wanted.split(/[\s_-]+/);
  const usable = choices.filter(({ value }) => value.length <= LONGEST_OPTION);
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

/** The forms that change nothing. The others offer only what the person may change. */
const LOOKING_VERBS = ["why", "show", "logs", "history", "lineage"];

export async function pipelineOptions(context: OptionsContext): Promise<Choice[]> {
  const { services, actor, readCatalog, query, metadata } = context;
  const looks = LOOKING_VERBS.includes(formState.parse(metadata).verb);
  const pipelines = [...(await readCatalog()).pipelines.values()].filter(
    (pipeline) => looks || isAllowed(services.project.settings, actor, { kind: "run", pipeline }),
  );
  const choices = pipelines
    .map(({ name, team }) => choiceOf(name, team))
    .sort((a, b) => (a.label < b.label ? -1 : 1));
  return matching(choices, query);
}

async function chosenPipeline({ readCatalog, metadata }: OptionsContext): Promise<Pipeline | undefined> {
  const name = formState.parse(metadata).pipeline ?? "";
  return (await readCatalog()).pipelines.get(name);
}

export async function partitionOptions(context: OptionsContext): Promise<Choice[]> {
  const pipeline = await chosenPipeline(context);
  const keys = (await context.readCatalog()).partitionsOf(pipeline?.partitions ?? partitionWord());
  const active = keys.filter((key) => runsFor(key, pipeline?.name ?? ""));
  const choices = active.map(({ key, values: { name } }) =>
    choiceOf(key, typeof name === "string" ? name : undefined),
  );
  return matching(choices, context.query);
}

export async function taskOptions(context: OptionsContext): Promise<Choice[]> {
  const tasks = (await chosenPipeline(context))?.tasks ?? [];
  const choices = tasks.map(({ name, label }) => choiceOf(name, label));
  return matching(choices, context.query);
}

export async function runOptions(context: OptionsContext): Promise<Choice[]> {
  const { services, actor, query } = context;
  const pipeline = (await chosenPipeline(context))?.name;
  if (!pipeline) return [];
  const { rest, ...when } = takeWhen(query.split(/\s+/), todayOf(context));
  const cancels = formState.parse(context.metadata).verb === "cancel";
  const runs =
    when.date || when.time
      ? await findRuns(services, actor, { pipeline, ...when })
      : cancels
        ? await runsUnderWay(context, { pipeline })
        : (await history(services, actor, { pipeline, limit: query ? 1000 : 100 })).runs;
  const offered = runs.filter((run) => !cancels || !isFinalRun(run.state));
  return matching(await runChoices(context, offered), rest.join(" "));
}

export function runChoices({ services }: Pick<Context, "services">, runs: Run[]): Promise<Choice[]> {
  const nameOf = async (actorKey: string | null): Promise<string | undefined> => {
    const [kind, id = ""] = actorKey?.split(":") ?? [];
    if (kind !== "slack") return kind === "token" ? id : undefined;
    const directory = directoryOf(services);
    return (await directory.person(id).catch(() => undefined))?.name;
  };
  return Promise.all(runs.map(async (run) => runChoice(run, await nameOf(run.startedBy))));
}

/** Those that are running come first. */
export async function runsUnderWay(
  { services, actor }: Pick<Context, "services" | "actor">,
  filter: { pipeline: string; partition?: string | undefined },
): Promise<Run[]> {
  const states = ["running", "queued", "waiting", "blocked"] as const;
  const pages = await Promise.all(states.map((state) => listRuns(services, actor, { ...filter, state })));
  return pages.flatMap((page) => page.runs);
}

/** Whether the form's downstream box is ticked, and what followed `because` in the command that opened it. */
export function carriedChoices({
  values,
  metadata,
}: Pick<ViewContext, "values" | "metadata">): Pick<Picked, "downstream" | "why"> {
  return { downstream: values.list("downstream").length > 0, why: formState.parse(metadata).why };
}

/** Picking a pipeline fills in the run that most likely is meant. */
export async function onPipelinePicked(context: ActionContext): Promise<void> {
  const { services, actor, values } = context;
  const { verb } = formState.parse(context.metadata);
  if (!context.value) return;
  const pipeline = findPipeline(await context.readCatalog(), context.value);
  const query = { pipeline: pipeline.name };
  const likely = await (verb === "cancel" ? runsUnderWay(context, query) : findRuns(services, actor, query));
  const [run] = await runChoices(context, likely.slice(0, 1));
  const state = MARKS.find((mark) => mark === values.text("state"));
  const [from, to] = [values.text("from"), values.text("to")];
  await context.updateModal(pickerForm({ verb, pipeline, run, from, to, state, ...carriedChoices(context) }));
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
  if (run?.pipeline === pipeline) return run;
  if (formState.parse(context.metadata).verb !== "cancel") return (await runsNamed(context, { pipeline }))[0];
  const [only, ...others] = await runsUnderWay(context, { pipeline });
  if (only && others.length === 0) return only;
  const problem = only ? "Several runs are under way. Pick one." : `${pipeline} has no run under way.`;
  throw new Refusal("invalid", problem, { [fieldOf("run", pipeline)]: problem });
}

export const runId = z.int().positive();
