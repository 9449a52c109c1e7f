import { columns, type ColumnsOf, takeNew } from "../columns.ts";
import type { Task, TaskRef } from "../../../model/task.ts";
import type { Sql } from "../../../platform/storage/database.ts";
import type { FailedAttempt } from "../../rules/snapshot.ts";
import { refValues } from "./load.ts";
import { type Unpruned, type Expired, EXPIRED } from "../runs/retention.ts";

// Tables: tasks, failed_attempts.

const SAVED = `run_id bigint, name text, state text, priority int, queue text, attempts int, failures int, key_suffix text,
  unmet_needs int, upstream text, passed bool, warned bool, parked_on text, holds json, turn int, offered_at timestamptz, worker text,
  due_at timestamptz, timeout_at timestamptz, stop text, waits bool, waiting_for text, wake_on text, link text, error text,
  ready_at timestamptz, started_at timestamptz, finished_at timestamptz, handle json`;
const task = columns(SAVED satisfies ColumnsOf<typeof SAVED, Task, "tasks">);

const [OUTPUTS, LEASE_UNTIL] = [task.names.length + 1, task.names.length + 2];

export const WRITE_TASKS = `insert into tasks (${task.names.join(", ")}, output, lease_until)
  select *, case when worker is not null then $${LEASE_UNTIL}::timestamptz end
  from (${task.select}, unnest($${OUTPUTS}::json[]) as output) given
  on conflict (run_id, name) do update set ${takeNew(task.names.slice(2))},
    -- A failed map has the outputs of its other items. A success that is marked failed loses its own.
    output = case when excluded.state = 'succeeded' or excluded.state = 'failed' and tasks.state <> 'succeeded'
      then coalesce(excluded.output, tasks.output) end,
    -- Heartbeats renew leases outside the lock, so one that is still held is left as it is.
    lease_until = case when excluded.worker = tasks.worker and excluded.turn = tasks.turn
      then tasks.lease_until else excluded.lease_until end`;

export function writeTasks(
  sql: Sql,
  tasks: Iterable<Task>,
  outputs: Map<Task, string>,
  leaseUntil: Date,
): Promise<unknown> {
  const rows = [...tasks];
  const theirOutputs = rows.map((row) => outputs.get(row));
  return sql.query(WRITE_TASKS, [...task.values(rows), theirOutputs, leaseUntil.toISOString()]);
}

const FAILED = `run_id bigint, task text, generation int, attempt int, kind text, error text,
  started_at timestamptz, finished_at timestamptz`;
const attempt = columns(FAILED satisfies ColumnsOf<typeof FAILED, FailedAttempt, "failed_attempts">);
export const WRITE_FAILED_ATTEMPTS = `insert into failed_attempts (${attempt.names.join(", ")})
  ${attempt.select} on conflict do nothing`;

export function writeFailedAttempts(sql: Sql, attempts: FailedAttempt[]): Promise<unknown> {
  return sql.query(WRITE_FAILED_ATTEMPTS, attempt.values(attempts));
}

/** `resumes` says for each task whether it keeps its checkpoint. */
export function clearTaskData(sql: Sql, tasks: TaskRef[], resumes: boolean[]): Promise<unknown> {
  return sql.query(
    `update tasks set progress = null, checkpoint = case when ref.resumes then checkpoint end,
       sealed_output = null, sealed_checkpoint = case when ref.resumes then sealed_checkpoint end
     from unnest($1::bigint[], $2::text[], $3::bool[]) as ref(run_id, name, resumes)
     where tasks.run_id = ref.run_id and tasks.name = ref.name`,
    [...refValues(tasks), resumes],
  );
}

export function deleteTasks(sql: Sql, tasks: TaskRef[]): Promise<unknown> {
  return sql.query(
    `delete from tasks using unnest($1::bigint[], $2::text[]) as ref(run_id, name)
     where tasks.run_id = ref.run_id and tasks.name = ref.name`,
    refValues(tasks),
  );
}

export function deleteExpiredTasks(sql: Sql, of: Unpruned): Promise<Expired[]> {
  return sql.query(
    `with expired as (${EXPIRED}), deleted as (delete from tasks where run_id = any (array(select id from expired)))
     select * from expired`,
    [of.runIds, of.finishedBefore, of.brief],
  );
}
