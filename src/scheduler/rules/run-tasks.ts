import type { Run } from "../../model/run.ts";
import { isFinalTask, pendingTask } from "../../model/task.ts";
import { stopTask } from "./attempts.ts";
import { withDescendants } from "../../model/pipeline.ts";
import { restingKey } from "./limit-keys.ts";
import { upgradeTo } from "../../model/runs/new-run.ts";
import { finishIfDone, moveRun } from "./run-state.ts";
import type { Snapshot } from "./snapshot.ts";
import { endTask, offerTask, readyTask } from "./task-state.ts";

// Rules that act on all of a run's tasks at once. The caller has loaded them.

/** Starts an admitted run on the newest definition, or wakes a resting one. Tasks that a rerun kept stay as they are. */
export function startRun(snapshot: Snapshot, run: Run): void {
  if (run.resting) {
    snapshot.editRun(run, { resting: false });
    snapshot.agenda.openings.set(restingKey(run), run.busyTasks);
    // The task that woke it may have been cancelled while the run waited for its place.
    snapshot.agenda.idleRuns.add(run);
    return;
  }
  const newest = snapshot.catalog.pipelines.get(run.pipeline);
  if (newest && newest.version !== run.version) snapshot.editRun(run, upgradeTo(newest, run));
  const release = snapshot.catalog.releases.get(run.pipeline) ?? null;
  moveRun(snapshot, run, "running", { release, startedAt: snapshot.now });
  const { pipeline } = snapshot.graph(run);
  const tasks = snapshot.tasksOf(run.id);
  const toRun = withDescendants(pipeline, (name) => tasks.get(name)?.state !== "succeeded");
  snapshot.editRun(run, { openTasks: toRun.size, failedTasks: 0 });
  for (const { name, needs, queue } of pipeline.tasks) {
    if (!toRun.has(name)) continue;
    const earlier = tasks.get(name);
    const fresh = pendingTask(run, name, queue, earlier?.turn);
    const task = earlier ? Object.assign(earlier, fresh) : fresh;
    tasks.set(name, task);
    snapshot.editTask(task, { unmetNeeds: new Set(needs.filter((need) => toRun.has(need))).size });
    if (task.unmetNeeds === 0) readyTask(snapshot, task);
  }
  finishIfDone(snapshot, run);
}

/**
 * Stops a running run, which then ends as `ending`. A first cancel spares the `if: always` tasks, since clean-up is
 * what they are for; a second one does not.
 */
export function stopRun(
  snapshot: Snapshot,
  run: Run,
  ending: NonNullable<Run["stopping"]>,
  edit: Partial<Run>,
): void {
  const sparesCleanUp = ending === "cancelled" && run.stopping === null;
  snapshot.editRun(run, { ...edit, stopping: ending });
  for (const task of snapshot.tasksOf(run.id).values()) {
    if (isFinalTask(task.state) || (sparesCleanUp && snapshot.definitionOf(task).if === "always")) continue;
    if (task.state === "running") stopTask(snapshot, task, "cancel");
    else endTask(snapshot, task, "cancelled");
  }
}

export function raiseRun(snapshot: Snapshot, run: Run, priority: number): void {
  const { agenda } = snapshot;
  snapshot.editRun(run, { priority });
  if (run.parkedOn !== null) agenda.openings.set(run.parkedOn, 1);
  // Its own parents inherit in turn.
  if (run.state === "waiting" || run.state === "blocked") agenda.reviews.add(run);
  if (run.state !== "running") return;
  for (const task of snapshot.tasksOf(run.id).values()) {
    if (isFinalTask(task.state)) continue;
    snapshot.editTask(task, { priority });
    if (task.parkedOn !== null) agenda.openings.set(task.parkedOn, 1);
    if (task.offeredAt !== null) offerTask(snapshot, task);
  }
}
