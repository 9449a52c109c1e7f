// Tables: half_hour_tallies, day_tallies, task_tallies, tally_mark, untallied_runs.
import type { Transaction, Sql } from "../../../platform/storage/database.ts";
import { ONE_STEP } from "../../../platform/storage/rows.ts";
import type { Rename } from "../../../model/renames.ts";

const RUNS_IN_PRUNING_BATCH = 500;

const COUNTS = ["succeeded", "failed", "cancelled", "skipped", "recovered", "ad_hoc", "timed", "seconds"];
const each = (write: (column: string) => string): string => COUNTS.map(write).join(", ");
const SUMS = each((column) => `sum(${column}) as ${column}`);
const ADD = each((column) => `${column} = tally.${column} + excluded.${column}`);
const CELL = "date, partition, pipeline, half_hour";

export const ADD_FINISHED = `
  with new_ids as (select generate_series($1::bigint + 1, $2::bigint) as id),
  finished as materialized (
    select * from run_facts
    where id = any (array(select run_id from untallied_runs union all select id from new_ids))
      and finished_at is not null
  ),
  no_longer_open as (delete from untallied_runs where run_id = any (array(select id from finished where id <= $1))),
  -- An id with no run is kept too: its transaction may not have committed yet.
  still_open as (insert into untallied_runs select id from new_ids except select id from finished),
  half_hours as (
    insert into half_hour_tallies as tally select ${CELL}, ${SUMS}, max(trouble_id) from finished group by ${CELL}
    on conflict (${CELL}) do update set ${ADD}, trouble_id = greatest(tally.trouble_id, excluded.trouble_id)
  ),
  days as (
    insert into day_tallies as tally
    select date, pipeline, ${SUMS}, max(finished_at) filter (where succeeded = 1) from finished group by date, pipeline
    on conflict (pipeline, date) do update
    set ${ADD}, last_success_at = greatest(tally.last_success_at, excluded.last_success_at)
  ),
  tasks as (
    insert into task_tallies as tally
    select ${CELL}, task, sum(attempts.count), sum(succeeded) from finished, lateral (
      select split_part(task, '[', 1) as task, count(*) from failed_attempts
      where run_id = finished.id and kind <> 'cancelled' group by 1
    ) attempts
    group by ${CELL}, task
    on conflict (${CELL}, task) do update
    set failed_attempts = tally.failed_attempts + excluded.failed_attempts,
      flaky_runs = tally.flaky_runs + excluded.flaky_runs
  ),
  for_retention as (
    insert into unpruned_runs (brief, finished_at, run_ids)
    select brief, max(finished_at), array_agg(id) from (
      select id, finished_at, coalesce(cadence = 'intraday', false) and succeeded = 1 as brief,
        row_number() over (order by id) / ${RUNS_IN_PRUNING_BATCH} as batch
      from finished
    ) numbered
    group by brief, batch, date_trunc('hour', finished_at)
  )
  update tally_mark set through_id = $2 where through_id <> $2`;

// A rerun overwrites the state that was tallied, so the run's whole half hour is taken out and counted again.
export const TAKE_OUT = `
  with cells as materialized (select distinct ${CELL} from run_facts where id = any ($1::bigint[])),
  removed as (
    delete from half_hour_tallies where (${CELL}) in (select * from cells) returning *
  ),
  tasks as (delete from task_tallies where (${CELL}) in (select * from cells)),
  days as (
    update day_tallies as tally set ${each((column) => `${column} = tally.${column} - less.${column}`)}
    from (select date, pipeline, ${SUMS} from removed group by date, pipeline) less
    where (tally.date, tally.pipeline) = (less.date, less.pipeline)
  ),
  members as (
    select run.id from cells, lateral (
      select id, date from runs
      where (pipeline, partition) = (cells.pipeline, cells.partition)
        and slot >= half_hour and slot < half_hour + interval '30 minutes'
      offset 0
    ) run
    where run.date = cells.date
    union
    select runs.id from cells join runs using (pipeline, partition, date)
    where slot is null and created_at >= half_hour and created_at < half_hour + interval '30 minutes'
  )
  insert into untallied_runs select id from members where id <= $2 on conflict do nothing`;

/** Runs up to `throughId` are in the tallies, except for those in `untallied_runs`. */
export async function lockMark(tx: Transaction): Promise<{ throughId: number; lastId: number }> {
  const [mark] = await tx.query<{ throughId: number; lastId: number }>(
    "select through_id, (select coalesce(max(id), 0) from runs) as last_id from tally_mark for update",
  );
  return mark!;
}

export function addToTallies(tx: Transaction, throughId: number, upTo: number): Promise<unknown> {
  return tx.query(ADD_FINISHED, [throughId, upTo]);
}

export function takeOutOfTallies(tx: Transaction, runIds: number[], throughId: number): Promise<unknown> {
  return tx.search(TAKE_OUT, [runIds, throughId]);
}

/** Run ids that were drawn and never used. */
export function pruneUntallied(sql: Sql): Promise<unknown[]> {
  return sql.search(`delete from untallied_runs where ctid = any (array(select ctid from untallied_runs
     where noted_at < now() - interval '1 hour' and not exists (select from runs where id = run_id) ${ONE_STEP})) returning 1`);
}

export const RENAME = `
  with old_half_hours as (delete from half_hour_tallies where pipeline = $1 returning *),
  old_days as (delete from day_tallies where pipeline = $1 returning *),
  old_tasks as (delete from task_tallies where pipeline = $1 returning *),
  half_hours as (
    insert into half_hour_tallies as tally
    select date, partition, $2, half_hour, ${COUNTS.join(", ")}, trouble_id from old_half_hours
    on conflict (${CELL}) do update set ${ADD}, trouble_id = greatest(tally.trouble_id, excluded.trouble_id)
  ),
  days as (
    insert into day_tallies as tally select date, $2, ${COUNTS.join(", ")}, last_success_at from old_days
    on conflict (pipeline, date) do update
    set ${ADD}, last_success_at = greatest(tally.last_success_at, excluded.last_success_at)
  )
  insert into task_tallies as tally
  select date, partition, $2, half_hour, task, failed_attempts, flaky_runs from old_tasks
  on conflict (${CELL}, task) do update
  set failed_attempts = tally.failed_attempts + excluded.failed_attempts,
    flaky_runs = tally.flaky_runs + excluded.flaky_runs`;

/** Call it after `lockMark`. */
export function renameInTallies(tx: Transaction, { from, to }: Rename): Promise<unknown> {
  return tx.query(RENAME, [from, to]);
}
