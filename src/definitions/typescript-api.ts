import type { z } from "zod";
import { mapValues } from "../model/group-by.ts";
import type { Json, JsonObject } from "../model/json.ts";
import type { Param } from "../model/pipeline.ts";
import type { TaskOutcome } from "../model/task.ts";
import type { JobType } from "./job-type.ts";
import type { ParamsCheck } from "./project.ts";
import type { pipelineSchema, taskDefaults, taskSchema } from "./schemas/pipeline-schema.ts";
import { isMapping, type PipelineSource, sourceOf } from "./source.ts";
import type { TaskContext, TaskFunction } from "./task-context.ts";

export type { PipelineSource };

/** The job keys of a task. The built-in job types, and a project's own, add theirs by declaration merging. */
export interface Jobs {}

export interface ParamSpec extends Partial<Omit<Param, "choices">> {
  choices?: readonly string[];
}
export type ParamSpecs = Readonly<Record<string, ParamSpec>>;

type ParamValue<Spec> = Spec extends { choices: readonly (infer Choice)[] }
  ? Choice
  : Spec extends { type: infer Type extends "number" | "integer" | "boolean" | "json" }
    ? { number: number; integer: number; boolean: boolean; json: Json }[Type]
    : string;

/** What tasks see in `params`. */
export type ParamValues<Specs> = {
  [Name in keyof Specs]: Specs[Name] extends { default: unknown }
    ? ParamValue<Specs[Name]>
    : ParamValue<Specs[Name]> | (Specs[Name] extends { required: false } ? undefined : never);
};

/** Stands for a task. Passing it as an input makes the dependency and carries the output. */
export interface TaskHandle<Output = unknown> {
  readonly name: string;
  /** Never set: it only carries the type. */
  readonly outputType?: Output;
}

/** Stands for a task with `forEach` or `follows`. */
export interface MapHandle<Output = unknown, Item = unknown> extends TaskHandle<Output[]> {
  /** Never set: it only carries the type. */
  readonly itemType?: Item;
}

type Handles = Readonly<Record<string, TaskHandle>>;
type Outputs<Inputs> = {
  [Name in keyof Inputs]: Inputs[Name] extends TaskHandle<infer Output> ? Output : never;
};

export interface TaskOptions<Inputs extends Handles = Handles> extends Omit<
  z.input<typeof taskSchema>,
  "needs" | "inputs" | "when" | "forEach" | "follows" | "cleansUp"
> {
  needs?: readonly (TaskHandle | string)[];
  inputs?: Inputs;
  /** A task whose output decides, or a template. False, null, zero or empty skips this task. */
  when?: TaskHandle | string | boolean;
  cleansUp?: readonly (TaskHandle | string)[];
}

/** A task that gives a list, the list itself, or a template. */
type List<Item> = TaskHandle<readonly Item[]> | readonly Item[] | string;

export type ItemFunction<Item, Inputs, Params, Output> = (
  context: Omit<TaskContext<Inputs, Params>, "item"> & { item: Item; index: number },
) => Output | Promise<Output>;

type FollowerFunction<Item, Followed, Inputs, Params, Output> = (
  context: Omit<TaskContext<Inputs, Params>, "item" | "followed"> & {
    item: Item;
    index: number;
    followed: TaskOutcome<Followed>;
  },
) => Output | Promise<Output>;

export type JobTask = TaskOptions &
  Partial<Jobs> & { forEach?: List<unknown> | TaskHandle<Json>; follows?: TaskHandle | string };

interface AddTask<Params> {
  <Output>(name: string, run: TaskFunction<Record<never, never>, Params, Output>): TaskHandle<Output>;
  <Output, Item = Json, Inputs extends Handles = Record<never, never>>(
    name: string,
    options: TaskOptions<Inputs> & { forEach: List<Item> },
    run: ItemFunction<Item, Outputs<Inputs>, Params, Output>,
  ): MapHandle<Output, Item>;
  <Output, Item = Json, Followed = Json, Inputs extends Handles = Record<never, never>>(
    name: string,
    options: TaskOptions<Inputs> & { follows: MapHandle<Followed, Item> | TaskHandle<Json> | string },
    run: FollowerFunction<Item, Followed, Outputs<Inputs>, Params, Output>,
  ): MapHandle<Output, Item>;
  <Output, Inputs extends Handles = Record<never, never>>(
    name: string,
    options: TaskOptions<Inputs>,
    run: TaskFunction<Outputs<Inputs>, Params, Output>,
  ): TaskHandle<Output>;
  <Output = Json>(name: string, job: JobTask): TaskHandle<Output>;
}

export interface Builder<Params = JsonObject> {
  task: AddTask<Params>;
  /** A task by name, such as one of the pipeline being extended. */
  existing: <Output = Json>(name: string) => TaskHandle<Output>;
}

