import type { TaskContext, TaskFunction } from "../task-context.ts";
import { messageOf } from "../../model/errors.ts";
import { copyJson, type Json, type JsonObject } from "../../model/json.ts";
import { type Graph, graphOf, type TaskDefinition, type Pipeline } from "../../model/pipeline.ts";
import { type Project, errorsIn, listProblems } from "../project.ts";
import { didYouMean } from "../../model/text/suggest.ts";
import { render, renderSettings } from "../templates/templates.ts";
import { mapValues } from "../../model/group-by.ts";
import { slotHolding, slotsOnDates } from "../../model/calendar/timetable.ts";
import { isDate } from "../../model/calendar/dates.ts";
import { dateIn } from "../../model/calendar/zones.ts";
import { systemClock } from "../../model/clock.ts";
import { onlyForAfter, type Partition } from "../../model/partition.ts";
import { resolveParams } from "../params.ts";
import { sampleWorld } from "./sample-world.ts";
import { resolveVars } from "../shared/vars.ts";
import { periodsOf } from "../../model/runs/scope.ts";
import { conditionHolds, itemsOf } from "../templates/flow.ts";
import { failedItemsText, itemLabel, itemName } from "../../model/runs/items.ts";
import { findTask } from "../../model/grammar/names.ts";
import {
  definitionOf,
  type EndedTask,
  fateOf,
  fateOfItem,
  firstUpstream,
  upstreamAfter,
} from "../../model/runs/task-flow.ts";
import { onTimeoutOf } from "../../model/runs/wait.ts";

export interface TrialOptions {
  params?: Record<string, unknown>;
  /** The run's date, for its first slot that day; or an instant, for the slot whose period holds it. Default: now. */
  at?: string | Date;
  partition?: { key: string; timezone?: string; values?: JsonObject };
  secrets?: Record<string, string>;
  /** One of the project's `environments`. Default: SIGNALBOX_ENV. */
  environment?: string;
  /** Replace the project's in tasks, such as those that come from an environment variable. */
  vars?: JsonObject;
  /** Replaces parts of what tasks are handed, such as `db` or `parent`. */
  context?: Partial<TaskContext>;
  /** The project folder. Default: SIGNALBOX_DIR, or the current one. */
  dir?: string;
  /** Stand-ins by task name: an output, an `Error` to fail with, or a function to run instead. */
  stubs?: Record<string, Json | Error | TaskFunction>;
  /** Tasks whose timeout passes. Any other wait ends at once. */
  timedOut?: string[];
  /** What an earlier run left as the pipeline's cursor. */
  cursor?: Json;
}

export interface TrialTask {
  state: "succeeded" | "failed" | "upstream_failed" | "skipped";
  output: Json;
  error: string | null;
  logs: string[];
  /** What its job would have been started with, templates filled in. */
  settings: Json;
  env: Json;
  /** With `forEach`: each item, in order. */
  items?: (TrialTask & { item: Json })[];
}

export interface Trial {
  /** `skipped`: it had nothing to do. */
  state: "succeeded" | "failed" | "skipped";
  tasks: Record<string, TrialTask>;
  /** If the pipeline has a `cursor`: what the next run would read. */
  cursor?: Json;
}

class TimedOut extends Error {}

