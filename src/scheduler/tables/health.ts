// Tables: health, stalls.
import type { Rows } from "../../model/rows.ts";
import type { Sql } from "../../platform/storage/database.ts";

/** Takes the table locks that work needs, and commits a real write, at most one a second among all processes. */
export function tryWrite(sql: Sql): Promise<unknown> {
  return sql.query(
    `set local lock_timeout = '700ms';
     lock table tasks, runs, limits, timetables, changes, failed_attempts, logs, outbox in row exclusive mode;
     update health set checked_at = clock_timestamp()
     where checked_at not between clock_timestamp() - interval '1 s' and clock_timestamp()`,
  );
}

/** `session` names it well enough to find it. `seconds` is null for another user's session. */
type Holder = { session: string; seconds: number | null };

const HOLDER = `format('session %s%s', pid, ' (' || nullif(application_name, '') || ')') as session,
  date_part('epoch', clock_timestamp() - coalesce(xact_start, state_change)) as seconds`;

/** Who has the advisory lock, alone or shared, the longest first. */
export function holdersOfLock(sql: Sql, lock: number): Promise<Holder[]> {
  return sql.query(
    `select ${HOLDER} from pg_locks join pg_stat_activity using (pid)
     where locktype = 'advisory' and granted and datname = current_database() and classid = 0
       and objid::bigint = $1 order by seconds desc`,
    [lock],
  );
}

/** What keeps writes waiting: a lock on a table, or with a null table, a commit that no standby confirms. */
export function writeBlockers(sql: Sql): Promise<(Holder & { table: string | null })[]> {
  return sql.query(
    `select ${HOLDER}, relation::regclass::text as table from pg_locks join pg_stat_activity using (pid)
     where datname = current_database() and granted and pg_table_is_visible(relation)
       and mode in ('ShareLock', 'ShareRowExclusiveLock', 'ExclusiveLock', 'AccessExclusiveLock')
     union all select ${HOLDER}, null from pg_stat_activity where wait_event = 'SyncRep' limit 1`,
  );
}

/** Makes this process the watcher, unless another has watched in the last 20 s and it does not `insist`. */
export async function claimWatch(sql: Sql, watcher: string, insist: boolean): Promise<boolean> {
  const rows = await sql.query(
    `update health set watcher = $1, watched_at = now()
     where $2 or watcher = $1 or watched_at not between now() - interval '20 s' and now() + interval '20 s' returning 1`,
    [watcher, insist],
  );
  return rows.length > 0;
}

export function toldStalls(sql: Sql): Promise<Rows["stalls"][]> {
  return sql.query("select subject, mark, since from stalls");
}

/** False if it is known already. */
export async function addStall(sql: Sql, { subject, mark, since }: Rows["stalls"]): Promise<boolean> {
  const text =
    "insert into stalls (subject, mark, since) values ($1, $2, $3) on conflict do nothing returning 1";
  return (await sql.query(text, [subject, mark, since])).length > 0;
}

export function removeStalls(sql: Sql, subjects: string[]): Promise<Rows["stalls"][]> {
  return sql.query("delete from stalls where subject = any ($1) returning subject, mark, since", [subjects]);
}
