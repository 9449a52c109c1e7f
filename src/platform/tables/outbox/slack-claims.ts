// Tables: outbox, outbox_holds, progress_allowance. A hold stops sending within a scope until a given time.
import type { Sql } from "../../storage/database.ts";
import { PRIORITIES, PROGRESS_LANE, URGENT_LANE } from "../../../model/message.ts";
import { BATCH, type Claimed, LEASE_SECONDS } from "./sending.ts";

export type Lane = typeof URGENT_LANE | typeof PROGRESS_LANE;

export interface SlackRow extends Claimed {
  /** Which of Slack's rate limits the call counts against. */
  scope: string;
  /** When an earlier try began whose outcome is unknown: the message may be in Slack already. */
  doubtSince: Date | null;
  claimedAt: Date;
  pictureChecks: number;
  parentChannel: string | null;
  parentTs: string | null;
}

/** The scopes of holds that cover more than one rate limit. */
export const EVERYTHING = "everything";
export const PROGRESS = "progress";

/** Slack allows 50 edits a minute. Progress of running work may use 30, in bursts of 10, which leaves room for alerts. */
export const PROGRESS_EDIT_SECONDS = 2;
const PROGRESS_BURST = 10;

/** An alert that has failed this often no longer keeps progress waiting: about a quarter of an hour. */
export const FAILURES_AHEAD = 30;

const FINAL = PRIORITIES.indexOf("final");
const PACED = `o.priority = ${PRIORITIES.indexOf("progress")} and o.ts is not null`;

const SCOPE = `case when o.ts is not null then 'chat.update'
  when o.destination like 'S%' then 'usergroups'
  else 'chat.postMessage:' || o.destination end`;

/** A reply waits for its parent and for the replies before it. Slack is asked about a picture once a second at most. */
const SENDABLE = `
  o.transport = 'slack' and o.due_at <= $1 and (o.lease_until is null or o.lease_until < now())
  and (o.picture_checks < 2 or o.picture_checked_at < now() - interval '1 second')
  and not exists (select from outbox_holds where until > $1 and scope in ('${EVERYTHING}', ${SCOPE}))
  and (o.thread_of is null or o.ts is not null or (
    not exists (select from outbox p where p.key = o.thread_of and p.ts is null and p.due_at is not null)
    and not exists (select from outbox s
      where s.thread_of = o.thread_of and s.due_at is not null and s.id < o.id and s.ts is null and s.priority <= o.priority)))`;

/** Progress waits while an alert is being sent. If it waited for every message, a steady flow would starve it. */
const ALERT_ON_ITS_WAY = `o.transport = 'slack' and o.priority = ${PRIORITIES.indexOf("alert")}
  and o.due_at is not null and o.lease_until >= now() and o.failures < ${FAILURES_AHEAD}`;

const IN_PROGRESS_LANE = `o.priority >= ${FINAL}
  and not exists (select from outbox_holds where until > $1 and scope = '${PROGRESS}')
  and not exists (select from outbox o where o.priority < ${FINAL} and ${SENDABLE})
  and not exists (select from outbox o where ${ALERT_ON_ITS_WAY})
  and (not (${PACED}) or
    (select spent_until from progress_allowance) < now() + interval '${PROGRESS_EDIT_SECONDS * PROGRESS_BURST} seconds')`;

const claimWhere = (inLane: string): string =>
  `with candidates as (
       select o.id, o.destination, o.priority, o.direct, o.queued_at, o.doubt_since, o.thread_of, ${SCOPE} as scope, ${PACED} as paced
       from outbox o where ${inLane} and ${SENDABLE}
       order by o.priority, o.direct, o.queued_at, o.id limit ${BATCH * 4}
       for update of o skip locked
     ), chosen as (
       select * from (select distinct on (destination) * from candidates order by destination, priority, queued_at, id) firsts
       order by priority, direct, queued_at, id limit ${BATCH}
     ), spent as (
       update progress_allowance
       set spent_until = greatest(spent_until, now()) + (select count(*) from chosen where paced) * interval '${PROGRESS_EDIT_SECONDS} seconds'
       where exists (select from chosen where paced)
     )
     update outbox o set claims = o.claims + 1, lease_until = now() + interval '${LEASE_SECONDS} seconds',
       doubt_since = case when o.ts is null then coalesce(o.doubt_since, $1) end
     from chosen left join outbox parent on parent.key = chosen.thread_of
     where o.id = chosen.id
     returning o.id, o.key, o.destination, o.fallback_to, o.thread_of, o.priority, o.payload, o.hash, o.claims, o.failures,
       o.marker, o.channel, o.ts, o.uploads, o.picture_checks, chosen.scope, chosen.doubt_since, $1 as claimed_at,
       parent.channel as parent_channel, parent.ts as parent_ts`;
export const CLAIM_URGENT = claimWhere(`o.priority < ${FINAL}`);
export const CLAIM_PROGRESS = claimWhere(IN_PROGRESS_LANE);

/** Takes the most pressing messages, one for each destination so that each sees them in order. */
export function claim(sql: Sql, lane: Lane, now: Date): Promise<SlackRow[]> {
  return lane === URGENT_LANE ? sql.query(CLAIM_URGENT, [now]) : sql.query(CLAIM_PROGRESS, [now]);
}

export async function holdSending(sql: Sql, scope: string, until: Date, reason: string): Promise<void> {
  await sql.query(
    `insert into outbox_holds (scope, until, reason) values ($1, $2, $3)
     on conflict (scope) do update set until = excluded.until, reason = excluded.reason
     where outbox_holds.until < excluded.until`,
    [scope, until, reason],
  );
}

/** When a retry or the end of a hold is next due, and whether anything waits at all. */
export async function slackOutlook(
  sql: Sql,
  now: Date,
): Promise<{ next: Date | null; progressWaits: boolean }> {
  const [row] = await sql.query<{ next: Date | null; progressWaits: boolean }>(
    `select least(min(due_at) filter (where due_at > $1), (select min(until) from outbox_holds where until > $1)) as next,
       coalesce(bool_or(priority >= $2 and due_at <= $1), false) as progress_waits
     from outbox where transport = 'slack' and due_at is not null`,
    [now, FINAL],
  );
  return row!;
}
