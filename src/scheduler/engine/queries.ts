import type { Run } from "../../model/run.ts";
import type { TaskDetail } from "../../model/task.ts";
import type { Sql } from "../../platform/storage/database.ts";
import type { EdgeWithParent } from "../rules/dependencies.ts";

/** A task without its output, progress and checkpoint, which can be large. */
export const TASK_COLUMNS = `tasks.run_id, tasks.name, tasks.state, tasks.priority, tasks.queue, tasks.attempts,
  tasks.failures, tasks.key_suffix, tasks.unmet_needs, tasks.upstream, tasks.parked_on, tasks.holds, tasks.turn, tasks.offered_at,
  tasks.worker, tasks.due_at, tasks.timeout_at, tasks.stop, tasks.handle, tasks.waits, tasks.waiting_for, tasks.wake_on, tasks.link,
  tasks.error, tasks.ready_at, tasks.started_at, tasks.finished_at`;

export function loadRuns(sql: Sql, ids: number[]): Promise<Run[]> {
  return sql.search<Run>("select * from runs where id = any($1) order by id", [ids]);
}

export function loadTasks(sql: Sql, runId: number): Promise<TaskDetail[]> {
  return sql.query<TaskDetail>(`select ${TASK_COLUMNS}, output, progress from tasks where run_id = $1`, [
    runId,
  ]);
}

export function loadParentLinks(sql: Sql, childIds: number[]): Promise<EdgeWithParent[]> {
  return sql.query<EdgeWithParent>(
    `select edges.*, parent.state, parent.skip, parent.stale, parent.priority, parent.reason
     from edges left join runs parent on parent.id = edges.parent_id
     where edges.child_id = any($1)`,
    [childIds],
  );
}
