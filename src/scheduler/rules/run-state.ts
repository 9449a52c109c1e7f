import { isFinalRun, type Run, type RunState } from "../../model/run.ts";
import { activeRunsKey } from "./limit-keys.ts";
import type { Snapshot } from "./snapshot.ts";
import { standingOf } from "../../model/runs/dependencies.ts";

function freeRunPlace({ agenda }: Snapshot, run: Run): void {
  if (run.state === "running" && !run.resting)
    agenda.freed.push({ limit: { key: activeRunsKey(run), capacity: 0 } });
}

/** A run that only waits must not keep later runs back: yesterday's missing event says nothing about today's. */
export function restIfIdle(snapshot: Snapshot, run: Run): void {
  if (run.state !== "running" || run.busyTasks > 0) return;
  freeRunPlace(snapshot, run);
  snapshot.editRun(run, { resting: true });
}

/** The one way a run changes state: it gives up what the old state held, and tells its dependants. */
export function moveRun(snapshot: Snapshot, run: Run, state: RunState, edit: Partial<Run> = {}): void {
  const { agenda, now } = snapshot;
  // Blocked dependants quote its reason, and some kinds of skip unblock them, so they must hear of either change.
  const causeMoved = standingOf(state) === "bad" && (state !== run.state || edit.reason !== run.reason);
  if (standingOf(state) !== standingOf(run.state) || causeMoved) agenda.movedRuns.add(run);
  if (run.parkedOn !== null) agenda.unparked.push(run.parkedOn);
  freeRunPlace(snapshot, run);
  if (state === "queued") agenda.readyRuns.add(run);
  else agenda.readyRuns.delete(run);
  snapshot.editRun(run, {
    state,
    reason: null,
    parkedOn: null,
    awaits: null,
    stopping: null,
    resting: false,
    timeoutAt: null,
    skip: null,
    finishedAt: isFinalRun(state) ? now : null,
    ...(isFinalRun(state) && { held: false }),
    ...(state === "queued" && { readyAt: now }),
    ...(state === "succeeded" && { succeededAt: run.succeededAt ?? now }),
    ...edit,
  });
}

/** The run's slot has come, or someone asked for it: it goes on as soon as its parents allow. */
export function openRun(snapshot: Snapshot, run: Run, edit: Partial<Run> = {}): void {
  const hasParents = snapshot.graph(run).pipeline.after.length > 0;
  moveRun(snapshot, run, hasParents ? "waiting" : "queued", edit);
  if (hasParents) snapshot.agenda.reviews.add(run);
}

/** Ends the run once its last task has. */
export function finishIfDone(snapshot: Snapshot, run: Run): void {
  if (run.state !== "running" || run.openTasks > 0) return;
  if (run.stopping === "rerun") {
    moveRun(snapshot, run, "cancelled", { reason: "Cancelled for a rerun." });
    snapshot.agenda.resets.add(run);
    return;
  }
  const state = run.stopping ?? (run.failedTasks > 0 ? "failed" : run.skip ? "skipped" : "succeeded");
  moveRun(snapshot, run, state, { reason: run.reason, skip: state === "skipped" ? run.skip : null });
}
