// The checks of a wait that look at other runs. They only read, so nothing else knows of the dependency.
import { setTimeout as sleep } from "node:timers/promises";
import type { JobContext } from "../../../definitions/job-type.ts";
import { runLabel } from "../../../model/calendar/labels.ts";
import { parseInstant } from "../../../model/calendar/typed-dates.ts";
import type { Catalog } from "../../../model/catalog.ts";
import { groupedBy } from "../../../model/group-by.ts";
import { LIMITS } from "../../../model/limits.ts";
import type { Pipeline } from "../../../model/pipeline.ts";
import type { Run } from "../../../model/run.ts";
import { type EdgeStatus, edgeStatus } from "../../../model/runs/dependencies.ts";
import { datedSlotOf } from "../../../model/runs/scope.ts";
import { idleTargetsOf, pipelinesCalled } from "../../../model/runs/wait.ts";
import { edgesAt, edgesOf } from "../../../model/schedules/edges.ts";
import type { PlannedEdge } from "../../../model/slot.ts";
import { isFinalTask, type Task } from "../../../model/task.ts";
import { count } from "../../../model/text/words.ts";
import type { Sql } from "../../../platform/storage/database.ts";
import { loadRuns, runningRuns, runsOfEdges } from "../../../scheduler/tables/runs/load.ts";
import { loadNamedTasks } from "../../../scheduler/tables/tasks/load.ts";
import type { Answer } from "./checks.ts";
import type { AfterOptions } from "./settings.ts";

type Context = JobContext<unknown>;
type InTheWay = { run: Run; checking: boolean };

/** Two runs that wait for each other check in step, so the earlier one looks again until the other's check is over. */
const LOOKS = 20;
const BETWEEN_LOOKS = 100;

function edgesFor(catalog: Catalog, run: Run, parent: Pipeline, after: AfterOptions): PlannedEdge[] {
  const { offset = 0, last = 1, partition, at } = after;
  const own = catalog.pipelines.get(run.pipeline) ?? { ...parent, name: run.pipeline };
  const child = { ...own, after: [{ pipeline: parent.name, offset, last, partition }] };
  const slot = at === undefined ? datedSlotOf(catalog, run) : undefined;
  if (slot) return edgesOf(child, run.partition, slot, catalog);
  return edgesAt(
    child,
    run.partition,
    at === undefined ? run.createdAt : parseInstant(at, run.zone)!,
    catalog,
  );
}

/** Each edge's run or, if `catchup: latest` left that out, the one that ran in its place. */
async function runsFor(sql: Sql, edges: PlannedEdge[]): Promise<(Run | undefined)[]> {
  const found = new Map(
    (await runsOfEdges(sql, edges)).map((run) => [`${run.partition}\n${run.slotKey}`, run]),
  );
  let runs = edges.map(({ partition, key }) => found.get(`${partition}\n${key}`));
  for (;;) {
    const standIns = runs.flatMap((run) => (run?.skip === "replaced" && run.replacedBy) || []);
    if (standIns.length === 0) return runs;
    const byId = new Map((await loadRuns(sql, standIns)).map((run) => [run.id, run]));
    runs = runs.map((run) => (run?.skip === "replaced" && run.replacedBy ? byId.get(run.replacedBy) : run));
  }
}

function taskStatus({ state, warned }: Task, ofRun: EdgeStatus): EdgeStatus {
  if (state === "succeeded" || warned) return "met";
  if (state === "skipped") return "nothing-to-do";
  // Someone may have marked the whole run succeeded.
  return isFinalTask(state) && ofRun === "unmet" ? "blocking" : ofRun;
}

