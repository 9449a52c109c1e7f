// Tables: runs, generations. What the console reads.
import type { Json } from "../../../model/json.ts";
import type { Rows } from "../../../model/rows.ts";
import type { Run, RunState } from "../../../model/run.ts";
import type { TaskState } from "../../../model/task.ts";
import type { Sql } from "../../../platform/storage/database.ts";
import { IS_STALE } from "./reported.ts";

export interface Pulse {
  /** Give it to the next call. */
  horizon: string;
  /** Each of these three differs from the last when something of its kind has changed. */
  general: string;
  incidents: string;
  audit: string;
  pipelines: string[];
  runIds: string[];
}

/**
 * What has been written since the call that gave `horizon`, told by the rows' transaction ids, so that the scheduler
 * pays nothing for being watched. Only runs outside the tallies can change unnoticed by `tally_mark`, whose `xmax`
 * names the last transaction to lock it. Of `watched` runs, changes to their tasks count too.
 */
export async function readPulse(sql: Sql, horizon: string | null, watched: number[]): Promise<Pulse> {
  const [pulse] = await sql.query<Pulse>(
    `with written as (
       select id, pipeline from runs
       where $1::text is not null and age(xmin) <= age($1::text::xid) and id = any (array(
         select run_id from untallied_runs union all
         select generate_series((select through_id + 1 from tally_mark), (select max(id) from runs))))
     )
     select xid(pg_snapshot_xmin(pg_current_snapshot()))::text as horizon,
       concat_ws(' ', (select current_revision from catalog), (select concat(xmin, ' ', xmax) from tally_mark),
         (select concat(count(*), ' ', sum(id)) from runs where ${IS_STALE})) as general,
       (select concat(count(*), ' ', sum(xmin::text::bigint)) from incidents where resolved_at is null) as incidents,
       (select concat(max(id)) from audit) as audit,
       array(select distinct pipeline from written) as pipelines,
       array(select id::text from written where id = any ($2::bigint[])
         union select run_id::text from tasks where run_id = any ($2::bigint[]) and age(xmin) <= age($1::text::xid)) as run_ids`,
    [horizon, watched],
  );
  return pulse!;
}

/** At most `most` of each pipeline, in no order, so that a very busy pipeline costs no more than another. */
export function someRunsOf(
  sql: Sql,
  pipelines: string[],
  dates: string[],
  partition: string | null,
  most: number,
): Promise<Run[]> {
  return sql.search(
    `select found.* from unnest($1::text[]) as wanted (name), lateral (
       select * from (
         select * from runs where $3::text is null and date = any ($2::date[]) and pipeline = wanted.name
         union all
         select * from runs where pipeline = wanted.name and partition = $3 and date = any ($2::date[])
           and slot > ($2::date[])[1] - 2
       ) either limit $4) found`,
    [pipelines, dates, partition, most],
  );
}

/** Those in trouble first. `hour` is the start of the only hour that is wanted. */
export function runsOfDay(
  sql: Sql,
  of: { pipeline: string; date: string; partition: string | null; hour: Date | null },
  most: number,
): Promise<Run[]> {
  return sql.search(
    `select * from runs where date = $2 and pipeline = $1 and ($3::text is null or partition = $3)
       and ($4::timestamptz is null or coalesce(slot, created_at) >= $4 and coalesce(slot, created_at) < $4 + interval '1 hour')
     order by state not in ('failed', 'blocked'), coalesce(slot, created_at), partition, id limit $5`,
    [of.pipeline, of.date, of.partition, of.hour, most],
  );
}

export interface PastTask {
  name: string;
  state: TaskState;
  attempts: number;
  output: Json;
  error: string | null;
  link: string | null;
  startedAt: string | null;
  finishedAt: string | null;
}

export interface PastGeneration extends Omit<Rows["generations"], "state" | "tasks"> {
  state: RunState;
  tasks: PastTask[] | null;
}

/** Oldest first. Only the one that is `opened` has its tasks. */
export function pastGenerations(sql: Sql, runId: number, opened: number): Promise<PastGeneration[]> {
  return sql.query(
    `select run_id, generation, version, state, reason, started_at, finished_at,
       case when generation = $2 then tasks end as tasks
     from generations where run_id = $1 order by generation`,
    [runId, opened],
  );
}
