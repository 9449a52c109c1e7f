// Tables: runs. The lookups behind what people ask about runs. A null partition means all of them.
import type { Sql } from "../../../platform/storage/database.ts";
import { MOST_THREATS, type Pause, type PauseSubject } from "../../../model/pause.ts";
import { isFinalRun, type Run, type RunState } from "../../../model/run.ts";
import { LIMITS } from "../../../model/limits.ts";

// How many of a pipeline's newest ad hoc runs count as recent.
const RECENT_AD_HOC = 200;

export interface RunFilter {
  pipeline?: string | undefined;
  state?: RunState | undefined;
  date?: string | undefined;
  partition?: string | undefined;
  limit?: number | undefined;
  cursor?: string | undefined;
}

export function filterRuns(sql: Sql, filter: RunFilter & { limit: number }): Promise<Run[]> {
  const { pipeline, state, date, partition, cursor, limit } = filter;
  const equal = Object.entries({ pipeline, state, date, partition }).filter(
    ([, value]) => value !== undefined,
  );
  return sql.filter<Run>("select * from runs", (found) => {
    found = found.where(Object.fromEntries(equal));
    if (cursor !== undefined) found = found.where("id", "<", cursor);
    // Says the same as the state, but lets Postgres use the index of open runs.
    if (state && !isFinalRun(state)) found = found.whereNull("finished_at");
    if (state === undefined && date === undefined) found = found.whereNot("state", "scheduled");
    return found.orderBy("id", "desc").limit(limit);
  });
}

/**
 * Each key's latest run, its runs of the two days before that are in one of `states`, and the newest ad hoc and
 * scheduled runs. Latest is by slot and not by id, since a backfill gives old dates new ids.
 */
export function recentRuns(
  sql: Sql,
  pipeline: string,
  keys: string[],
  now: Date,
  states: string[],
): Promise<Run[]> {
  return sql.search<Run>(
    `with latest as (
       select latest.* from unnest($2::text[]) as key, lateral (
         select * from runs where pipeline = $1 and partition = key and slot is not null and state <> 'scheduled'
           and (slot <= $3 or started_at is not null or finished_at is null)
         order by slot desc limit 1) latest)
     select * from latest
     union all
     select unwell.* from latest, lateral (
       select * from runs where pipeline = $1 and partition = latest.partition and state = any($4)
         and slot >= latest.slot - interval '2 days' and slot < latest.slot offset 0) unwell
     union all
     (select * from runs where pipeline = $1 and partition = any($2) and (slot is null or state = 'scheduled')
        and id >= coalesce((select id from runs where pipeline = $1 order by id desc offset $5 limit 1), 0)
      order by id desc limit ${RECENT_AD_HOC} + cardinality($2))`,
    [pipeline, keys, now, states, LIMITS.runsInRerun],
  );
}

/** Oldest first. Gives one more than a rerun may take, so that the caller can tell that there are too many. */
export function runsOnDates(
  sql: Sql,
  pipeline: string,
  partition: string | null,
  first: string,
  last: string,
): Promise<Run[]> {
  return sql.search<Run>(
    `select * from runs where pipeline = $1 and ($2::text is null or partition = $2) and date between $3 and $4
     order by coalesce(slot, created_at), partition, id limit $5`,
    [pipeline, partition, first, last, LIMITS.runsInRerun + 1],
  );
}

/** Newest first. Two index walks, since an old slot may have a new id and an ad hoc run has no slot. */
export function newestRuns(sql: Sql, pipeline: string, key: string | null, limit: number): Promise<Run[]> {
  return sql.search<Run>(
    `select * from runs where id in (
       (select id from runs where pipeline = $1 and ($2::text is null or partition = $2) and state <> 'scheduled'
        order by id desc limit $3)
       union
       (select id from runs where pipeline = $1 and partition = $2 and slot is not null and state <> 'scheduled'
        order by slot desc limit $3)
     ) order by coalesce(slot, created_at) desc, id desc limit $3`,
    [pipeline, key, limit],
  );
}

export function nextScheduledRun(sql: Sql, pipeline: string, partition: string | null): Promise<Run[]> {
  return sql.search<Run>(
    `select * from runs where pipeline = $1 and ($2::text is null or partition = $2)
       and finished_at is null and state = 'scheduled' order by slot limit 1`,
    [pipeline, partition],
  );
}

/** Each pipeline's newest run that is no longer just scheduled. */
export function latestRunOfEach(sql: Sql, pipelines: string[]): Promise<Run[]> {
  return sql.query<Run>(
    `select latest.* from unnest($1::text[]) as wanted (name), lateral (
       select * from (
         (select * from runs where pipeline = wanted.name and state <> 'scheduled' order by id desc limit 20)
         union all
         (select * from runs where pipeline = wanted.name and partition = '' and slot is not null
            and state <> 'scheduled' order by slot desc limit 1)
       ) recent order by coalesce(slot, created_at) desc limit 1) latest`,
    [pipelines],
  );
}

/** Open runs that the pause holds, or that depend on those, with a deadline between its start and `dueBy`. */
export function runsDueUnder(
  sql: Sql,
  pause: Pause,
  pipelines: string[],
  dueBy: Date | null,
): Promise<Run[]> {
  const { kind, target, startsAt, endsAt } = pause;
  return sql.search<Run>(
    `with recursive held(id) as (
       select id from runs where finished_at is null and pipeline = any($1) and ($2::text is null or partition = $2)
         and ($4::timestamptz is null or slot is null or slot < $4)
       union
       select child_id from held, lateral (select child_id from edges where parent_id = held.id offset 0) edges)
     select runs.* from held, lateral (select * from runs where id = held.id offset 0) runs
     where finished_at is null and succeeded_at is null and deadline > $3
       and ($5::timestamptz is null or deadline < $5)
     order by deadline limit ${MOST_THREATS}`,
    [pipelines, kind === "partition" ? target : null, startsAt, endsAt, dueBy],
  );
}

export async function countUnstartedSlots(
  sql: Sql,
  of: PauseSubject[],
  from: Date,
  to: Date,
): Promise<number> {
  const [slots] = await sql.query<{ count: number }>(
    `select count(*) from json_to_recordset($1) as key(pipeline text, partition text)
     join runs using (pipeline, partition) where slot >= $2 and slot <= $3 and started_at is null`,
    [JSON.stringify(of), from, to],
  );
  return slots!.count;
}

export function openRunParams(sql: Sql, pipeline: string): Promise<Pick<Run, "params">[]> {
  return sql.query("select params from runs where pipeline = $1 and finished_at is null", [pipeline]);
}

/** Those of the runs that failed or were cancelled, each with the error of its first failed task or else its reason. */
export function unsuccessfulRuns(
  sql: Sql,
  ids: number[],
  pipeline: string,
): Promise<(Run & { error: string })[]> {
  return sql.query(
    `select runs.*, coalesce(
       (select error from tasks where run_id = runs.id and state = 'failed' and not warned and name not like '%]'
        order by finished_at limit 1), reason, state) as error
     from runs where id = any($1) and pipeline = $2 and state in ('failed', 'cancelled') order by id`,
    [ids, pipeline],
  );
}
