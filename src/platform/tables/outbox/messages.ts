import type { Sql } from "../../storage/database.ts";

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

export interface Backlog {
  transport: string;
  pending: number;
  oldest: Date;
  /** Why one of them last failed. */
  error: string | null;
}

/** A row for each transport that has something waiting. */
export function outboxBacklog(sql: Sql): Promise<Backlog[]> {
  return sql.query<Backlog>(
    `select transport, count(*) as pending, min(queued_at) as oldest, max(error) as error
     from outbox where due_at is not null group by transport`,
  );
}
