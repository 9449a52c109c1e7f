import { type Task, type TaskState, NOTHING_IN_FLIGHT } from "../../model/task.ts";
import { finishIfDone } from "./run-state.ts";
import type { Snapshot } from "./snapshot.ts";

/** Puts the task before the workers. The new turn voids any earlier delivery and lease. */
export function offerTask(snapshot: Snapshot, task: Task): void {
  snapshot.editTask(task, { turn: task.turn + 1, offeredAt: snapshot.realNow, worker: null });
  snapshot.offered.add(task);
}

export function freeHolds(snapshot: Snapshot, task: Task): void {
  for (const limit of task.holds) snapshot.agenda.freed.push({ limit });
  snapshot.editTask(task, { holds: [] });
}

/** Moves a task to a state with no work in flight, giving up its places, its offer and its lease. */
export function moveTask(snapshot: Snapshot, task: Task, state: TaskState, edit: Partial<Task> = {}): void {
  if (task.parkedOn !== null) snapshot.agenda.unparked.push(task.parkedOn);
  freeHolds(snapshot, task);
  snapshot.agenda.readyTasks.delete(task);
  snapshot.editTask(task, { state, ...NOTHING_IN_FLIGHT, ...edit });
}

export function queueTask(snapshot: Snapshot, task: Task): void {
  moveTask(snapshot, task, "queued", { readyAt: snapshot.now });
  snapshot.agenda.readyTasks.add(task);
  const run = snapshot.runOf(task);
  if (run.resting && run.parkedOn === null) snapshot.agenda.readyRuns.add(run);
}

function didFail(state: TaskState): boolean {
  return state !== "succeeded" && state !== "skipped";
}

export function endTask(snapshot: Snapshot, task: Task, state: TaskState, lost?: boolean): void {
  const run = snapshot.runOf(task);
  const began = task.state === "running" ? task.startedAt : null;
  moveTask(snapshot, task, state, { finishedAt: snapshot.now });
  snapshot.recordTask(task, "ended", began, lost);
  const reason = state === "failed" ? `${task.name} failed: ${task.error?.split("\n", 1)[0]}` : null;
  snapshot.editRun(run, {
    openTasks: run.openTasks - 1,
    failedTasks: run.failedTasks + Number(didFail(state)),
    reason: run.reason ?? reason,
  });
  if (snapshot.graph(run).dependants.get(task.name)!.length > 0) snapshot.agenda.endedTasks.push(task);
  finishIfDone(snapshot, run);
}

/** Decides what becomes of a pending task whose needs have all ended. */
export function readyTask(snapshot: Snapshot, task: Task): void {
  const condition = snapshot.definitionOf(task).if;
  const wanted = condition === "failure" ? "failed" : "succeeded";
  if (condition === "always" || task.upstream === wanted) queueTask(snapshot, task);
  else endTask(snapshot, task, task.upstream === "failed" ? "upstream_failed" : "skipped");
}

/** Counts an ended task off its dependants, which must be loaded. */
export function advanceDependants(snapshot: Snapshot, ended: Task): void {
  const tasks = snapshot.tasksOf(ended.runId);
  for (const name of snapshot.graph(snapshot.runOf(ended)).dependants.get(ended.name)!) {
    const task = tasks.get(name)!;
    if (task.state !== "pending") continue;
    const failed = task.upstream === "failed" || didFail(ended.state);
    const upstream = failed ? "failed" : ended.state === "skipped" ? "skipped" : task.upstream;
    snapshot.editTask(task, { unmetNeeds: task.unmetNeeds - 1, upstream });
    if (task.unmetNeeds === 0) readyTask(snapshot, task);
  }
}
