// Tables: progress_messages, progress_runs. A progress message follows one generation of each of its runs.
// Every change raises its `changed`; it is up to date once `rendered` has caught up.
import type { Rows } from "../../model/rows.ts";
import { idsOf, type Run } from "../../model/run.ts";
import type { Sql } from "../../platform/storage/database.ts";

export type ProgressMessage = Rows["progress_messages"];

export interface Following {
  /** Runs followed under one key share one message. */
  key: string;
  runIds: number[];
  /** A run that leaves the message, since these take its place. */
  replaces?: number | undefined;
  channel: string;
  threadTs?: string | undefined;
  /** Who asked. They get the message themselves if Signalbox cannot post in the channel. */
  userId?: string;
  title?: string | undefined;
  /** Small print, such as the reason given. */
  note?: string | undefined;
}

export async function addFollowed(
  sql: Sql,
  following: Following & { threadOf?: string | undefined },
  now: Date,
): Promise<void> {
  const { key, channel, userId, title, runIds, note, threadOf } = following;
  await sql.query(
    `with followed as (
       insert into progress_messages (key, channel, user_id, title, created_at, note, thread_of)
       values ($1, $2, $3, $4, $5, $7, $8)
       on conflict (key) do update set changed = progress_messages.changed + 1, ended = false
     )
     insert into progress_runs (key, run_id, generation)
     select $1, id, coalesce((select generation + (stopping is not distinct from 'rerun')::int from runs where runs.id = given.id), 1)
     from unnest($6::bigint[]) with ordinality as given (id, position)
     order by position
     on conflict do nothing`,
    [key, channel, userId ?? null, title ?? null, now, runIds, note || null, threadOf ?? null],
  );
}

export async function unfollow(sql: Sql, key: string, runId: number): Promise<void> {
  await sql.query("delete from progress_runs where key = $1 and run_id = $2", [key, runId]);
}

export interface FollowedRun extends Run {
  /** It has been rerun under another message since. */
  superseded: boolean;
  /** Its rerun was cancelled before it began, so it is as it was before. */
  calledOff: boolean;
}

type Outcome = Pick<Run, "id" | "state" | "reason" | "startedAt" | "finishedAt">;

/** In order, as they are now. */
export function followedRuns(sql: Sql, key: string): Promise<FollowedRun[]> {
  return sql.query(
    `select runs.*, runs.generation > followed.generation and not called_off as superseded, called_off
     from progress_runs followed join runs on runs.id = followed.run_id where followed.key = $1 order by followed.position`,
    [key],
  );
}

/** How the followed generations ended, for the runs that have been rerun since. */
export function followedOutcomes(sql: Sql, key: string): Promise<Outcome[]> {
  return sql.query(
    `select run_id as id, state, reason, started_at, finished_at
     from progress_runs join generations using (run_id, generation) where key = $1`,
    [key],
  );
}

export async function isFollowedIn(
  sql: Sql,
  channel: string,
  runId: number,
  generation: number,
): Promise<boolean> {
  const found = await sql.query(
    "select from progress_runs join progress_messages using (key) where run_id = $1 and generation >= $2 and channel = $3",
    [runId, generation, channel],
  );
  return found.length > 0;
}

export async function latestProgressIn(sql: Sql, threadOf: string): Promise<string | undefined> {
  const [latest] = await sql.query<{ key: string }>(
    "select key from progress_messages where thread_of = $1 order by created_at desc limit 1",
    [threadOf],
  );
  return latest?.key;
}

export async function markChanged(sql: Sql, key: string): Promise<void> {
  await sql.query("update progress_messages set changed = changed + 1 where key = $1", [key]);
}

