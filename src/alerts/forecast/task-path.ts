import type { TaskDefinition } from "../../model/pipeline.ts";
import type { Timing } from "../../scheduler/tables/runs/timings.ts";
import type { TaskStatus } from "../../scheduler/tables/tasks/load.ts";
import { certain, lastOf, NOTHING, shuffled, sum, type Draws } from "./draws.ts";
import { NO_TIMING } from "./history.ts";
import { remaining } from "./lengths.ts";

export interface RunTasks {
  definitions: Pick<TaskDefinition, "name" | "needs" | "if" | "sla">[];
  statuses: TaskStatus[];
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

/** How long until each task ends if the named run carries on now. Failed tasks count as still to do. */
export function taskEnds(
  runName: string,
  { definitions, statuses }: RunTasks,
  timings: Map<string, Timing>,
  now: number,
): Map<string, Draws> {
  const byName = new Map(statuses.map((task) => [task.name, task]));
  const ends = new Map<string, Draws>();
  for (const { name, needs, if: condition } of definitions) {
    const timing = condition === "failure" ? NO_TIMING : (timings.get(name) ?? NO_TIMING);
    const left = shuffled(workLeft(byName.get(name), timing, now), `${runName}\n${name}`);
    ends.set(name, sum(lastOf(needs.map((need) => ends.get(need) ?? NOTHING)), left));
  }
  return ends;
}
