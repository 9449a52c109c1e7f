// Tables: workers.
import { SECOND } from "../../model/clock.ts";
import type { Sql } from "../../platform/storage/database.ts";

export const PRESENCE_EVERY = 10 * SECOND;
const IS_LIVE = "seen_at > clock_timestamp() - interval '25 seconds'";

/** Records a live worker, with its queues and the versions of the pipelines whose code it has. */
export async function saveWorker(sql: Sql, id: string, queues: string[], versions: string[]): Promise<void> {
  await sql.query(
    `insert into workers (id, queues, versions, seen_at) values ($1, $2, $3, clock_timestamp())
     on conflict (id) do update set queues = $2, versions = $3, seen_at = excluded.seen_at`,
    [id, queues, versions],
  );
}

/** Marks it as still alive. False if its row has gone, as after a restore of the database. */
export async function touchWorker(sql: Sql, id: string): Promise<boolean> {
  return (
    (await sql.query("update workers set seen_at = clock_timestamp() where id = $1 returning id", [id]))
      .length > 0
  );
}

export async function deleteWorker(sql: Sql, id: string): Promise<void> {
  await sql.query("delete from workers where id = $1", [id]);
}

/** Whether a live worker takes from the queue and, if a version is given, has its code. */
export async function isServed(sql: Sql, queue: string, version?: string): Promise<boolean> {
  const text = `select from workers where ${IS_LIVE} and $1 = any(queues) and ($2::text is null or $2 = any(versions)) limit 1`;
  return (await sql.query(text, [queue, version ?? null])).length > 0;
}
