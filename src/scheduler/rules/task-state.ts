import { type Task, type TaskState, NOTHING_IN_FLIGHT } from "../../model/task.ts";
import { finishIfDone } from "./run-state.ts";
import type { Snapshot } from "./snapshot.ts";
import { definedName, isItem } from "../../model/runs/items.ts";
import { didFail, fateOf } from "../../model/runs/task-flow.ts";
import type { Run } from "../../model/run.ts";
import type { Graph } from "../../model/pipeline.ts";
import { isAwaited } from "../../model/runs/dependencies.ts";

/** Puts the task before the workers. The new turn voids any earlier delivery and lease. */
export function offerTask(snapshot: Snapshot, task: Task): void {
  snapshot.editTask(task, { turn: task.turn + 1, offeredAt: snapshot.realNow, worker: null });
  snapshot.offered.add(task);
}

export function freeHolds(snapshot: Snapshot, task: Task): void {
  for (const limit of task.holds) snapshot.agenda.freed.push({ limit });
  snapshot.editTask(task, { holds: [] });
}

/** The task no longer asks for places. The caller clears its `parkedOn`. */
export function leaveLine({ agenda }: Snapshot, task: Task): void {
  if (task.parkedOn !== null) agenda.unparked.push(task.parkedOn);
  agenda.readyTasks.delete(task);
}

/** Moves a task to a state with no work in flight, giving up its places, its offer and its lease. */
export function moveTask(snapshot: Snapshot, task: Task, state: TaskState, edit: Partial<Task> = {}): void {
  leaveLine(snapshot, task);
  freeHolds(snapshot, task);
  snapshot.editTask(task, { state, ...NOTHING_IN_FLIGHT, ...edit });
}

export function queueTask(snapshot: Snapshot, task: Task): void {
  moveTask(snapshot, task, "queued", { readyAt: snapshot.now });
  snapshot.agenda.readyTasks.add(task);
  const run = snapshot.runOf(task);
  if (run.resting && run.parkedOn === null) snapshot.agenda.readyRuns.add(run);
}

/** The tasks that must hear of this one's end. For an item, those are its map and the items that follow it. */
export function dependantsOf(graph: Graph, name: string): string[] {
  if (!isItem(name)) return graph.dependants.get(name)!;
  const map = definedName(name);
  const followers = graph.followers.get(map);
  return followers ? [map, ...followers.map((other) => other + name.slice(map.length))] : [map];
}

/** What an ended task means for its run. The first failure gives the reason, in place of any milder one. */
export function outcomeFor(run: Run, task: Task): Partial<Run> {
  const failure = `${task.name} failed: ${task.error?.split("\n", 1)[0]}`;
  const untroubled = run.failedTasks === 0 && run.stopping === null;
  if (task.warned) return { reason: run.reason ?? `Warning: ${failure}` };
  if (didFail(task.state)) {
    const reason = task.state === "failed" && untroubled ? failure : run.reason;
    return { failedTasks: run.failedTasks + 1, reason };
  }
  if (task.state !== "skipped" || task.upstream !== "nothing-to-do" || !untroubled || run.skip) return {};
  return { skip: "nothing-to-do", reason: `Nothing to do: the condition of ${task.name} did not hold.` };
}

export function endTask(snapshot: Snapshot, task: Task, state: TaskState, lost?: boolean): void {
  const run = snapshot.runOf(task);
  const began = task.state === "running" ? task.startedAt : null;
  const warned = state === "failed" && snapshot.definitionOf(task).onFailure === "warn";
  moveTask(snapshot, task, state, { finishedAt: snapshot.now, warned });
  snapshot.recordTask(task, "ended", began, lost);
  if (isAwaited(snapshot.catalog, run.pipeline, task.name)) snapshot.agenda.movedRuns.add(run);
  if (dependantsOf(snapshot.graph(run), task.name).length > 0) snapshot.agenda.endedTasks.push(task);
  // An item counts for its map, which counts for the run.
  if (isItem(task.name)) return;
  snapshot.editRun(run, { openTasks: run.openTasks - 1, ...outcomeFor(run, task) });
  finishIfDone(snapshot, run);
}

/** Decides what becomes of a pending task whose needs have all ended. */
export function readyTask(snapshot: Snapshot, task: Task): void {
  const fate = fateOf(snapshot.definitionOf(task), task.upstream);
  if (fate === "run") queueTask(snapshot, task);
  else endTask(snapshot, task, fate);
}

/** A worker has worked out the task's `when`. That turn was no attempt at its job. */
export function applyCondition(snapshot: Snapshot, task: Task, holds: boolean): void {
  const endsRun = !holds && snapshot.definitionOf(task).otherwise === "skip-run";
  const upstream = endsRun ? "nothing-to-do" : task.upstream;
  snapshot.editTask(task, { passed: holds, attempts: 0, startedAt: null, upstream });
  if (holds) queueTask(snapshot, task);
  else endTask(snapshot, task, "skipped");
}
