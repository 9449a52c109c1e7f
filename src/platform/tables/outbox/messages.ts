// Tables: outbox, outbox_holds. A row is one message, sent or not. It is pending while it has a `due_at`.
import type { Mode } from "../../../model/message.ts";
import type { Sql } from "../../storage/database.ts";
import type { Rows } from "../../../model/rows.ts";

const BATCH = 5000;

export interface NewMessage {
  key: string;
  destination: string;
  fallback_to?: string | undefined;
  thread_of?: string | undefined;
  priority: number;
  payload: string;
  hash: string;
  mode: Mode | undefined;
}

/** Returns the priorities of the rows that were added or changed. */
export async function storeMessages(
  sql: Sql,
  transport: string,
  rows: NewMessage[],
  now: Date,
): Promise<number[]> {
  const changed = await sql.query<{ priority: number }>(
    `with given as (
       select * from rows from (json_to_recordset($1) as (key text, destination text, fallback_to text,
         thread_of text, priority smallint, payload text, hash text, mode text)) with ordinality
     )
     insert into outbox (key, transport, destination, fallback_to, thread_of, priority, payload, hash, queued_at, due_at)
     select key, $2, destination, fallback_to, thread_of, priority, payload::json, hash, $3, $3 from given
     where mode is distinct from 'edit' or exists (select from outbox where outbox.key = given.key)
     order by ordinality
     on conflict (key) do update set
       payload = excluded.payload,
       hash = excluded.hash,
       picture_checks = 0,
       priority = case when outbox.due_at is null then excluded.priority else least(outbox.priority, excluded.priority) end,
       queued_at = case when outbox.due_at is null then excluded.queued_at else outbox.queued_at end,
       due_at = coalesce(outbox.due_at, excluded.due_at)
     where outbox.hash <> excluded.hash and excluded.key <> all($4)
     returning priority`,
    [JSON.stringify(rows), transport, now, rows.filter((row) => row.mode === "once").map((row) => row.key)],
  );
  return changed.map((row) => row.priority);
}

/** The key of the message that Signalbox posted there, if it did. */
export async function keyOfPost(sql: Sql, channel: string, ts: string): Promise<string | undefined> {
  const [row] = await sql.query<{ key: string }>(
    "select key from outbox where ts = $2 and channel = $1 and transport = 'slack'",
    [channel, ts],
  );
  return row?.key;
}

type Post = Pick<Rows["outbox"], "channel" | "ts" | "threadOf" | "dueAt" | "doubtSince" | "error" | "claims">;

export async function loadPost(sql: Sql, key: string): Promise<Post | undefined> {
  const [post] = await sql.query<Post>(
    "select channel, ts, thread_of, due_at, doubt_since, error, claims from outbox where key = $1",
    [key],
  );
  return post;
}

/** False if it is settled already, or a sender has it in hand. */
export async function withdrawPost(sql: Sql, key: string): Promise<boolean> {
  const rows = await sql.query(
    `update outbox set due_at = null, error = 'withdrawn'
     where key = $1 and due_at is not null and (lease_until is null or lease_until < now()) returning 1`,
    [key],
  );
  return rows.length > 0;
}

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

/** Gives up on old pending messages, and deletes a batch of old settled ones. True if more may be left. */
export async function pruneOutbox(sql: Sql, unsentBefore: Date, sentBefore: Date): Promise<boolean> {
  const [pruned] = await sql.query<{ more: boolean }>(
    `with expired as (
       update outbox set due_at = null, error = 'expired' where due_at is not null and queued_at < $1
     ), old as (
       delete from outbox where id in (select id from outbox where due_at is null and queued_at < $2 limit ${BATCH}) returning 1
     ), holds as (
       delete from outbox_holds where until < $1
     )
     select count(*) = ${BATCH} as more from old`,
    [unsentBefore, sentBefore],
  );
  return pruned!.more;
}
