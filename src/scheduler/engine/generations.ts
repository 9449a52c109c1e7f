import { plannedSlot } from "../../model/calendar/timetable.ts";
import { type Run, slotOf, idsOf, WHOLE_RUN } from "../../model/run.ts";
import { type Task, pendingTask } from "../../model/task.ts";
import type { Batch } from "./batch.ts";
import { graphOf } from "../../model/pipeline.ts";
import { definedName, indexOf, isItem, itemName } from "../../model/runs/items.ts";
import { isUndone, tasksToRun } from "../../model/runs/task-flow.ts";
import { slotFields, upgradeTo } from "../../model/runs/new-run.ts";
import { moveRun, openRun } from "../rules/run-state.ts";
import { deleteTasks, clearTaskData } from "../tables/tasks/write.ts";
import { archiveGenerations } from "../tables/runs/write.ts";

/** Loads the tasks that earlier generations left, and drops those that the newest definition no longer has. */
export async function loadEarlierTasks(batch: Batch, runs: Run[]): Promise<void> {
  await batch.loadAllTasks(runs);
  const dropped: Task[] = [];
  for (const run of runs) {
    const defined = graphOf(batch.snapshot.newestOf(run)).tasks;
    for (const task of batch.snapshot.tasksOf(run.id).values()) {
      const definition = defined.get(definedName(task.name));
      if (!definition || (isItem(task.name) && definition.forEach === undefined)) dropped.push(task);
    }
  }
  for (const task of dropped) batch.snapshot.tasksOf(task.runId).delete(task.name);
  if (dropped.length > 0) batch.send(deleteTasks(batch.tx, dropped));
}

/** Sets tasks back to pending: those that did not succeed, those that `from` names, and all below them. Gives the runs that lose a result. */
export async function resetTasks(
  batch: Batch,
  runs: Run[],
  from: (run: Run) => string | null,
): Promise<Run[]> {
  const { snapshot } = batch;
  await loadEarlierTasks(batch, runs);
  const cleared: Task[] = [];
  const losing = new Set<Run>();
  const resumes: boolean[] = [];
  for (const run of runs) {
    const graph = graphOf(snapshot.newestOf(run));
    const tasks = snapshot.tasksOf(run.id);
    const first = from(run);
    const { toRun, changed } = tasksToRun(graph, tasks, (name) => first === WHOLE_RUN || name === first);
    // A checkpoint, or an item that succeeded, is good only while what the task was given stays the same.
    const carriesOn = (name: string, again: Set<string>): boolean =>
      first !== WHOLE_RUN &&
      tasks.get(name)?.state !== "succeeded" &&
      !graph.tasks.get(name)!.needs.some((need) => (graph.turns.has(need) ? changed : again).has(need));
    // A set-up that was cleaned up starts from nothing, and so does the clean-up after it.
    const undone = (name: string): boolean =>
      isUndone(graph, tasks, name) || (graph.tasks.get(name)!.cleansUp ?? []).some((one) => toRun.has(one));
    const resumed = new Set([...toRun].filter((name) => carriesOn(name, toRun) && !undone(name)));
    const keepItems = new Set([...toRun].filter((name) => carriesOn(name, changed) && !undone(name)));
    const isKept = (task: Task | undefined): boolean => {
      if (!task) return false;
      const name = definedName(task.name);
      if (!toRun.has(name)) return true;
      if (task.state !== "succeeded") return false;
      const { follows, needs } = graph.tasks.get(name)!;
      if (follows === undefined || !isItem(task.name)) return keepItems.has(name);
      // An item that follows another is good for as long as that one is.
      const isAsked = first === WHOLE_RUN || (first === name && tasks.get(name)?.state === "succeeded");
      if (isAsked || undone(name) || needs.some((need) => need !== follows && changed.has(need)))
        return false;
      return isKept(tasks.get(itemName(follows, indexOf(task.name)!)));
    };
    // Chosen before any is reset, since one item's fate hangs on another's state.
    for (const task of [...tasks.values()].filter((one) => !isKept(one))) {
      const name = definedName(task.name);
      cleared.push(task);
      if (task.state !== "pending") losing.add(run);
      resumes.push(resumed.has(name));
      snapshot.editTask(task, pendingTask(run, task.name, task.queue, task.turn));
    }
  }
  if (cleared.length > 0) batch.send(clearTaskData(batch.tx, cleared, resumes));
  return [...losing];
}

/**
 * Moves finished runs to their next generation, on the newest definition. `rerunFrom` says which succeeded tasks run
 * again; a run whose parents have changed keeps none.
 */
export async function resetRuns(batch: Batch, runs: Run[]): Promise<void> {
  const { snapshot, tx } = batch;
  const { catalog, now } = snapshot;
  batch.send(archiveGenerations(tx, idsOf(runs)));
  await resetTasks(batch, runs, (run) => (run.stale ? WHOLE_RUN : run.rerunFrom));
  for (const run of runs) {
    snapshot.editRun(run, {
      ...upgradeTo(snapshot.newestOf(run), run),
      generation: run.generation + 1,
      stale: false,
      partial: false,
      replacedBy: null,
      rerunFrom: null,
      openTasks: 0,
      failedTasks: 0,
      startedAt: null,
    });
    const slot = slotOf(run);
    const timetable = catalog.timetableOf(run.pipeline, run.partition);
    // A period that has not begun has no data yet, so a run that was cancelled ahead of time waits for its slot again.
    const planned = slot && slot.period.start > now && timetable && plannedSlot(timetable, slot);
    if (planned) moveRun(snapshot, run, "scheduled", { ...slotFields(planned), readyAt: null });
    else openRun(snapshot, run, { readyAt: now });
  }
}
