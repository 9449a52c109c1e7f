import type { TaskDefinition } from "../model/pipeline.ts";
import type { TaskDetail } from "../model/task.ts";
import { NO_TIMING, remaining, usual, type Timing } from "./durations.ts";

export type TaskStatus = Pick<TaskDetail, "name" | "state" | "readyAt" | "startedAt" | "dueAt" | "progress">;

/** Before this share is done, a task's own progress says too little about its pace. */
const TELLING_PROGRESS = 0.05;

/** The time left by the task's own reports, if it makes any. */
export function leftByProgress({ state, progress, startedAt }: TaskStatus, now: number): number | undefined {
  const share = progress?.total ? (progress.done ?? 0) / progress.total : 0;
  if (state !== "running" || !startedAt || share < TELLING_PROGRESS || share >= 1) return undefined;
  return ((now - startedAt.getTime()) * (1 - share)) / share;
}

function workLeft(task: TaskStatus | undefined, { work, waits }: Timing, now: number): number {
  const since = (time: Date | null): number => now - (time?.getTime() ?? now);
  if (task?.state === "succeeded" || task?.state === "skipped") return 0;
  if (task?.state === "running") return leftByProgress(task, now) ?? remaining(work, since(task.startedAt));
  if (task?.state === "queued") return remaining(waits, since(task.readyAt)) + usual(work);
  if (task?.state === "retrying") return Math.max(0, -since(task.dueAt)) + usual(work);
  return usual(waits) + usual(work);
}

/** How long until each task ends if the run carries on now. Failed tasks count as still to do. */
export function taskEnds(
  definitions: Pick<TaskDefinition, "name" | "needs" | "if">[],
  statuses: TaskStatus[],
  timings: Map<string, Timing>,
  now: number,
): Map<string, number> {
  const byName = new Map(statuses.map((task) => [task.name, task]));
  const ends = new Map<string, number>();
  for (const { name, needs, if: condition } of definitions) {
    const start = Math.max(0, ...needs.map((need) => ends.get(need) ?? 0));
    const timing = condition === "failure" ? NO_TIMING : (timings.get(name) ?? NO_TIMING);
    ends.set(name, start + workLeft(byName.get(name), timing, now));
  }
  return ends;
}
