import { later, MINUTE } from "../../model/clock.ts";
import { pauseAt } from "../../model/pause.ts";
import type { Run } from "../../model/run.ts";
import { type EdgeWithParent, parentText } from "../../model/runs/dependencies.ts";
import { durationText } from "../../model/text/words.ts";
import { moveRun } from "./run-state.ts";
import type { Snapshot } from "./snapshot.ts";

/** The end of a pause wakes no run that waits for its parents, so one whose time is up looks this often. */
const WHILE_PAUSED = 5 * MINUTE;

/** Fails a run that has waited too long for one of the `lacking` parents, or else notes when it will have. */
export function limitWait(snapshot: Snapshot, run: Run, lacking: EdgeWithParent[]): void {
  const { catalog, now } = snapshot;
  let first: { edge: EdgeWithParent; timeout: number } | undefined;
  for (const { pipeline, timeout, partition } of snapshot.newestOf(run).after) {
    // A backfill's parents come at low priority, and may rightly take days.
    if (timeout === undefined || run.origin === "backfill") continue;
    const edge = lacking.find(
      (one) =>
        one.parentPipeline === pipeline && (partition === undefined || one.parentPartition === partition),
    );
    if (edge && (!first || timeout < first.timeout)) first = { edge, timeout };
  }
  if (!first) return run.timeoutAt ? snapshot.editRun(run, { timeoutAt: null }) : undefined;
  const readyAt = run.readyAt ?? now;
  const timeoutAt = later(readyAt, first.timeout);
  if (timeoutAt > now) return snapshot.editRun(run, { readyAt, timeoutAt });
  if (pauseAt(catalog, run, now)) return snapshot.editRun(run, { timeoutAt: later(now, WHILE_PAUSED) });
  const reason = `Timed out after ${durationText(first.timeout)} waiting for ${parentText(catalog, first.edge)}.`;
  moveRun(snapshot, run, "failed", { reason });
}
