import type { Run } from "../../model/run.ts";
import { moveRun } from "../rules/run-state.ts";
import { stopRun } from "../rules/run-tasks.ts";
import type { Snapshot } from "../rules/snapshot.ts";
import { noteCalledOff } from "../tables/progress.ts";
import type { Rerun } from "../tables/reruns.ts";
import { notBegun } from "../tables/runs/backups.ts";
import type { Batch } from "./batch.ts";
import { settle } from "./settle.ts";
import { giveBack, restoreRuns } from "./undo-rerun.ts";

/** The run stays `running` until its work has really stopped and its clean-up tasks have run. */
export function cancelOpenRun(snapshot: Snapshot, run: Run, why?: string): void {
  const reason = why ? `Cancelled: ${why}` : "Cancelled on request.";
  if (run.state === "running") stopRun(snapshot, run, "cancelled", { reason });
  else moveRun(snapshot, run, "cancelled", { reason });
}

/** Cancels reruns that have not begun. Their runs are then as they were before. */
export async function callOff(batch: Batch, runs: Run[]): Promise<void> {
  if (runs.length === 0) return;
  const { snapshot, tx } = batch;
  await noteCalledOff(tx, runs);
  for (const run of runs) {
    // Nothing has run, so there is nothing for `if: always` tasks to clean up.
    snapshot.editRun(run, { stopping: "cancelled" });
    cancelOpenRun(snapshot, run);
  }
  await settle(batch);
  await restoreRuns(batch, runs);
}

/** Cancels open runs of the message with this key. Gives those that had not begun, and are now as they were. */
export async function cancelTogether(
  batch: Batch,
  key: string,
  runs: Run[],
  along?: Rerun["takenAlong"],
): Promise<Run[]> {
  await batch.loadAllTasks(runs.filter((run) => run.state === "running"));
  const given = new Set(await giveBack(batch, key, runs, along));
  const own = runs.filter((run) => !given.has(run));
  const restored = new Set(await notBegun(batch.tx, own));
  for (const run of own) if (!restored.has(run)) cancelOpenRun(batch.snapshot, run);
  await callOff(batch, [...restored]);
  return [...restored, ...given];
}
