// Tables: outbox. Each claim of a row raises its `claims`, so a sender that lost its lease can record nothing.
import { later, SECOND } from "../../../model/clock.ts";
import type { Sql } from "../../storage/database.ts";
import { PRIORITIES, type SlackPayload } from "../../../model/message.ts";
import type { Rows } from "../../../model/rows.ts";

type Place = "destination" | "fallbackTo" | "threadOf" | "channel" | "ts";

/** A row as it was when a sender claimed it. A newer state may be stored meanwhile. */
export interface Claimed<Payload = SlackPayload> extends Pick<
  Rows["outbox"],
  Place | "id" | "key" | "priority" | "hash" | "claims" | "failures" | "marker"
> {
  payload: Payload;
  /** Slack's file id for each picture, by the picture's hash. */
  uploads: Record<string, string>;
}

export interface Sent {
  /** The hash of the payload that Slack now shows. */
  hash: string;
  channel?: string | undefined;
  ts?: string | undefined;
  /** The text is posted, and a picture is still to come. */
  awaitsPicture?: boolean;
  /** Why a picture was left out. */
  pictureRefused?: string | undefined;
}

type Claim = Pick<Claimed, "id" | "claims" | "hash" | "uploads">;

/** A sender renews its leases while it works, so this is how long a dead one holds a message up. */
export const LEASE_SECONDS = 15;
export const BATCH = 8;

/** Takes a batch of the messages that are due by email, webhook or the like. */
export function claimFor<Payload>(sql: Sql, transport: string, now: Date): Promise<Claimed<Payload>[]> {
  return sql.query(
    `update outbox set claims = claims + 1, lease_until = now() + interval '${LEASE_SECONDS} seconds'
     where id in (
       select id from outbox where transport = $1 and due_at <= $2 and (lease_until is null or lease_until < now())
       order by due_at, id limit ${BATCH} for update skip locked)
     returning *`,
    [transport, now],
  );
}

export async function nextDueFor(sql: Sql, transport: string): Promise<Date | undefined> {
  const [next] = await sql.query<{ at: Date | null }>(
    "select min(due_at) as at from outbox where transport = $1 and due_at is not null and lease_until is null",
    [transport],
  );
  return next?.at ?? undefined;
}

export async function whileLeased<Result>(
  sql: Sql,
  row: Claim,
  work: () => Promise<Result>,
): Promise<Result> {
  const renew = (): void =>
    void sql
      .query(
        `update outbox set lease_until = now() + interval '${LEASE_SECONDS} seconds'
         where id = $1 and claims = $2 and lease_until is not null`,
        [row.id, row.claims],
      )
      .catch(() => {});
  const timer = setInterval(renew, (LEASE_SECONDS * SECOND) / 3);
  try {
    return await work();
  } finally {
    clearInterval(timer);
  }
}

/** The row stays pending if its state moved on during the call. */
export async function markSent(sql: Sql, row: Claim, sent: Sent, now: Date): Promise<void> {
  await sql.query(
    `update outbox set
       due_at = case when hash = $3 then null else $4::timestamptz end,
       queued_at = $4, sent_at = $4, channel = $5, ts = $6, uploads = $7,
       lease_until = null, doubt_since = null, failures = 0, error = null
     where id = $1 and claims = $2`,
    [row.id, row.claims, sent.hash, now, sent.channel ?? null, sent.ts ?? null, JSON.stringify(row.uploads)],
  );
}

/** Keeps the row pending until its picture is ready, at a priority that delays no alert. */
export async function awaitPicture(sql: Sql, row: Claim, sent: Sent, now: Date): Promise<void> {
  const priority = PRIORITIES.indexOf("final");
  await sql.query(
    `update outbox set
       picture_checks = case when hash = $3 then picture_checks + 1 else 0 end,
       priority = case when hash = $3 then $8 else priority end,
       picture_checked_at = now(), lease_until = null,
       due_at = $4, sent_at = $4, channel = $5, ts = $6, uploads = $7, doubt_since = null, failures = 0, error = null
     where id = $1 and claims = $2`,
    [row.id, row.claims, sent.hash, now, sent.channel, sent.ts, JSON.stringify(row.uploads), priority],
  );
}

export async function postpone(
  sql: Sql,
  row: Claim,
  retry: { until: Date; error: string; failed: boolean; doubtSince?: Date | null },
): Promise<void> {
  const { until, error, failed, doubtSince } = retry;
  await sql.query(
    `update outbox set due_at = $3, error = $4, failures = failures + $5, doubt_since = $6, uploads = $7, lease_until = null
     where id = $1 and claims = $2`,
    [row.id, row.claims, until, error, Number(failed), doubtSince ?? null, JSON.stringify(row.uploads)],
  );
}

/** A newer state of the message will be tried afresh. */
export async function giveUp(sql: Sql, row: Claim, error: string): Promise<void> {
  await sql.query(
    `update outbox set due_at = case when hash = $3 then null else due_at end, error = $4, failures = 0,
       lease_until = null, doubt_since = null
     where id = $1 and claims = $2`,
    [row.id, row.claims, row.hash, error],
  );
}

/** Forgets where the message was, so that it is posted anew. */
export async function repost(sql: Sql, row: Claim, to: string, threadOf: string | null): Promise<void> {
  await sql.query(
    `update outbox set destination = $3, thread_of = $4, channel = null, ts = null, marker = gen_random_uuid(),
       picture_checks = 0, lease_until = null, doubt_since = null
     where id = $1 and claims = $2`,
    [row.id, row.claims, to, threadOf],
  );
}

export function retryTime(now: Date, failures: number, longest: number): Date {
  return later(now, Math.min(longest, SECOND * 2 ** failures));
}
