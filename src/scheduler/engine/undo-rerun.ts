import { isUnstarted, type Run, idsOf } from "../../model/run.ts";
import type { Batch } from "./batch.ts";
import { moveRun } from "../rules/run-state.ts";
import { unmarkStale } from "./staleness.ts";
import { notBegun, belowInGroup, restoreBackups } from "../tables/runs/backups.ts";
import { type Rerun, loadRerun, recordGivenBack } from "../tables/reruns.ts";
import { holdRun } from "../rules/dependencies.ts";

// Cancelling a rerun puts back the runs on which it has not begun.

/** The runs below these that wait to be rerun with them. */
export async function waitingBelow(batch: Batch, runs: Run[]): Promise<Run[]> {
  const below = await batch.adoptRuns(await belowInGroup(batch.tx, idsOf(runs)));
  const unstarted = below.filter((run) => isUnstarted(run.state));
  return notBegun(batch.tx, unstarted);
}

/** Puts back runs whose rerun was cancelled before it began. One is stale if a parent has run again meanwhile. */
export async function restoreRuns(batch: Batch, runs: Run[]): Promise<void> {
  const { snapshot, tx } = batch;
  const ids = idsOf(runs);
  for (const backup of await restoreBackups(tx, ids)) {
    // A run that has read its parents counts as stale until `unmarkStale`, below, has compared them with what it read.
    const stale = backup.stale || backup.startedAt !== null;
    moveRun(snapshot, snapshot.runs.get(backup.id)!, backup.state, { ...backup, stale });
    snapshot.tasksOf(backup.id).clear();
  }
  await batch.loadAllTasks(runs);
  await unmarkStale(batch, ids);
}

/** The runs that were already waiting to start when a rerun took them along. Call it before the rerun changes them. */
export function takenAlong(planned: Run[]): Rerun["takenAlong"] {
  return planned
    .filter((run) => run.id > 0 && isUnstarted(run.state))
    .map(({ id, state, held, groupId, generation }) => ({ id, state, held, groupId, generation }));
}

/** Gives back those of the runs that this rerun only took along, and that have still not started. */
export async function giveBack(
  { snapshot, tx }: Batch,
  rerunId: string,
  runs: Run[],
  along?: Rerun["takenAlong"],
): Promise<Run[]> {
  along ??= (await loadRerun(tx, rerunId))?.takenAlong;
  const found = new Map(along?.map((was) => [was.id, was]));
  const given = runs.filter(
    (run) => isUnstarted(run.state) && found.get(run.id)?.generation === run.generation,
  );
  const held: number[] = [];
  for (const run of given) {
    const was = found.get(run.id)!;
    if (run.groupId !== rerunId) continue;
    snapshot.editRun(run, { groupId: was.groupId });
    // It was blocked before the rerun fixed its parent, so without a hold it would start now.
    if (was.held || (was.state === "blocked" && run.state === "queued")) {
      holdRun(snapshot, run);
      held.push(run.id);
    }
  }
  await recordGivenBack(tx, rerunId, idsOf(given), held);
  return given;
}
