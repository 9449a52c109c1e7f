import type { RunState, SkipKind } from "../../model/run.ts";
import type { TaskState } from "../../model/task.ts";

export interface DeadlineFacts {
  dueAt: Date;
  /** When the run, or the task that the deadline is for, first succeeded. */
  doneAt: Date | null;
  slot: Date | null;
  /** Null once an edit to the schedule has taken the run away. */
  runState: RunState | null;
  skip: SkipKind | null;
  runFinishedAt: Date | null;
  taskState: TaskState | null;
}

/** Nobody expected the work by its deadline any more. A slot lost to an outage was still expected. */
function isExcused({ runState, skip, runFinishedAt, slot, dueAt }: DeadlineFacts): boolean {
  if (runState === null || skip === "paused" || skip === "before-start" || skip === "retired") return true;
  const droppedInTime = runFinishedAt !== null && runFinishedAt <= dueAt;
  return droppedInTime && (skip === "marked" || skip === "replaced" || (runState === "cancelled" && !slot));
}

export function outcomeOf(
  facts: DeadlineFacts,
  pausedWhenDue: boolean,
  now: Date,
): "open" | "met" | "missed" | "waived" {
  if (facts.taskState === "skipped") return "waived";
  if (facts.doneAt && facts.doneAt <= facts.dueAt) return "met";
  if (isExcused(facts)) return "waived";
  if (now < facts.dueAt) return "open";
  return pausedWhenDue ? "waived" : "missed";
}