/** See `tryPipeline`. */
export async function runTrial(project: Project, name: string, options: TrialOptions): Promise<Trial> {
  const errors = errorsIn(project.problems);
  if (errors.length > 0) throw new Error(listProblems(errors, project.dir));
  const pipeline = project.pipelines.find((each) => each.name === name);
  if (!pipeline)
    throw new Error(`${project.dir} has no pipeline "${name}".${didYouMean(name, project.code.keys())}`);

  const code = new Map(project.code.get(name));
  const names = pipeline.tasks.map((task) => task.name);
  const timeouts = (options.timedOut ?? []).map((task) => [task, new TimedOut("Timed out.")] as const);
  for (const [task, stub] of [...Object.entries(options.stubs ?? {}), ...timeouts]) {
    if (!names.includes(task)) throw new Error(`${name} has no task "${task}".${didYouMean(task, names)}`);
    code.set(
      task,
      typeof stub === "function" ? stub : () => (stub instanceof Error ? Promise.reject(stub) : stub),
    );
  }

  const tasks: Trial["tasks"] = {};
  const run = trialContext(project, pipeline, options, tasks);
  const graph = graphOf(pipeline);
  const ended = new Map<string, EndedTask>();
  for (const task of pipeline.tasks) {
    let upstream = firstUpstream(task);
    const whole = definitionOf(graph, { name: task.name, passed: true });
    for (const need of graph.waitsFor.get(task.name)!) {
      const isListed = need === task.follows && tasks[need]!.items;
      upstream = upstreamAfter(whole, upstream, {
        ...ended.get(need)!,
        ...(isListed && { state: "succeeded" }),
      });
    }
    const fate = fateOf(whole, upstream);
    const tried =
      fate === "run"
        ? await tryTask(task, code.get(task.name), { project, graph, run, tasks })
        : untried(fate);
    const { state } = (tasks[task.name] = tried);
    const skips = tried.settings === null ? task.otherwise : onTimeoutOf(task);
    if (fate === "run" && state === "skipped" && skips === "skip-run") upstream = "nothing-to-do";
    const attempts = Number(state === "succeeded" || state === "failed");
    const warned = state === "failed" && task.onFailure === "warn";
    ended.set(task.name, { name: task.name, state, attempts, upstream, warned });
  }
  const all = [...ended.values()];
  const failed = all.some(({ state, warned }) => state === "failed" && !warned);
  const hadNothing = all.some(({ upstream }) => upstream === "nothing-to-do");
  const state = failed ? "failed" : hadNothing ? "skipped" : "succeeded";
  if (pipeline.cursor === undefined) return { state, tasks };
  const keeper = tasks[pipeline.cursor]!;
  return {
    state,
    tasks,
    cursor: (!failed && keeper.state === "succeeded" ? keeper.output : null) ?? run.cursor,
  };
}

interface Surroundings {
  project: Project;
  graph: Graph;
  run: RunContext;
  tasks: Trial["tasks"];
}

function untried(state: TrialTask["state"]): TrialTask {
  return { state, output: null, error: null, logs: [], settings: null, env: {} };
}

async function tryTask(
  task: TaskDefinition,
  work: TaskFunction | undefined,
  around: Surroundings,
): Promise<TrialTask> {
  const scope = { ...around.run, tasks: around.tasks };
  const leaders = task.follows === undefined ? undefined : around.tasks[task.follows]!.items;
  let list: Json[];
  try {
    if (!leaders && !conditionHolds(task, scope)) return untried("skipped");
    if (task.forEach === undefined) return await tryJob(task, work, around);
    list = leaders?.map(({ item }) => item) ?? itemsOf(task, scope);
  } catch (error) {
    return { ...untried("failed"), error: messageOf(error) };
  }
  const items: NonNullable<TrialTask["items"]> = [];
  for (const [index, item] of list.entries()) {
    const run = { ...around.run, item, index };
    if (leaders) {
      const { state, output, error } = leaders[index]!;
      const warned = state === "failed" && around.graph.tasks.get(task.follows!)!.onFailure === "warn";
      const fate = fateOfItem(task, {
        name: task.follows!,
        state,
        attempts: 1,
        upstream: "succeeded",
        warned,
      });
      if (fate !== "run") {
        items.push({ ...untried(fate), item });
        continue;
      }
      run.followed = { state, output, error };
    }
    items.push({
      ...(await tryJob({ ...task, name: itemName(task.name, index) }, work, { ...around, run })),
      item,
    });
  }
  const failed = items.flatMap(({ state, item, error }, index) =>
    state === "failed" ? { name: itemName(task.name, index), label: itemLabel(item), error } : [],
  );
  const output = items.map((item) => item.output);
  if (failed.length === 0 && items.some(({ state }) => state === "upstream_failed"))
    return { ...untried("upstream_failed"), items };
  if (failed.length === 0) return { ...untried("succeeded"), items, output };
  return { ...untried("failed"), items, output, error: failedItemsText(failed, failed.length, items.length) };
}