/** Marks the messages that follow these runs, and those due for a refresh. Those of `urgentIds` take the short rest. */
export async function markChangedByRuns(
  sql: Sql,
  runIds: number[],
  urgentIds: number[],
  now: Date,
): Promise<void> {
  // Locked in key order, since another replica may be marking the same messages.
  await sql.query(
    `with touched as (
       select key, bool_or(run_id = any($2)) as by_run from progress_runs where run_id = any($1) group by key
     ), locked as (
       select key from progress_messages
       where not ended and key in (select key from touched union select key from progress_messages where refresh_at <= $3)
       order by key for no key update
     )
     update progress_messages m set changed = changed + 1, refresh_at = null,
       rest_until = case when by_run then short_rest_until else rest_until end
     from locked left join touched using (key) where m.key = locked.key`,
    [runIds, urgentIds, now],
  );
}

/** One whose runs a large operation is still changing waits for its end. */
export function dueForRendering(sql: Sql, most: number): Promise<ProgressMessage[]> {
  return sql.query(
    `select * from progress_messages where changed <> rendered and rest_until <= now()
       and key is distinct from (select key from large_operation) order by rest_until limit $1`,
    [most],
  );
}

/** The rests are the milliseconds until it may be rendered again. False if another replica rendered a newer state. */
export async function markRendered(
  sql: Sql,
  { key, changed }: ProgressMessage,
  next: { refreshAt: Date | null; ended: boolean; shortRest: number; rest: number },
): Promise<boolean> {
  const marked = await sql.query(
    `update progress_messages set rendered = $2, refresh_at = $3, ended = $6 and changed = $2,
       short_rest_until = now() + $4::float8 * interval '1 ms',
       rest_until = now() + (case when changed = $2 then $5::float8 else $4::float8 end) * interval '1 ms'
     where key = $1 and rendered < $2 returning 1`,
    [key, changed, next.refreshAt, next.shortRest, next.rest, next.ended],
  );
  return marked.length > 0;
}

/** `resting`: a changed message waits for its rest to end. `untold`: the owners have yet to hear of a rerun. */
type Outlook = { resting: boolean; untold: boolean; refreshAt: Date | null };

export async function progressOutlook(sql: Sql): Promise<Outlook> {
  const [outlook] = await sql.query<Outlook>(
    `select exists (select from progress_messages where changed <> rendered) as resting,
       exists (select from reruns where not owners_told) as untold,
       (select min(refresh_at) from progress_messages) as refresh_at`,
  );
  return outlook!;
}

export async function pruneProgress(sql: Sql, before: Date): Promise<void> {
  await sql.query(
    "delete from progress_messages where key in (select key from progress_messages where created_at < $1 limit 5000)",
    [before],
  );
}

/** Tells the messages that follow the runs' present generation that it will not run. */
export function noteCalledOff(sql: Sql, runs: Run[]): Promise<unknown> {
  return sql.query(
    `update progress_runs set called_off = true from runs
     where run_id = any($1) and id = run_id and progress_runs.generation = runs.generation`,
    [idsOf(runs)],
  );
}

/** A message's runs that can still be cancelled, in the generation that it follows. */
export function openFollowedRuns(sql: Sql, key: string): Promise<{ id: number; generation: number }[]> {
  return sql.query(
    `select id, progress_runs.generation from progress_runs, lateral (select * from runs where id = run_id offset 0) runs
     where key = $1 and finished_at is null and stopping is distinct from 'cancelled' and not called_off
       and runs.generation + (stopping is not distinct from 'rerun')::int = progress_runs.generation
     order by position`,
    [key],
  );
}

export function calledOffRuns(sql: Sql, key: string): Promise<{ id: number }[]> {
  return sql.query("select run_id as id from progress_runs where key = $1 and called_off", [key]);
}

/** For a large rerun, whose message was begun before its runs were reset. A null generation calls the run off. */
export function followGenerations(
  sql: Sql,
  key: string,
  runs: { id: number; generation: number | null }[],
): Promise<unknown> {
  return sql.query(
    `update progress_runs set generation = coalesce(given.generation, progress_runs.generation),
       called_off = given.generation is null
     from unnest($2::bigint[], $3::int[]) as given (id, generation),
       lateral (select ctid, key from progress_runs where run_id = given.id offset 0) followed
     where followed.key = $1 and progress_runs.ctid = followed.ctid`,
    [key, idsOf(runs), runs.map((run) => run.generation)],
  );
}
