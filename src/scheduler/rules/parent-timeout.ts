import { later, MINUTE } from "../../model/clock.ts";
import { pauseAt } from "../../model/pause.ts";
import type { Dependency } from "../../model/pipeline.ts";
import type { Run } from "../../model/run.ts";
import { type EdgeStatus, type EdgeWithParent, parentText } from "../../model/runs/dependencies.ts";
import { durationText } from "../../model/text/words.ts";
import { moveRun } from "./run-state.ts";
import type { Snapshot } from "./snapshot.ts";

/** The end of a pause wakes no run that waits for its parents, so one whose time is up looks this often. */
const WHILE_PAUSED = 5 * MINUTE;

export function mayGiveUp({ timeout, onFailure }: Dependency): boolean {
  return timeout !== undefined || onFailure === "fail";
}

/** Fails a run that is to wait no longer for a parent that it lacks, or else notes when it will. */
export function limitWait(
  snapshot: Snapshot,
  run: Run,
  edges: EdgeWithParent[],
  statuses: EdgeStatus[],
): void {
  const { catalog, now } = snapshot;
  // A backfill's parents come at low priority, and may rightly take days.
  const parents = run.origin === "backfill" ? [] : snapshot.newestOf(run).after.filter(mayGiveUp);
  let first: { edge: EdgeWithParent; patience: number } | undefined;
  for (const [index, edge] of edges.entries()) {
    if (statuses[index] !== "blocking" && statuses[index] !== "unmet") continue;
    for (const { pipeline, partition = edge.parentPartition, timeout, onFailure } of parents) {
      if (pipeline !== edge.parentPipeline || partition !== edge.parentPartition) continue;
      const patience = onFailure === "fail" && statuses[index] === "blocking" ? 0 : timeout;
      if (patience !== undefined && (!first || patience < first.patience)) first = { edge, patience };
    }
  }
  if (!first) return run.timeoutAt ? snapshot.editRun(run, { timeoutAt: null }) : undefined;
  const { edge, patience } = first;
  const readyAt = run.readyAt ?? now;
  const timeoutAt = later(readyAt, patience);
  if (timeoutAt > now) return snapshot.editRun(run, { readyAt, timeoutAt });
  if (pauseAt(catalog, run, now)) return snapshot.editRun(run, { timeoutAt: later(now, WHILE_PAUSED) });
  const parent = parentText(catalog, edge);
  const reason =
    patience === 0
      ? `It needs ${parent}, which did not succeed.`
      : `Timed out after ${durationText(patience)} waiting for ${parent}.`;
  moveRun(snapshot, run, "failed", { reason });
}
