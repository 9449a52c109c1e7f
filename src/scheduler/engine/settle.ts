import type { Batch } from "./batch.ts";
import { loadEarlierTasks, resetRuns } from "./generations.ts";
import { reviewRuns, wakeDependants } from "./lineage.ts";
import { restIfIdle } from "../rules/run-state.ts";
import { raiseRun, startRun } from "../rules/run-tasks.ts";
import { advanceDependants } from "../rules/task-state.ts";
import { admitWaiters } from "./waiters.ts";

function drain<Item>(set: Set<Item>): Item[] {
  const items = [...set];
  set.clear();
  return items;
}

async function advanceTasks(batch: Batch): Promise<void> {
  const { snapshot } = batch;
  const ended = snapshot.agenda.endedTasks.splice(0);
  const dependants = ended.flatMap((task) => {
    const names = snapshot.graph(snapshot.runOf(task)).dependants.get(task.name)!;
    return names.map((name) => ({ runId: task.runId, name }));
  });
  await batch.loadTasks(dependants);
  for (const task of ended) advanceDependants(snapshot, task);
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
    else if (agenda.endedTasks.length > 0) await advanceTasks(batch);
    else if (agenda.resets.size > 0) await resetRuns(batch, drain(agenda.resets));
    else if (agenda.movedRuns.size > 0) await wakeDependants(batch, drain(agenda.movedRuns));
    else if (agenda.reviews.size > 0) await reviewRuns(batch, drain(agenda.reviews));
    else if (agenda.raises.size > 0) await raisePriorities(batch);
    else if (agenda.idleRuns.size > 0)
      for (const run of drain(agenda.idleRuns)) restIfIdle(batch.snapshot, run);
    else if (!(await admitWaiters(batch))) return;
  }
}
