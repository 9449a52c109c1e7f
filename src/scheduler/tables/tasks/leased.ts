// Tables: tasks.
// What a worker reads and writes of the tasks that it has leased.
import type { Json } from "../../../model/json.ts";
import type { Run } from "../../../model/run.ts";
import type { Task, TaskOutcome, TaskRef } from "../../../model/task.ts";
import type { Sql } from "../../../platform/storage/database.ts";

/** Renews a worker's leases that are a fifth used, and lists the tasks that it holds. `lease` is in milliseconds. */
export function renewLeases(
  sql: Sql,
  worker: string,
  lease: number,
  runIds: number[],
): Promise<Pick<Task, "runId" | "name" | "turn" | "stop">[]> {
  // Rows that a transition has locked are skipped, and renewed next time, so the two can never deadlock.
  return sql.search(
    `with renewed as (
       update tasks set lease_until = clock_timestamp() + $2 * interval '1 ms'
       where (run_id, name) in (
         select run_id, name from tasks where worker = $1 and run_id = any($3)
           and lease_until < clock_timestamp() + $2 * interval '0.8 ms' for update skip locked))
     select run_id, name, turn, stop from tasks where worker = $1`,
    [worker, lease, runIds],
  );
}

/** The leases that end within `soon` milliseconds and could be renewed now. Writing them back unchanged proves it. */
export function touchLateLeases(
  sql: Sql,
  soon: number,
): Promise<(TaskRef & { leaseUntil: Date; now: Date })[]> {
  return sql.search(
    `update tasks set lease_until = lease_until where (run_id, name) in (
       select run_id, name from tasks where worker is not null and lease_until < now() + $1 * interval '1 ms'
       order by lease_until limit 1000 for update skip locked)
     returning run_id, name, lease_until, now() as now`,
    [soon],
  );
}

export function renewLease(sql: Sql, { runId, name }: TaskRef, lease: number): Promise<unknown> {
  return sql.query(
    "update tasks set lease_until = clock_timestamp() + $3 * interval '1 ms' where run_id = $1 and name = $2",
    [runId, name, lease],
  );
}

const OUTPUT = "name, state, error, output, case when output is not null then sealed_output end as sealed";

export interface TaskOutput extends TaskOutcome {
  name: string;
  sealed: string | null;
}

/** For an ad hoc run: its one parent, with a row for each of its tasks but items. The first row has the parameters. */
export function parentOutputs(
  sql: Sql,
  childId: number,
): Promise<(TaskOutput & Pick<Run, "pipeline" | "params" | "sealedParams">)[]> {
  return sql.query(
    `select pipeline, case when row_number() over () = 1 then params end as params, sealed_params, ${OUTPUT}
     from edges, lateral (select id, pipeline, params, sealed_params from runs where id = parent_id offset 0) runs
     left join lateral (select * from tasks where run_id = runs.id and name not like '%]' offset 0) tasks on true
     where child_id = $1`,
    [childId],
  );
}

export function taskOutputs(sql: Sql, runId: number, names: string[]): Promise<TaskOutput[]> {
  // Each by its key: a plan that read the whole run would do so once for every item of a map.
  return sql.query(
    `select ${OUTPUT} from unnest($2::text[]) as wanted(task),
       lateral (select * from tasks where run_id = $1 and name = wanted.task offset 0) tasks`,
    [runId, names],
  );
}

export function taskCheckpoint(
  sql: Sql,
  { runId, name }: TaskRef,
): Promise<{ checkpoint: Json; sealed: string | null; sealedHandle: string | null }[]> {
  return sql.query(
    "select checkpoint, sealed_checkpoint as sealed, sealed_handle from tasks where run_id = $1 and name = $2",
    [runId, name],
  );
}

type Write = TaskRef & { json?: string; sealed?: string | null };
type Writer = (sql: Sql, rows: Write[]) => Promise<unknown>;

const FROM_ROWS = `from json_to_recordset($1) as row("runId" bigint, name text, json text, sealed text)
  where tasks.run_id = row."runId" and tasks.name = row.name`;

/** One statement may not update a row twice, so only each task's last value is sent. */
const lastOfEach = (rows: Write[]): [string] => [
  JSON.stringify([...new Map(rows.map((row) => [`${row.runId}/${row.name}`, row])).values()]),
];

export const writeProgress: Writer = (sql, rows) =>
  sql.query(`update tasks set progress = row.json::json ${FROM_ROWS}`, lastOfEach(rows));
export const writeCheckpoint: Writer = (sql, rows) =>
  sql.query(
    `update tasks set checkpoint = row.json::json, sealed_checkpoint = row.sealed ${FROM_ROWS}`,
    lastOfEach(rows),
  );
export const writeSealedOutput: Writer = (sql, rows) =>
  sql.query(`update tasks set sealed_output = row.sealed ${FROM_ROWS}`, lastOfEach(rows));
export const writeSealedHandle: Writer = (sql, rows) =>
  sql.query(`update tasks set sealed_handle = row.sealed ${FROM_ROWS}`, lastOfEach(rows));
