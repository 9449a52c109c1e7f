import { later } from "../../model/clock.ts";
import { stringifyJson } from "../../model/json.ts";
import type { Sql } from "../../platform/storage/database.ts";
import { camelCase, recordsJson } from "../../platform/storage/rows.ts";
import type { Snapshot } from "../rules/snapshot.ts";

/** From `"run_id bigint, …"`: the column names, and the shape of the matching objects for `json_to_recordset`. */
function columns(list: string): { names: string[]; shape: string } {
  const fields = list.split(",").map((column) => column.trim().split(" ") as [string, string]);
  return {
    names: fields.map(([name]) => name),
    shape: fields.map(([name, type]) => `"${camelCase(name)}" ${type}`).join(", "),
  };
}

function takeNew(names: string[]): string {
  return names.map((name) => `${name} = excluded.${name}`).join(", ");
}

const run = columns(`id bigint, pipeline text, partition text, slot_key text, params text, sealed_params text,
  idempotency_key text, created_at timestamptz, version text, slot timestamptz, cadence text, period_start timestamptz,
  period_end timestamptz, date date, zone text, state text, generation int, priority int, origin text, started_by text,
  group_id text, watched bool, stale bool, held bool, partial bool, reason text, skip text, replaced_by bigint, parked_on text,
  awaits text, stopping text, rerun_from text, open_tasks int, failed_tasks int,
  busy_tasks int, resting bool, deadline timestamptz,
  succeeded_at timestamptz, ready_at timestamptz, started_at timestamptz, finished_at timestamptz`);

// Parameters travel as JSON text, for the same reason as outputs below.
const WRITE_RUNS = `insert into runs (${run.names.join(", ")})
  select ${run.names.map((name) => (name === "params" ? "params::json" : `"${camelCase(name)}"`)).join(", ")}
  from json_to_recordset($1) as r(${run.shape})
  on conflict (id) do update set ${takeNew(run.names.slice(run.names.indexOf("version")))},
    -- Left alone once they are fixed: parameters can be large, and keys are rotated outside the lock.
    params = case when runs.state = 'running' then runs.params else excluded.params end,
    sealed_params = case when runs.state = 'scheduled' then excluded.sealed_params else runs.sealed_params end,
    idempotency_key = excluded.idempotency_key`;

const task =
  columns(`run_id bigint, name text, state text, priority int, queue text, attempts int, failures int, key_suffix text,
  unmet_needs int, upstream text, parked_on text, holds json, turn int, offered_at timestamptz, worker text,
  due_at timestamptz, timeout_at timestamptz, stop text, waits bool, waiting_for text, wake_on text, link text, error text,
  ready_at timestamptz, started_at timestamptz, finished_at timestamptz`);

// Handles and outputs travel as JSON text: they may hold escapes, such as a NUL, that Postgres stores but will not parse.
const WRITE_TASKS = `insert into tasks (${task.names.join(", ")}, handle, output, lease_until)
  select ${task.names.map((name) => `"${camelCase(name)}"`).join(", ")}, handle::json, output::json,
    case when worker is not null then $2::timestamptz end
  from json_to_recordset($1) as t(${task.shape}, handle text, output text)
  on conflict (run_id, name) do update set ${takeNew(task.names.slice(2))}, handle = excluded.handle,
    output = case when excluded.state = 'succeeded' then coalesce(excluded.output, tasks.output) end,
    -- Heartbeats renew leases outside the lock, so one that is still held is left as it is.
    lease_until = case when excluded.worker = tasks.worker and excluded.turn = tasks.turn
      then tasks.lease_until else excluded.lease_until end`;

const limit = columns("key text, used int, parked int, cooling json, due_at timestamptz");

const WRITE_LIMITS = `insert into limits (${limit.names.join(", ")})
  select * from json_to_recordset($1) as l(${limit.shape})
  on conflict (key) do update set ${takeNew(limit.names.slice(1))}`;

const attempt = columns(`run_id bigint, task text, generation int, attempt int, kind text, error text,
  started_at timestamptz, finished_at timestamptz`);

const WRITE_FAILED_ATTEMPTS = `insert into failed_attempts (${attempt.names.join(", ")})
  select * from json_to_recordset($1) as a(${attempt.shape}) on conflict do nothing`;

/** Sends what the rules have changed since the last call: one statement a table, however many rows. */
export function writeSnapshot(sql: Sql, snapshot: Snapshot, lease: number): Promise<unknown>[] {
  const { runs, tasks, limits, outputs, failedAttempts } = snapshot.unwritten;
  const sent: Promise<unknown>[] = [];
  if (runs.size > 0) {
    const rows = Array.from(runs, (row) => ({ ...row, params: stringifyJson(row.params) }));
    sent.push(sql.query(WRITE_RUNS, [recordsJson(rows)]));
  }
  if (tasks.size > 0) {
    const rows = Array.from(tasks, (row) => {
      const output = outputs.get(row);
      if (row.handle === null && output === undefined) return row;
      return { ...row, output, handle: row.handle === null ? null : stringifyJson(row.handle) };
    });
    sent.push(sql.query(WRITE_TASKS, [recordsJson(rows), later(snapshot.realNow, lease).toISOString()]));
  }
  if (limits.size > 0) sent.push(sql.query(WRITE_LIMITS, [recordsJson(limits)]));
  if (failedAttempts.length > 0)
    sent.push(sql.query(WRITE_FAILED_ATTEMPTS, [recordsJson(failedAttempts.splice(0))]));
  for (const written of [runs, tasks, limits, outputs]) written.clear();
  return sent;
}