/** A function that adds tasks, or tasks by name as in YAML. */
export type Tasks<Params = JsonObject> =
  | ((builder: Builder<Params>) => unknown)
  | Readonly<Record<string, JobTask>>;

export interface PipelineOptions<Specs extends ParamSpecs = ParamSpecs> extends Omit<
  z.input<typeof pipelineSchema>,
  "name" | "params" | "tasks" | "defaults" | "environments"
> {
  name: string;
  params?: Specs;
  /** For each of its tasks. A job's settings are for the tasks that have that job. */
  defaults?: z.input<typeof taskDefaults> & { [Job in keyof Jobs]?: Partial<Jobs[Job]> };
  /** What differs in each environment, merged over the rest. `null` takes a key away. */
  environments?: Record<string, Record<string, unknown>>;
  /** Refuses parameters before a run is made. It sees secret ones too. */
  check?: ParamsCheck<ParamValues<Specs>>;
}

/** Defines a pipeline. Export it, or an array of them, from a file in `pipelines/`. */
export function pipeline<const Specs extends ParamSpecs = Record<never, never>>(
  { check, ...options }: PipelineOptions<Specs>,
  tasks: Tasks<ParamValues<Specs>>,
): PipelineSource {
  return withTasks(sourceOf(options, undefined, checksOf(check)), tasks);
}

export interface Extension<Specs extends ParamSpecs = ParamSpecs, BaseParams = JsonObject> extends Partial<
  Omit<PipelineOptions<Specs>, "check">
> {
  check?: ParamsCheck<BaseParams & ParamValues<Specs>>;
  tasks?: Tasks<BaseParams & ParamValues<Specs>>;
}

/** A copy of `base` with more parameters, checks and tasks. Any other option replaces the base's. */
export function extendPipeline<
  const Specs extends ParamSpecs = Record<never, never>,
  BaseParams = JsonObject,
>(
  base: PipelineSource,
  { params, check, tasks = {}, ...options }: Extension<Specs, BaseParams>,
): PipelineSource {
  const spec = {
    ...base.spec,
    ...options,
    params: { ...(base.spec.params as ParamSpecs | undefined), ...params },
  };
  return withTasks(sourceOf(spec, base.code, [...base.checks, ...checksOf(check)]), tasks);
}

function checksOf(check: unknown): ParamsCheck[] {
  if (check === undefined) return [];
  if (typeof check === "function") return [check as ParamsCheck];
  throw new Error('"check" must be a function of the parameters.');
}

function withTasks<Params>(base: PipelineSource, tasks: Tasks<Params> = {}): PipelineSource {
  const specs = new Map(Object.entries(isMapping(base.spec.tasks) ? base.spec.tasks : {}));
  const code = new Map(base.code);
  const nameOf = (need: TaskHandle | string): unknown => (isMapping(need) ? need.name : need);
  const outputOf = ({ name }: Record<string, unknown>): string => `{{ tasks["${String(name)}"].output }}`;

  function task(name: string, second: JobTask | TaskFunction = {}, third?: TaskFunction): TaskHandle {
    if (specs.has(name)) throw new Error(`There are two tasks named "${name}".`);
    const [{ needs = [], inputs = {}, ...options }, run] =
      typeof second === "function" ? [{}, second] : [second, third];
    if (run) code.set(name, run);
    const { when, forEach, follows, cleansUp } = options as JobTask;
    const flow = {
      ...(isMapping(when) && { when: outputOf(when) }),
      ...(isMapping(forEach) && "name" in forEach && { forEach: outputOf(forEach) }),
      ...(follows && { follows: nameOf(follows) }),
      ...(cleansUp && { cleansUp: [cleansUp].flat().map(nameOf) }),
    };
    specs.set(name, {
      ...options,
      ...flow,
      needs: [needs].flat().map(nameOf),
      inputs: mapValues(inputs, nameOf),
    });
    return { name };
  }

  if (typeof tasks !== "function") for (const [name, options] of Object.entries(tasks)) task(name, options);
  else if (tasks({ task: task as AddTask<Params>, existing: (name) => ({ name }) }) instanceof Promise) {
    throw new Error(
      "The function that adds a pipeline's tasks cannot be async. Await what it needs before it.",
    );
  }
  return sourceOf({ ...base.spec, tasks: Object.fromEntries(specs) }, code, base.checks);
}

const JOB_TYPE = "signalbox.job-type";

/** Registers a job type. Export the result from a file in `pipelines/`, and its name becomes a job key. */
export function defineJobType<Settings, Handle = Json>(
  type: JobType<Settings, Handle>,
): JobType<Settings, Handle> {
  return Object.assign(type, { kind: JOB_TYPE });
}

export function isJobType(value: unknown): value is JobType {
  return isMapping(value) && value.kind === JOB_TYPE;
}
