import type { TaskDefinition } from "../../model/pipeline.ts";
import type { Timing } from "../../scheduler/tables/runs/timings.ts";
import type { TaskStatus } from "../../scheduler/tables/tasks/load.ts";
import { certain, lastOf, NOTHING, shuffled, sum, type Draws } from "./draws.ts";
import { NO_TIMING } from "./history.ts";
import { remaining } from "./lengths.ts";

export interface RunTasks {
  definitions: Pick<TaskDefinition, "name" | "needs" | "if" | "sla">[];
  statuses: TaskStatus[];
  /** For each wait for a time: when it ends, if it begins at `start`. */
  timers?: Map<string, (start: number) => number>;
}

/** Before this share is done, a task's own progress says too little about its pace. */
const TELLING_PROGRESS = 0.05;

/** The time left by the task's own reports, if it makes any. */
export function leftByProgress({ state, progress, startedAt }: TaskStatus, now: number): number | undefined {
  const share = progress?.total ? (progress.done ?? 0) / progress.total : 0;
  if (state !== "running" || !startedAt || share < TELLING_PROGRESS || share >= 1) return undefined;
  return ((now - startedAt.getTime()) * (1 - share)) / share;
}

function workLeft(task: TaskStatus | undefined, { work, waits }: Timing, now: number): Draws {
  const since = (time: Date | null): number => now - (time?.getTime() ?? now);
  if (task?.state === "succeeded" || task?.state === "skipped") return NOTHING;
  if (task?.state === "running") {
    const reported = leftByProgress(task, now);
    return reported === undefined ? remaining(work, since(task.startedAt)) : remaining([reported]);
  }
  if (task?.state === "retrying") return sum(certain(Math.max(0, -since(task.dueAt))), remaining(work));
  const wait = remaining(waits, task?.state === "queued" ? since(task.readyAt) : 0);
  return sum(shuffled(wait, "wait"), remaining(work));
}

/** How long until each task ends if the named run carries on at `begins`. Failed tasks count as still to do. */
export function taskEnds(
  runName: string,
  { definitions, statuses, timers }: RunTasks,
  timings: Map<string, Timing>,
  now: number,
  begins = now,
): Map<string, Draws> {
  const byName = new Map(statuses.map((task) => [task.name, task]));
  const ends = new Map<string, Draws>();
  for (const { name, needs, if: condition } of definitions) {
    const timing = condition === "failure" ? NO_TIMING : (timings.get(name) ?? NO_TIMING);
    const [task, timer] = [byName.get(name), timers?.get(name)];
    const ready = lastOf(needs.map((need) => ends.get(need) ?? NOTHING));
    if (timer && task?.state !== "succeeded" && task?.state !== "skipped") {
      // Its end is known, and how long it took on other days says nothing.
      const began = task?.state === "running" ? task.startedAt?.getTime() : undefined;
      const endAfter = (delay: number): number => Math.max(delay, timer(began ?? begins + delay) - begins);
      ends.set(name, ready.map(endAfter));
    } else ends.set(name, sum(ready, shuffled(workLeft(task, timing, now), `${runName}\n${name}`)));
  }
  return ends;
}
