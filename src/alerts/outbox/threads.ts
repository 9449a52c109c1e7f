import type { Sql } from "../../platform/storage/database.ts";

export function threadKey(channel: string, ts: string): string {
  return `thread:${channel}:${ts}`;
}

/**
 * The key to give as `threadOf` for a reply in any thread, whoever began it. It names a row that is never sent and
 * only says where the thread is.
 */
export async function keyOfThread(
  sql: Sql,
  channel: string,
  ts: string | undefined,
  now: Date,
): Promise<string | undefined> {
  if (!ts) return undefined;
  const key = threadKey(channel, ts);
  await sql.query(
    `insert into outbox (key, transport, destination, priority, payload, hash, queued_at, channel, ts)
     values ($1, 'thread', $2, 0, '{}', '', $4, $2, $3)
     on conflict (key) do update set queued_at = excluded.queued_at`,
    [key, channel, ts, now],
  );
  return key;
}
