import { type Run, TIMED_OUT } from "../../model/run.ts";
import { isFinalTask, pendingTask, type Task } from "../../model/task.ts";
import { stopTask } from "./attempts.ts";
import { later } from "../../model/clock.ts";
import type { TaskDefinition } from "../../model/pipeline.ts";
import { isItem } from "../../model/runs/items.ts";
import { type EndedTask, firstUpstream, tasksToRun, upstreamAfter } from "../../model/runs/task-flow.ts";
import { durationText } from "../../model/text/words.ts";
import { closeMap, followItem } from "./items.ts";
import { restingKey } from "./limit-keys.ts";
import { upgradeTo } from "../../model/runs/new-run.ts";
import { finishIfDone, moveRun } from "./run-state.ts";
import type { Snapshot } from "./snapshot.ts";
import { dependantsOf, endTask, offerTask, outcomeFor, readyTask } from "./task-state.ts";

// Rules that act on several of a run's tasks at once. The caller has loaded them.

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
  const graph = snapshot.graph(run);
  const { timeout, tasks: definitions } = graph.pipeline;
  const timeoutAt = timeout === undefined ? null : later(snapshot.now, timeout);
  const tasks = snapshot.tasksOf(run.id);
  const { toRun } = tasksToRun(graph, tasks);
  const counts = { openTasks: toRun.size, failedTasks: 0 };
  moveRun(snapshot, run, "running", { release, startedAt: snapshot.now, timeoutAt, ...counts });
  const ready: Task[] = [];
  for (const definition of definitions) {
    const { name, queue } = definition;
    const earlier = tasks.get(name);
    if (!toRun.has(name)) {
      snapshot.editRun(run, outcomeFor(run, earlier!));
      continue;
    }
    const fresh = pendingTask(run, name, queue, earlier?.turn);
    const task = earlier ? Object.assign(earlier, fresh) : fresh;
    tasks.set(name, task);
    let [unmetNeeds, upstream] = [0, firstUpstream(definition)];
    for (const need of graph.waitsFor.get(name)!) {
      if (toRun.has(need)) unmetNeeds++;
      else upstream = upstreamAfter(snapshot.definitionOf(task), upstream, tasks.get(need)!);
    }
    snapshot.editTask(task, { unmetNeeds, upstream });
    if (unmetNeeds === 0) ready.push(task);
  }
  for (const task of ready) readyTask(snapshot, task);
  finishIfDone(snapshot, run);
}

/** Counts an ended task off its dependants, which must be loaded. */
export function advanceDependants(snapshot: Snapshot, ended: Task): void {
  const tasks = snapshot.tasksOf(ended.runId);
  for (const name of dependantsOf(snapshot.graph(snapshot.runOf(ended)), ended.name)) {
    const task = tasks.get(name)!;
    if (isItem(name)) {
      // Its map may not have listed it yet, and will then look for itself.
      if (tasks.has(name) && task.state === "pending" && task.unmetNeeds > 0)
        followItem(snapshot, task, ended);
    } else if (isItem(ended.name)) {
      snapshot.editTask(task, { unmetNeeds: task.unmetNeeds - 1 });
      if (task.unmetNeeds === 0) closeMap(snapshot, task);
    } else if (!ended.passed || snapshot.definitionOf(task).follows !== ended.name) {
      meetNeed(snapshot, task, ended);
    }
  }
}

function meetNeed(snapshot: Snapshot, task: Task, ended: EndedTask): void {
  if (task.state !== "pending") return;
  const upstream = upstreamAfter(snapshot.definitionOf(task), task.upstream, ended);
  snapshot.editTask(task, { unmetNeeds: task.unmetNeeds - 1, upstream });
  if (task.unmetNeeds === 0) readyTask(snapshot, task);
}

/** Counts a map that has listed its items off those that follow it, which must be loaded. Its end then tells them nothing. */
export function advanceFollowers(snapshot: Snapshot, map: Task): void {
  for (const name of snapshot.graph(snapshot.runOf(map)).followers.get(map.name)!)
    meetNeed(snapshot, snapshot.task({ runId: map.runId, name })!, { ...map, state: "succeeded" });
}

/**
 * Stops a running run, which then ends as `ending`. Only a second cancel stops its clean-ups. Tasks whose `if` is
 * among `spared` go on too: by default, `if: always` tasks after a first cancel.
 */
export function stopRun(
  snapshot: Snapshot,
  run: Run,
  ending: NonNullable<Run["stopping"]>,
  edit: Partial<Run>,
  spared: TaskDefinition["if"][] = ending === "cancelled" && run.stopping === null ? ["always"] : [],
): void {
  const insists = ending === "cancelled" && run.stopping === "cancelled";
  snapshot.editRun(run, { ...edit, stopping: ending, timeoutAt: null });
  for (const task of snapshot.tasksOf(run.id).values()) {
    // A pending item that follows none is left over from an earlier generation, and counts for nothing until it is listed again.
    if (isFinalTask(task.state) || (task.state === "pending" && isItem(task.name) && task.unmetNeeds === 0))
      continue;
    const { cleansUp, if: condition } = snapshot.definitionOf(task);
    if ((cleansUp && !insists) || spared.includes(condition)) continue;
    if (task.state === "running") stopTask(snapshot, task, "cancel");
    else endTask(snapshot, task, "cancelled");
  }
}

/** Fails a run that has outlasted its `timeout`. What is meant for a failure still runs. */
export function timeOutRun(snapshot: Snapshot, run: Run): void {
  const reason = `${TIMED_OUT} after ${durationText(snapshot.graph(run).pipeline.timeout!)}.`;
  stopRun(snapshot, run, "failed", { reason }, ["always", "failure"]);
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
