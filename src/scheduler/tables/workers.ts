// Tables: workers.
import { SECOND } from "../../model/clock.ts";
import type { Task } from "../../model/task.ts";
import type { Sql } from "../../platform/storage/database.ts";
import { SESSION_MARK } from "../../platform/storage/postgres.ts";
import { ONE_STEP } from "../../platform/storage/rows.ts";

export const PRESENCE_EVERY = 10 * SECOND;
const IS_LIVE = "seen_at > clock_timestamp() - interval '25 seconds'";

/** Records a live worker, with its queues and the versions of the pipelines in its folder. */
export async function saveWorker(sql: Sql, id: string, queues: string[], versions: string[]): Promise<void> {
  await sql.query(
    `insert into workers (id, queues, versions, seen_at) values ($1, $2, $3, clock_timestamp())
     on conflict (id) do update set queues = $2, versions = $3, seen_at = excluded.seen_at`,
    [id, queues, versions],
  );
}

/** Marks it as still alive. False if its row has gone, as after a restore of the database. */
export async function touchWorker(sql: Sql, id: string): Promise<boolean> {
  const rows = await sql.query("update workers set seen_at = clock_timestamp() where id = $1 returning id", [
    id,
  ]);
  return rows.length > 0;
}

/** It takes no more tasks. Its row stays, since a successor with the same means is likely to follow. */
export async function retireWorker(sql: Sql, id: string): Promise<void> {
  await sql.query(
    "update workers set former_queues = queues, queues = '{}', seen_at = clock_timestamp() where id = $1",
    [id],
  );
}

/**
 * The other workers that have served the task's queue in the last `within` milliseconds and have not declined it.
 * With `versions`, only those that have one of them.
 */
export function otherCandidates(
  sql: Sql,
  { runId, name, turn, queue }: Task,
  worker: string,
  versions: string[] | null,
  within: number,
): Promise<{ live: boolean }[]> {
  return sql.query(
    `select ${IS_LIVE} and $4 = any(queues) as live from workers
     where id <> $5 and $4 = any(queues || former_queues) and ($6::text[] is null or versions && $6)
       and seen_at > clock_timestamp() - $7 * interval '1 ms'
       and id not in (select worker from declines where run_id = $1 and name = $2 and turn = $3)`,
    [runId, name, turn, queue, worker, versions, within],
  );
}

/** Whether a live worker takes from the queue and, if a version is given, has its code. */
export async function isServed(sql: Sql, queue: string, version?: string): Promise<boolean> {
  const text = `select from workers where ${IS_LIVE} and $1 = any(queues) and ($2::text is null or $2 = any(versions)) limit 1`;
  return (await sql.query(text, [queue, version ?? null])).length > 0;
}

export function workersSeenLastMinute(sql: Sql): Promise<{ queues: string[] }[]> {
  return sql.query(
    "select queues from workers where queues <> '{}' and seen_at > now() - interval '1 minute'",
  );
}

/** Includes every queue that a worker serves, even an empty one. `age` is that of the oldest offer, in seconds. */
export function queueDepths(sql: Sql): Promise<{ queue: string; depth: number; age: number }[]> {
  return sql.query(
    `select queue, count(offered_at) as depth, coalesce(date_part('epoch', now() - min(offered_at)), 0) as age from (
       select queue, offered_at from tasks where offered_at is not null
       union all select unnest(queues), null from workers
       union all select 'default', null
     ) offers group by queue`,
  );
}

/** Whether any worker has, or is about to have, anything to do. */
export async function isAnyWorkerBusy(sql: Sql): Promise<boolean> {
  const rows = await sql.query(
    `select from tasks where worker is not null union all
     select from tasks where offered_at is not null and queue in (select unnest(queues) from workers) limit 1`,
  );
  return rows.length > 0;
}

export function pruneWorkers(sql: Sql): Promise<unknown[]> {
  return sql.search(`delete from workers where ctid = any (array(select ctid from workers
     where seen_at < now() - interval '1 day' ${ONE_STEP})) returning 1`);
}

/**
 * Who is at work in a database that is about to be migrated, so this must fit every earlier schema. The sessions of
 * release 0.1 lack the mark. A worker that drains is no longer present, and is known by its leases.
 */
export async function otherUsers(sql: Sql): Promise<string[]> {
  const rows = await sql.search<{ who: string }>(
    `select format('session %s, address %s', pid, coalesce(host(client_addr), 'unknown')) as who from pg_stat_activity
     where datname = current_database() and application_name = 'signalbox'
       and pid not in (select pid from pg_locks where locktype = 'advisory' and classid = 0 and objid = ${SESSION_MARK})
     union select 'worker ' || id from workers where ${IS_LIVE} and queues <> '{}'
     union select 'worker ' || worker from tasks where worker is not null and lease_until > clock_timestamp()`,
  );
  return rows.map(({ who }) => who);
}
