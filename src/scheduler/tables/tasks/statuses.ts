// Tables: tasks.
import type { Task, TaskDetail } from "../../../model/task.ts";
import type { Sql } from "../../../platform/storage/database.ts";

/** What a forecast reads of a task. */
export type TaskStatus = Pick<
  TaskDetail,
  "name" | "state" | "readyAt" | "startedAt" | "finishedAt" | "dueAt" | "progress"
> &
  Partial<Pick<Task, "waitingFor" | "parkedOn">>;

export function taskStatuses(sql: Sql, runIds: number[]): Promise<(TaskStatus & { runId: number })[]> {
  return sql.query(
    `select run_id, name, state, ready_at, started_at, finished_at, due_at, progress, waiting_for, parked_on
     from tasks where run_id = any ($1)`,
    [runIds],
  );
}

export function firstBusyTask(sql: Sql, runId: number): Promise<{ name: string }[]> {
  return sql.query(
    "select name from tasks where run_id = $1 and state in ('running', 'retrying') order by name limit 1",
    [runId],
  );
}
