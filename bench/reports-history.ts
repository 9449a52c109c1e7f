// A large installation's past, written straight into the tables: living through it would take days.
import type { Sql } from "../src/platform/storage/database.ts";

const RUN_COLUMNS = `pipeline, partition, version, slot, slot_key, cadence, period_start, period_end, date, zone, state,
  origin, created_at, started_at, finished_at, succeeded_at`;

/** One run in a thousand fails, and the same ones every time. */
function insertRuns(slots: string): string {
  return `insert into runs (${RUN_COLUMNS})
    select pipeline, partition, version, slot, slot::text, cadence, slot, slot + length, (slot at time zone zone)::date,
      zone, case when fails then 'failed' else 'succeeded' end, 'schedule', slot, slot, slot + length,
      case when not fails then slot + length end
    from (${slots}) slots join pipelines on name = pipeline,
      lateral (select hashtext(pipeline || partition || slot) % 1000 = 0 as fails) outcome
    where slot < $2 order by slots.slot`;
}

const SYNCS = insertRuns(`
  select 'mds-sync' as pipeline, key as partition, slot, 'intraday' as cadence, timezone as zone, interval '2s' as length
  from partitions, generate_series($1::timestamptz, $1 + interval '23:55', '5 minutes') as slot`);

const DAILIES = insertRuns(`
  select name as pipeline, '' as partition, $1::timestamptz + (substr(name, 10)::int % 288) * interval '5 minutes' as slot,
    'day' as cadence, 'UTC' as zone, (200 + hashtext(name || $1) % 100) * interval '1 second' as length
  from pipelines where name like 'pipeline-%'`);

export async function seedMarkets(sql: Sql, count: number, zones: string[], since: Date): Promise<void> {
  await sql.search(
    `with added as (
       insert into partitions (set, key, timezone, "values", created_at)
       select 'market', 'acme-city-' || n, ($2::text[])[1 + n % cardinality($2)], '{}', $3 from generate_series(1, $1) n
       returning key, timezone
     )
     insert into markets (key, name, operator, operator_key, timezone, mds_url, dialects, warehouses, deployment_spots,
       shifts, extras, history_from, read_until, created_at)
     select key, key, 'Acme', 'acme', timezone, '', '{}', '[]', '[]', '[]', '{}', $3, $3, $3 from added`,
    [count, zones, since],
  );
}

export async function seedDay(sql: Sql, day: Date, now: Date, withSyncs: boolean): Promise<void> {
  await sql.search(DAILIES, [day, now]);
  if (withSyncs) await sql.search(SYNCS, [day, now]);
}

/** A deadline for every daily run, a failed attempt in one run of a hundred, and an incident for every failure. */
export async function seedTrouble(sql: Sql, now: Date): Promise<void> {
  await sql.search(
    `with failed as materialized (select * from runs where state = 'failed'),
     attempts as (
       insert into failed_attempts select id, 'work', 1, 1, 'error', 'deadlock detected', started_at, finished_at
       from runs where finished_at is not null and (state = 'failed' or id % 100 = 0)
     ),
     due as (
       insert into deadlines (run_id, task, pipeline, partition, date, due_at, state, finished_at)
       select id, '', pipeline, partition, date, slot + interval '1 hour',
         case state when 'failed' then 'missed' else 'met' end, succeeded_at
       from runs where cadence = 'day' and finished_at is not null
     ),
     opened as (
       insert into incidents (id, kind, pipeline, task, signature, error, cause, opened_at, resolved_at)
       overriding system value
       select id, 'failure', pipeline, 'work', '', 'connection refused', 'infrastructure', finished_at,
         case when finished_at < $1::timestamptz - interval '3 hours' then finished_at + interval '20 minutes' end
       from failed
     )
     insert into incident_runs select id, id, 'cause', pipeline, partition, 1, finished_at from failed`,
    [now],
  );
  await sql.search("update markets set synced_at = $1", [now]);
}