export async function checkAfter({ services, run: { id } }: Context, after: AfterOptions): Promise<Answer> {
  const { db, engine } = services;
  const catalog = await engine.catalog();
  const [parent] = pipelinesCalled(after.pipeline, [...catalog.pipelines.values()]);
  if (!parent) return { is: "broken", said: `There is no pipeline "${after.pipeline}".` };
  const { task: name } = after;
  if (name !== undefined && !parent.tasks.some((task) => task.name === name))
    return { is: "broken", said: `${parent.name} has no task "${name}".` };
  const run = (await loadRuns(db, [id]))[0]!;
  const edges = edgesFor(catalog, run, parent, after);
  if (edges.length > LIMITS.parentsOfRun)
    return { is: "broken", said: `It would wait for more than ${count(LIMITS.parentsOfRun)} runs.` };

  const runs = await runsFor(db, edges);
  const refs = runs.flatMap((one) => (one && name !== undefined ? [{ runId: one.id, name }] : []));
  const tasks = new Map((await loadNamedTasks(db, refs)).map((task) => [task.runId, task]));
  const statuses = edges.map(({ pipeline, partition, optional }, index) => {
    const { id: runId = 0, state = null, skip = null } = runs[index] ?? {};
    const edge = { parentPipeline: pipeline, parentPartition: partition, optional, state, skip };
    const status = edgeStatus(catalog, run, edge);
    return tasks.has(runId) ? taskStatus(tasks.get(runId)!, status) : status;
  });
  const label = (index: number): string =>
    runs[index] ? runLabel(runs[index]) : `${parent.name} at ${edges[index]!.slot.toISOString()}`;
  const stuck = after.onFailure === "fail" ? "failed" : "not-yet";
  if (statuses.includes("blocking"))
    return { is: stuck, said: `${label(statuses.indexOf("blocking"))} did not succeed` };
  if (statuses.includes("unmet"))
    return { is: "not-yet", said: `${label(statuses.indexOf("unmet"))} is not done` };
  // As in `after`, a pipeline does not wait for a past that it never had.
  if (!statuses.includes("met") && parent.name !== run.pipeline)
    return { is: stuck, said: `${parent.name} had nothing to do, or no slot` };
  return { is: "ready", output: { runs: runs.flatMap((one) => one?.id ?? []) } };
}

/** Whether `idle` waits lead from these targets to the pipeline, at once or through others. */
function leadsTo(pipeline: string, targets: string[], all: Pipeline[]): boolean {
  const reached = new Set(targets);
  for (const target of reached) {
    for (const { name, tasks } of pipelinesCalled(target, all)) {
      if (name === pipeline) return true;
      for (const next of tasks.flatMap(idleTargetsOf)) reached.add(next);
    }
  }
  return false;
}

/**
 * Of runs that wait for each other to be idle, the earliest goes first. It may overlook a later one only
 * while no check of that one is under way: the next is then sure to see the earlier run, and wait.
 */
async function runsInTheWay(
  { db: sql, engine }: Context["services"],
  own: Context["run"],
  names: Set<string>,
  all: Pipeline[],
): Promise<InTheWay[]> {
  const running = await runningRuns(sql, [...new Set([own.pipeline, ...names])]);
  const later = running.slice(running.findIndex(({ id }) => id === own.id) + 1);
  // A run keeps the tasks that it started with, whatever has been deployed since.
  const definitions = await engine.definitions([...new Set(later.map(({ version }) => version))]);
  const waitsForUs = new Map(
    definitions.map(({ version, tasks }) => [
      version,
      tasks.filter((task) => leadsTo(own.pipeline, idleTargetsOf(task), all)),
    ]),
  );
  const refs = later.flatMap(({ id, version }) =>
    waitsForUs.get(version)!.map(({ name }) => ({ runId: id, name })),
  );
  const waits = groupedBy(await loadNamedTasks(sql, refs), ({ runId }) => runId);
  return running.flatMap((run): InTheWay[] => {
    if (run.id === own.id || !names.has(run.pipeline)) return [];
    const its = waits.get(run.id);
    if (!its || its.some(({ state }) => isFinalTask(state))) return [{ run, checking: false }];
    return its.some(({ worker }) => worker !== null) ? [{ run, checking: true }] : [];
  });
}

export async function checkIdle({ services, run, signal }: Context, targets: string[]): Promise<Answer> {
  for (let look = 1; ; look++) {
    const catalog = await services.engine.catalog();
    const all = [...catalog.pipelines.values()];
    const unknown = targets.find((target) => pipelinesCalled(target, all).length === 0);
    if (unknown) return { is: "broken", said: `There is no pipeline "${unknown}".` };
    const names = new Set(targets.flatMap((target) => pipelinesCalled(target, all)).map(({ name }) => name));
    const inTheWay = await runsInTheWay(services, run, names, all);
    const first = inTheWay.find(({ checking }) => !checking) ?? inTheWay[0];
    if (!first) {
      // A rename since the catalog was read would have hidden that pipeline's runs.
      const { pipelines } = await services.engine.catalog();
      if ([...names].every((name) => pipelines.has(name))) return { is: "ready" };
      continue;
    }
    if (!first.checking || look >= LOOKS)
      return { is: "not-yet", said: `${first.run.pipeline} is running, as run ${first.run.id}` };
    await sleep(BETWEEN_LOOKS, undefined, { signal });
  }
}
