import { isUnstarted, type Run, idsOf } from "../../model/run.ts";
import type { Batch } from "./batch.ts";
import { moveRun } from "../rules/run-state.ts";
import { unmarkStale } from "./staleness.ts";
import { notBegun, belowInGroup, restoreBackups } from "../tables/runs/backups.ts";

/** The runs below these that wait to be rerun with them. */
export async function waitingBelow(batch: Batch, runs: Run[]): Promise<Run[]> {
  if (runs.length === 0) return [];
  const below = await batch.adoptRuns(await belowInGroup(batch.tx, idsOf(runs)));
  return notBegun(
    batch.tx,
    below.filter((run) => isUnstarted(run.state)),
  );
}

/** Puts back runs whose rerun was cancelled before it began. One is stale if a parent has run again meanwhile. */
export async function restoreRuns(batch: Batch, runs: Run[]): Promise<void> {
  if (runs.length === 0) return;
  const { snapshot, tx } = batch;
  const ids = idsOf(runs);
  for (const backup of await restoreBackups(tx, ids)) {
    // Until its parents have been looked at, whatever has read them counts as stale.
    const stale = backup.stale || backup.startedAt !== null;
    moveRun(snapshot, snapshot.runs.get(backup.id)!, backup.state, { ...backup, stale });
    snapshot.tasksOf(backup.id).clear();
  }
  await batch.loadAllTasks(runs);
  await unmarkStale(batch, ids);
}
