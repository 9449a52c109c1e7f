import { columns, type ColumnsOf, takeNew } from "../columns.ts";
import { type Run, idsOf } from "../../../model/run.ts";
import type { Sql } from "../../../platform/storage/database.ts";

// Tables: runs, generations.

// Columns before `version` are set once, or by the rules at the end of WRITE_RUNS. Add a new column at the end.
const SAVED = `id bigint, pipeline text, partition text, slot_key text, params json, sealed_params text,
  idempotency_key text, created_at timestamptz, version text, slot timestamptz, cadence text, period_start timestamptz,
  period_end timestamptz, date date, zone text, state text, generation int, priority int, origin text, started_by text,
  group_id text, watched bool, stale bool, held bool, partial bool, reason text, skip text, replaced_by bigint, parked_on text,
  awaits text, stopping text, rerun_from text, open_tasks int, failed_tasks int,
  busy_tasks int, resting bool, timeout_at timestamptz, deadline timestamptz,
  succeeded_at timestamptz, ready_at timestamptz, started_at timestamptz, finished_at timestamptz, release bigint`;
const run = columns(SAVED satisfies ColumnsOf<typeof SAVED, Run, "runs">);

export const RUN_COLUMNS = run.names.join(", ");

export const WRITE_RUNS = `insert into runs (${RUN_COLUMNS}) ${run.select}
  on conflict (id) do update set ${takeNew(run.names.slice(run.names.indexOf("version")))},
    -- Left alone once they are fixed: parameters can be large, and keys are rotated outside the lock.
    params = case when runs.state = 'running' then runs.params else excluded.params end,
    sealed_params = case when runs.state = 'scheduled' then excluded.sealed_params else runs.sealed_params end,
    idempotency_key = excluded.idempotency_key`;

export function writeRuns(sql: Sql, runs: Iterable<Run>): Promise<unknown> {
  return sql.query(WRITE_RUNS, run.values([...runs]));
}

export async function drawRunIds(sql: Sql, count: number): Promise<number[]> {
  return idsOf(await sql.query("select nextval('run_ids') as id from generate_series(1, $1)", [count]));
}

export function archiveGenerations(sql: Sql, runIds: number[]): Promise<unknown> {
  return sql.query(
    `insert into generations (run_id, generation, version, state, reason, started_at, finished_at, tasks)
     select id, generation, version, state, reason, started_at, finished_at, coalesce((
       select json_agg(json_build_object('name', name, 'state', tasks.state, 'attempts', attempts, 'output', output,
         'error', error, 'link', link, 'startedAt', tasks.started_at, 'finishedAt', tasks.finished_at))
       from tasks where run_id = runs.id and name not like '%]'), '[]')
     from runs where id = any($1)`,
    [runIds],
  );
}

/** Their children go back to waiting for a run that does not exist. */
export async function deleteRuns(sql: Sql, ids: number[]): Promise<void> {
  await sql.query(
    `with own as (delete from edges where child_id = any($1)),
       unlinked as (update edges set parent_id = null where parent_id = any($1) and child_id <> all($1))
     delete from runs where id = any($1)`,
    [ids],
  );
}