async function tryJob(
  task: TaskDefinition,
  work: TaskFunction | undefined,
  { project, run, tasks }: Surroundings,
): Promise<TrialTask> {
  const result = untried("succeeded");
  const checkpoint: TaskContext["checkpoint"] = {
    value: undefined,
    save: async (value) => void (checkpoint.value = value),
  };
  const inputs = mapValues(task.inputs, (from) => tasks[from]?.output ?? null);
  const scope = { ...run, tasks };
  try {
    if (task.follows !== undefined && !conditionHolds(task, scope)) return untried("skipped");
    result.settings = renderSettings(project.jobTypes.get(task.job.type) ?? {}, task.job.settings, scope);
    result.env = render(task.env, scope);
    const log = (line: string): void => void result.logs.push(line);
    const output = await work?.({ task: task.name, inputs, log, progress: () => {}, checkpoint, ...run });
    // As in a real run, dependants get what survives being stored.
    return { ...result, output: copyJson(output) };
  } catch (error) {
    if (error instanceof TimedOut && onTimeoutOf(task) !== "fail") return { ...result, state: "skipped" };
    return { ...result, state: "failed", error: messageOf(error) };
  }
}

type RunContext = Omit<TaskContext, "task" | "inputs" | "log" | "progress" | "checkpoint">;

/** What every task of a trial run is handed. Secrets and partitions are kept in memory. */
function trialContext(
  project: Project,
  pipeline: Pipeline,
  options: TrialOptions,
  tasks: Trial["tasks"],
): RunContext {
  const { at = systemClock.now() } = options;
  const world = sampleWorld(new Map(project.pipelines.map((each) => [each.name, each])), options.partition);
  const timetable = world.timetableOf(pipeline.name, "");
  const date = typeof at === "string" && isDate(at) ? at : undefined;
  const [slot] = !timetable
    ? []
    : date
      ? slotsOnDates(timetable, date, date)
      : [slotHolding(timetable, new Date(at))];
  if (timetable && !slot) throw new Error(`${pipeline.name} has no slot for ${String(at)}.`);
  if (pipeline.partitions && !options.partition)
    throw new Error(`${pipeline.name} is partitioned: give it a "partition".`);

  const partition = world.partitionOf(pipeline);
  if (partition) partition.values = options.partition?.values ?? {};
  const zone = slot?.zone ?? partition?.timezone ?? pipeline.timezone ?? "UTC";
  const given = resolveParams(pipeline, options.params);
  const secrets = new Map(Object.entries(options.secrets ?? {}));
  const partitions = new Map<string, Partition>(
    partition && [[`${partition.set}/${partition.key}`, partition]],
  );
  const now = (): Date => slot?.at ?? new Date(at);
  return {
    run: { id: 1, pipeline: pipeline.name, generation: 1, startedBy: null },
    attempt: 1,
    date: slot?.date ?? date ?? dateIn(now(), zone),
    zone,
    slot: slot?.at ?? null,
    ...periodsOf(timetable, slot),
    isLatest: true,
    partition: partition ?? null,
    params: { ...given.params, ...given.secrets },
    vars: resolveVars(pipeline, process.env, options.vars),
    parent: null,
    cursor: options.cursor ?? null,
    stateOf: async (task) =>
      tasks[findTask(pipeline, typeof task === "string" ? task : task.name)]?.state ?? "pending",
    signal: new AbortController().signal,
    secrets: {
      get: async (name) => secrets.get(name),
      set: async (name, value) => void secrets.set(name, value),
      hide: () => {},
    },
    partitions: {
      get: async (set, key) => partitions.get(`${set}/${key}`),
      async put(set, key, edit) {
        const old = partitions.get(`${set}/${key}`);
        const timezone = edit.timezone ?? old?.timezone ?? null;
        const retiredAt = edit.active === undefined ? (old?.retiredAt ?? null) : edit.active ? null : now();
        const values = { ...old?.values, ...edit.values };
        const next = {
          set,
          key,
          timezone,
          values,
          createdAt: now(),
          retiredAt,
          onlyFor: onlyForAfter(old, edit),
        };
        partitions.set(`${set}/${key}`, next);
        return next;
      },
    },
    db: absent("db"),
    sql: absent("sql"),
    settings: project.settings,
    now,
    markStale: async () => {},
    ...options.context,
  };
}

function absent<Value>(name: string): Value {
  const refuse = (): never => {
    throw new Error(`A trial has no database. Pass your own as context.${name}, or stub the task.`);
  };
  return new Proxy(refuse, { get: refuse }) as Value;
}
