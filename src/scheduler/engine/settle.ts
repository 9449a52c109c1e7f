import type { Batch } from "./batch.ts";
import { loadEarlierTasks, resetRuns } from "./generations.ts";
import { type Run, idsOf } from "../../model/run.ts";
import { groupedBy } from "../../model/group-by.ts";
import type { Pipeline } from "../../model/pipeline.ts";
import { startFollowers } from "./ad-hoc.ts";
import {
  childrenToWake,
  linkFreshParents,
  linkOwnPast,
  loadParentEdges,
  recordReads,
} from "../tables/edges.ts";
import { keepCursors } from "../tables/cursors.ts";
import { wouldMix } from "../tables/runs/staleness.ts";
import { reviewRun } from "../rules/dependencies.ts";
import { restIfIdle } from "../rules/run-state.ts";
import { advanceDependants, advanceFollowers, raiseRun, startRun } from "../rules/run-tasks.ts";
import { dependantsOf } from "../rules/task-state.ts";
import { DEPENDENCIES_LOCK } from "./locks.ts";
import { admitWaiters } from "./waiters.ts";
import { markTaskReadersStale } from "./staleness.ts";
import { hadNothingToDo, isAwaited } from "../../model/runs/dependencies.ts";

function drain<Item>(set: Set<Item>): Item[] {
  const items = [...set];
  set.clear();
  return items;
}

async function advanceTasks(batch: Batch): Promise<void> {
  const { snapshot } = batch;
  const ended = snapshot.agenda.endedTasks.splice(0);
  const dependants = ended.flatMap((task) => {
    const names = dependantsOf(snapshot.graph(snapshot.runOf(task)), task.name);
    return names.map((name) => ({ runId: task.runId, name }));
  });
  // Thousands of items may name the same map.
  await batch.loadTasks([...new Map(dependants.map((ref) => [`${ref.runId}/${ref.name}`, ref])).values()]);
  for (const task of ended) advanceDependants(snapshot, task);
}

async function advanceListed(batch: Batch): Promise<void> {
  const { snapshot } = batch;
  for (const map of snapshot.agenda.listedMaps.splice(0)) {
    const names = snapshot.graph(snapshot.runOf(map)).followers.get(map.name)!;
    await batch.loadTasks(names.map((name) => ({ runId: map.runId, name })));
    advanceFollowers(snapshot, map);
  }
}

async function startGenerations(batch: Batch, runs: Run[]): Promise<void> {
  batch.locks.requireWide();
  await resetRuns(batch, runs);
  await markTaskReadersStale(batch, runs);
}

/** In the commit that ends the run, so a cursor never passes work that was not done. */
function moveCursors(batch: Batch, moved: Run[]): void {
  const tasks = moved.flatMap((run) => {
    const name = batch.snapshot.graph(run).pipeline.cursor;
    if (name === undefined || run.origin === "backfill") return [];
    return run.state === "succeeded" || hadNothingToDo(run) ? { runId: run.id, name } : [];
  });
  if (tasks.length > 0) batch.send(keepCursors(batch.tx, tasks));
}

/** Has the children of these runs look at their parents again, and starts the pipelines that follow ad hoc runs. */
async function wakeDependants(batch: Batch, moved: Run[]): Promise<void> {
  const { catalog, agenda } = batch.snapshot;
  moveCursors(batch, moved);
  const parents = moved.filter((run) => catalog.dependantsOf(run.pipeline).length > 0);
  if (parents.length === 0) return;
  await batch.locks.add([DEPENDENCIES_LOCK]);
  const mayBeFresh = parents.filter(
    (run) => run.state === "succeeded" || hadNothingToDo(run) || isAwaited(catalog, run.pipeline),
  );
  await startFollowers(batch, parents);
  // The new followers are reviewed in the same round trip. Both must have ended before a failure is rolled back.
  const reviewing = agenda.reviews.size > 0 ? reviewRuns(batch, drain(agenda.reviews)) : undefined;
  const waking = batch.findRuns((sql) => childrenToWake(sql, parents, mayBeFresh));
  await Promise.allSettled([reviewing, waking]);
  await reviewing;
  for (const child of await waking) agenda.reviews.add(child);
}

/** Has unstarted runs look at their parents again. */
async function reviewRuns(batch: Batch, runs: Run[]): Promise<void> {
  const { snapshot, tx } = batch;
  await batch.locks.add([DEPENDENCIES_LOCK]);
  const parentsOf = (run: Run): Pipeline["after"] => snapshot.graph(run).pipeline.after;
  const needFresh = runs.filter((run) => parentsOf(run).some((parent) => parent.fresh !== undefined));
  if (needFresh.length > 0) batch.send(linkFreshParents(tx, idsOf(needFresh)));
  const needOwnPast = runs.filter((run) => parentsOf(run).some((parent) => parent.pipeline === run.pipeline));
  if (needOwnPast.length > 0) batch.send(linkOwnPast(tx, idsOf(needOwnPast)));

  const edges = groupedBy(await loadParentEdges(tx, idsOf(runs)), (edge) => edge.childId);
  const ready: number[] = [];
  for (const run of runs) {
    const parents = edges.get(run.id) ?? [];
    const mixed = parents.length > 1 && parents.some((edge) => edge.stale) && (await wouldMix(tx, run.id));
    if (reviewRun(snapshot, run, parents, mixed) && parents.length > 0) ready.push(run.id);
  }
  for (const id of ready) batch.gather(recordReads, id);
}

async function raisePriorities(batch: Batch): Promise<void> {
  const raises = new Map(batch.snapshot.agenda.raises);
  batch.snapshot.agenda.raises.clear();
  const runs = (await batch.loadRuns([...raises.keys()])).filter((run) => run.priority > raises.get(run.id)!);
  await batch.loadAllTasks(runs.filter((run) => run.state === "running"));
  for (const run of runs) raiseRun(batch.snapshot, run, raises.get(run.id)!);
}

async function startRuns(batch: Batch): Promise<void> {
  const runs = batch.snapshot.agenda.admittedRuns.splice(0);
  await loadEarlierTasks(
    batch,
    runs.filter((run) => run.generation > 1),
  );
  for (const run of runs) startRun(batch.snapshot, run);
}

/**
 * Works off the agenda until nothing more follows. Each step loads just the rows that its rule needs. Admission comes
 * last, so that it chooses among everything this transaction has made ready.
 */
export async function settle(batch: Batch): Promise<void> {
  const { agenda } = batch.snapshot;
  for (;;) {
    if (agenda.admittedRuns.length > 0) await startRuns(batch);
    else if (agenda.listedMaps.length > 0) await advanceListed(batch);
    else if (agenda.endedTasks.length > 0) await advanceTasks(batch);
    else if (agenda.resets.size > 0) await startGenerations(batch, drain(agenda.resets));
    else if (agenda.movedRuns.size > 0) await wakeDependants(batch, drain(agenda.movedRuns));
    else if (agenda.reviews.size > 0) await reviewRuns(batch, drain(agenda.reviews));
    else if (agenda.raises.size > 0) await raisePriorities(batch);
    else if (agenda.idleRuns.size > 0)
      for (const run of drain(agenda.idleRuns)) restIfIdle(batch.snapshot, run);
    else if (!(await admitWaiters(batch))) return;
  }
}
