// Plain values for the pure rules to work on. Nothing here opens a database or loads a project.
import { steadyTimetable } from "../../src/model/calendar/timetable.ts";
import type { Catalog } from "../../src/model/catalog.ts";
import type { Partition } from "../../src/model/partition.ts";
import type { Pause } from "../../src/model/pause.ts";
import type { Pipeline, TaskDefinition } from "../../src/model/pipeline.ts";
import type { Run } from "../../src/model/run.ts";
import { ruleOf } from "../../src/model/schedules/schedule-of.ts";
import { newRun } from "../../src/model/runs/new-run.ts";
import { startRun } from "../../src/scheduler/rules/run-tasks.ts";
import { Snapshot } from "../../src/scheduler/rules/snapshot.ts";

/** A time on 1 February 2027, in UTC. */
export const at = (time: string) => new Date(`2027-02-01T${time}Z`);
export const NOW = at("12:00");

export function taskOf(name: string, fields: Partial<TaskDefinition> = {}): TaskDefinition {
  return {
    name,
    needs: [],
    inputs: {},
    job: { type: "function", settings: null },
    env: {},
    if: "success",
    retries: 0,
    retryDelay: 10_000,
    idempotent: false,
    poolSlots: 1,
    queue: "default",
    ...fields,
  };
}

export function pipelineOf(name: string, fields: Partial<Pipeline> = {}): Pipeline {
  return {
    name,
    version: `${name}-1`,
    owners: [],
    catchup: "all",
    after: [],
    on: [],
    priority: "normal",
    onUpstreamRerun: "auto",
    alerts: { email: [], escalate: [] },
    params: {},
    tasks: [taskOf("load")],
    ...fields,
  };
}

export function pauseOf(fields: Partial<Pause> = {}): Pause {
  const window = { startsAt: at("00:00"), endsAt: null };
  return { id: 1, kind: "pipeline", target: "*", ...window, pausedBy: "U0ANA", reason: null, ...fields };
}

export interface Facts extends Partial<Pick<Catalog, "pools" | "pauses" | "holds">> {
  partitions?: Partition[];
}

export function catalogOf(
  list: Pipeline[],
  { pools = {}, pauses = [], holds = [], partitions = [] }: Facts = {},
): Catalog {
  const pipelines = new Map(list.map((pipeline) => [pipeline.name, pipeline]));
  return {
    revision: 1,
    installation: "test",
    pipelines,
    pools,
    pauses,
    holds,
    partitionsOf: (set) => partitions.filter((one) => one.set === set),
    partition: (set, key) => partitions.find((one) => one.set === set && one.key === key),
    dependantsOf: (name) => list.filter(({ after }) => after.some(({ pipeline }) => pipeline === name)),
    releases: new Map(),
    timetableOf(name) {
      const rule = pipelines.has(name) && ruleOf(pipelines.get(name)!, undefined, { pipelines });
      return rule ? steadyTimetable(rule, at("00:00")) : undefined;
    },
  };
}

export function runOf(pipeline: Pipeline, fields: Partial<Run> = {}): Run {
  const seed = { id: 1, pipeline, partition: "", origin: fields.origin ?? "manual" };
  return { ...newRun(catalogOf([pipeline]), NOW, seed), ...fields };
}

export function snapshotOf(pipelines: Pipeline[], facts?: Facts): Snapshot {
  const definitions = new Map(pipelines.map((pipeline) => [pipeline.version, pipeline]));
  return new Snapshot(NOW, NOW, catalogOf(pipelines, facts), definitions);
}

/** A run of the pipeline "job" that has just started, with its first tasks queued. */
export function started(tasks: TaskDefinition[], facts?: Facts) {
  const pipeline = pipelineOf("job", { tasks });
  const snapshot = snapshotOf([pipeline], facts);
  const run = snapshot.addRun(runOf(pipeline, { state: "queued" }));
  startRun(snapshot, run);
  return { snapshot, run, tasks: Object.fromEntries(snapshot.tasksOf(run.id)) };
}
