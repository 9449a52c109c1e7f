import { maxActiveRunsOf, type Catalog } from "../../model/catalog.ts";
import { isStillNeeded } from "../../model/runs/dependencies.ts";
import { groupedBy } from "../../model/group-by.ts";
import { pauseOf } from "../../model/pause.ts";
import type { Pipeline } from "../../model/pipeline.ts";
import { idsOf, type Edge, type Run } from "../../model/run.ts";
import { eachInSlices, inPages } from "../../platform/slices.ts";
import type { Sql } from "../../platform/storage/database.ts";
import { loadRunsUnordered } from "../../scheduler/tables/runs/load.ts";
import { edgesAbove, runsAhead, type EdgeAbove } from "../../scheduler/tables/runs/waiting.ts";
import { taskStatuses } from "../../scheduler/tables/tasks/load.ts";
import type { Step } from "./critical-path.ts";
import { loadHistories } from "./history.ts";
import { parseDuration } from "../../model/calendar/typed-dates.ts";
import { endOfWait, timeOf } from "../../model/runs/wait.ts";
import type { RunTasks } from "./task-path.ts";
import { holdKey, holdWithin } from "../../model/hold.ts";

/** A larger run is timed as a whole, unless one of its tasks has a deadline or is waited for. */
const MOST_TASKS_TIMED = 200;

export interface RunStep extends Step {
  run: Run | undefined;
  tasks?: RunTasks & { definitions: Pipeline["tasks"] };
}

/** A wait whose time is a template, or that may not run at all, is timed by its past like any other task. */
function timersOf({ tasks }: Pipeline, run: Run): RunTasks["timers"] {
  const timers: RunTasks["timers"] = new Map();
  for (const task of tasks) {
    const time = task.when === undefined && task.if !== "failure" && timeOf(task);
    const first = time && endOfWait(time, new Date(0), run)?.getTime();
    if (!time || typeof first !== "number") continue;
    const length = parseDuration(time);
    timers.set(task.name, (start) => {
      if (length !== undefined) return start + length;
      return run.slot ? first : endOfWait(time, new Date(start), run)!.getTime();
    });
  }
  return timers;
}

/** Steps for these runs, joined by these edges. A run's step is under its id. */
export async function stepsOf(
  sql: Sql,
  catalog: Catalog,
  runs: Run[],
  edges: Pick<Edge, "childId" | "parentId" | "parentPipeline" | "parentPartition" | "parentSlot" | "tasks">[],
): Promise<Map<number | string, RunStep>> {
  const awaited = groupedBy(
    edges.filter((edge) => edge.tasks),
    (edge) => edge.parentId,
  );
  const byTask = ({ id, pipeline, state }: Run): boolean => {
    const tasks = catalog.pipelines.get(pipeline)?.tasks ?? [];
    const begun = state === "running" || state === "failed";
    return (
      (begun && tasks.length <= MOST_TASKS_TIMED) ||
      awaited.has(id) ||
      tasks.some((task) => task.sla ?? timeOf(task))
    );
  };
  const expected = edges.filter((edge) => edge.parentId === null);
  const historyOf = await loadHistories(sql, [
    ...runs.map((run) => ({ pipeline: run.pipeline, partition: run.partition, byTask: byTask(run) })),
    ...expected.map((edge) => ({ pipeline: edge.parentPipeline, partition: edge.parentPartition })),
  ]);
  const steps = new Map<number | string, RunStep>();
  const stepOf = (subject: Pick<Run, "pipeline" | "partition" | "slot">, run?: Run): RunStep => {
    const pipeline = catalog.pipelines.get(subject.pipeline);
    const step: RunStep = {
      run,
      pipeline: subject.pipeline,
      partition: subject.partition,
      slot: subject.slot?.getTime() ?? 0,
      parents: [],
      awaited: run && awaited.get(run.id)?.flatMap((edge) => edge.tasks!),
      maxActiveRuns: maxActiveRunsOf(catalog, subject),
      history: historyOf(subject),
      tasks:
        run && pipeline && byTask(run)
          ? { definitions: pipeline.tasks, statuses: [], timers: timersOf(pipeline, run) }
          : undefined,
      pauseAt: (time) => (isAtWork(step) ? undefined : pauseOf(catalog, subject, new Date(time))),
    };
    return step;
  };
  await eachInSlices(runs, (run) => steps.set(run.id, stepOf(run, run)));
  for (const { childId, parentId, ...edge } of edges) {
    const { parentPipeline: pipeline, parentPartition: partition, parentSlot: slot } = edge;
    const key = parentId ?? `${pipeline}\n${partition}\n${slot.getTime()}`;
    if (parentId === null && !steps.has(key)) steps.set(key, stepOf({ pipeline, partition, slot }));
    const parent = steps.get(key);
    const child = steps.get(childId);
    if (!parent || !child) continue;
    child.parents.push(parent);
    if (edge.tasks) (child.needsOnly ??= new Map()).set(parent, edge.tasks);
  }

  const begun = runs.filter((run) => byTask(run) && (run.state === "running" || run.state === "failed"));
  const tasks = await taskStatuses(sql, idsOf(begun));
  for (const task of tasks) steps.get(task.runId)?.tasks?.statuses.push(task);
  if (catalog.holds.length > 0) for (const step of steps.values()) step.heldBy = holderOf(catalog, step);
  return steps;
}

/** A run that has begun is held only once a task of it waits for the hold, since it may be past the tasks that would. */
function holderOf({ holds, pipelines }: Catalog, { run, pipeline, tasks }: RunStep): number | undefined {
  if (run?.finishedAt || !pipelines.has(pipeline)) return undefined;
  if (run?.state !== "running" || !tasks) return holdWithin(holds, pipelines.get(pipeline)!)?.incidentId;
  return holds.find(({ incidentId }) => tasks.statuses.some((task) => task.parkedOn === holdKey(incidentId)))
    ?.incidentId;
}

/** A pause lets running tasks finish. */
function isAtWork({ run, tasks }: RunStep): boolean {
  return run?.state === "running" && (tasks?.statuses.some((task) => task.state === "running") ?? true);
}

/** The edges to everything that these runs still wait for, directly or not. */
export async function neededEdges(sql: Sql, catalog: Catalog, runIds: number[]): Promise<EdgeAbove[]> {
  const needed = (await edgesAbove(sql, runIds)).filter((edge) => isStillNeeded(catalog, edge, edge));
  const byChild = groupedBy(needed, ({ childId }) => childId);
  // What lies only above a waived parent is not waited for.
  const reached = new Set(runIds);
  for (const id of reached) for (const { parentId } of byChild.get(id) ?? []) reached.add(parentId ?? id);
  return needed.filter(({ childId }) => reached.has(childId));
}

/** Steps for these runs and for everything they still wait for. */
export async function loadSteps(
  sql: Sql,
  catalog: Catalog,
  runIds: number[],
): Promise<Map<number | string, RunStep>> {
  const edges = await neededEdges(sql, catalog, runIds);
  const ids = new Set([...runIds, ...edges.flatMap((edge) => edge.parentId ?? [])]);
  const loaded = await inPages([...ids], (page) => loadRunsUnordered(sql, page));
  const runs = loaded.filter((run) => run.state !== "succeeded");
  const ahead = (await runsAhead(sql, runs)).filter((run) => !ids.has(run.id));
  return stepsOf(sql, catalog, [...runs, ...ahead], edges);
}
