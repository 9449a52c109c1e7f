import type pg from "pg";
import { DAY, MINUTE } from "../../src/model/clock.ts";
import { MIDNIGHT } from "./clock.ts";
import type { Size } from "./project.ts";

/** A fifth of the past runs are daily ones, and the rest are syncs. */
function spanOf({ pipelines, markets, pastRuns }: Size): { days: number; syncs: number } {
  return { days: Math.ceil(pastRuns / 5 / pipelines), syncs: Math.ceil((pastRuns * 0.8) / markets) };
}

export function pastRunCount(size: Size): number {
  const { days, syncs } = spanOf(size);
  return days * size.pipelines + syncs * size.markets;
}

// Each pipeline's and market's planned run is copied back in time. One daily run in 500 failed.
const RUNS = `
  insert into runs (id, pipeline, partition, version, slot, slot_key, cadence, period_start, period_end, date, zone, state,
    origin, reason, failed_tasks, deadline, succeeded_at, created_at, ready_at, started_at, finished_at)
  select $3 + row_number() over (), pipeline, partition, version, at,
    case when cadence = 'day' then 'D' || day else to_char(at, 'YYYY-MM-DD"T"HH24:MI:SS.MS"Z"') end,
    cadence, at, at + step, day, zone, case when failed then 'failed' else 'succeeded' end,
    'schedule', case when failed then 'connection refused' end, failed::int, deadline - back * step,
    case when not failed then ended end, at - step, at, at, ended
  from generate_series($2::int, 1, -1) back, lateral (
    select *, at::date as day, at + interval '1 second' * (5 + (id + back * 7) % 40) as ended,
      cadence = 'day' and back > 1 and (id + back * 31) % 500 = 0 as failed
    from (select *, slot - back * step as at from planned where cadence = $1 offset 0) moved
  ) run`;

// What retention would have kept: a week of syncs' tasks, and all of the daily runs'.
const DETAILS = `
  insert into tasks (run_id, name, state, attempts, failures, error, ready_at, started_at, finished_at)
  select id, case when cadence = 'day' then 'work' else 'sync' end, state, 1, failed_tasks, reason, slot, slot, finished_at
  from runs where slot < $midnight and (cadence = 'day' or slot > $midnight - interval '7 days');

  insert into failed_attempts (run_id, task, generation, attempt, kind, error, started_at, finished_at)
  select id, 'work', 1, 1, 'error', reason, started_at, finished_at from runs where state = 'failed';

  insert into deadlines (run_id, task, pipeline, partition, date, due_at, state, finished_at)
  select id, '', pipeline, partition, date, deadline, case when state = 'failed' then 'missed' else 'met' end, succeeded_at
  from runs where slot < $midnight and deadline is not null;

  insert into edges (child_id, parent_id, parent_pipeline, parent_partition, parent_key, parent_slot, optional, read_generation)
  select child.id, parent.id, parent.pipeline, '', parent.slot_key, parent.slot, false, 1
  from edges join planned on planned.id = edges.child_id
  join runs child on child.pipeline = planned.pipeline and child.slot < $midnight
  join runs parent on (parent.pipeline, parent.partition, parent.slot_key) = (edges.parent_pipeline, '', child.slot_key)`;

const BACKDATE = `
  update timetables set start = since, eras = jsonb_set(eras::jsonb, '{0,from}', to_jsonb(extract(epoch from since) * 1000))
  from (select case when partition = '' then $1::timestamptz else $2::timestamptz end as since, pipeline, partition from timetables) old
  where (old.pipeline, old.partition) = (timetables.pipeline, timetables.partition)`;

/** Fills the ids from 1 to `pastRunCount`, which the caller has kept free. */
export async function insertHistory(client: pg.Client, size: Size): Promise<void> {
  const { days, syncs } = spanOf(size);
  await client.query(`
    set timezone = 'UTC'; set maintenance_work_mem = '1GB'; set work_mem = '256MB';
    create temporary table planned as select *, period_end - period_start as step from runs where state = 'scheduled';
    analyze planned`);
  // Building an index once is several times quicker than keeping it up row by row.
  const { rows: indexes } = await client.query<{ name: string; definition: string }>(
    "select indexname as name, indexdef as definition from pg_indexes where tablename = 'runs' and indexname <> 'runs_pkey'",
  );
  for (const { name } of indexes) await client.query(`drop index ${name}`);
  await client.query(RUNS, ["day", days, 0]);
  await client.query(RUNS, ["intraday", syncs, days * size.pipelines]);
  for (const { definition } of indexes) await client.query(definition);
  await client.query("analyze runs");
  await client.query(DETAILS.replaceAll("$midnight", `to_timestamp(${MIDNIGHT / 1000})`));
  await client.query(BACKDATE, [new Date(MIDNIGHT - days * DAY), new Date(MIDNIGHT - syncs * 5 * MINUTE)]);
  await client.query("update pipelines set registered_at = $1", [new Date(MIDNIGHT - days * DAY)]);
  await client.query("analyze");
}
