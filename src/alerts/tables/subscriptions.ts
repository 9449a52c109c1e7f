// Tables: subscriptions, mutes.
import type { AlertKind, Mute, Subscription } from "../../model/subscription.ts";
import type { Sql } from "../../platform/storage/database.ts";
import { ONE_STEP } from "../../platform/storage/rows.ts";
import type { Rename } from "../../model/renames.ts";

const SUBSCRIPTION_COLUMNS = "id, recipient, scope, target, kinds, timezone";

export function subscriptionsOf(sql: Sql, recipients: string[]): Promise<Subscription[]> {
  return sql.query(
    `select ${SUBSCRIPTION_COLUMNS} from subscriptions where recipient = any ($1) order by scope, target`,
    [recipients],
  );
}

export function subscriptionsTo(sql: Sql, kinds: AlertKind[]): Promise<Subscription[]> {
  return sql.query(`select ${SUBSCRIPTION_COLUMNS} from subscriptions where kinds && $1 order by id`, [
    kinds,
  ]);
}

/** `since` is when the digest was added to the subscription. */
export function digestSubscriptions(sql: Sql, except: string): Promise<(Subscription & { since: Date })[]> {
  return sql.query(
    `select *, coalesce(digest_added_at, created_at) as since from subscriptions
     where 'digest' = any (kinds) and recipient <> $1 order by id`,
    [except],
  );
}

export function saveSubscription(
  sql: Sql,
  { recipient, scope, target, kinds }: Omit<Subscription, "id" | "timezone">,
  now: Date,
): Promise<Subscription[]> {
  return sql.query(
    `insert into subscriptions (recipient, scope, target, kinds, created_at) values ($1, $2, $3, $4, $5)
         on conflict (recipient, scope, target) do update set kinds = excluded.kinds, digest_added_at =
           case when 'digest' = any (subscriptions.kinds) then subscriptions.digest_added_at else $5 end
         returning ${SUBSCRIPTION_COLUMNS}`,
    [recipient, scope, target, kinds, now],
  );
}

/** With no kinds left, the subscription is deleted. */
export async function keepKinds(sql: Sql, id: number, kinds: AlertKind[]): Promise<void> {
  if (kinds.length > 0) await sql.query("update subscriptions set kinds = $2 where id = $1", [id, kinds]);
  else await sql.query("delete from subscriptions where id = $1", [id]);
}

export function setTimezone(sql: Sql, recipient: string, timezone: string | null): Promise<unknown> {
  return sql.query("update subscriptions set timezone = $2 where recipient = $1", [recipient, timezone]);
}

export function activeMutes(sql: Sql, now: Date): Promise<Mute[]> {
  return sql.query("select * from mutes where ends_at > $1 order by ends_at, id", [now]);
}

export async function saveMute(sql: Sql, mute: Omit<Mute, "id">, now: Date): Promise<Mute[]> {
  await sql.query("delete from mutes where ends_at <= $1", [now]);
  return sql.query(
    `insert into mutes (recipient, scope, target, ends_at, muted_by) values ($1, $2, $3, $4, $5)
       on conflict (recipient, scope, target) do update set ends_at = excluded.ends_at, muted_by = excluded.muted_by
       returning *`,
    [mute.recipient, mute.scope, mute.target, mute.endsAt, mute.mutedBy],
  );
}

/** The rows stay until the next mute, so that the alerts duty notices even one that ended as soon as it began. */
export function endMutes(sql: Sql, ids: number[], now: Date): Promise<unknown> {
  return sql.query("update mutes set ends_at = $2 where id = any ($1)", [ids, now]);
}

export function pruneMutes(sql: Sql, before: Date): Promise<unknown[]> {
  return sql.search(
    `delete from mutes where ctid = any (array(select ctid from mutes
     where ends_at < $1 ${ONE_STEP})) returning 1`,
    [before],
  );
}

/** Whoever follows or has muted both names ends up with the more of the two. */
export async function renameInSubscriptions(sql: Sql, { from, to }: Rename): Promise<void> {
  await sql.query(
    `with old as (delete from subscriptions where scope = 'pipeline' and target = $1 returning *)
     insert into subscriptions (id, recipient, scope, target, kinds, timezone, created_at, digest_added_at)
     overriding system value select id, recipient, scope, $2, kinds, timezone, created_at, digest_added_at from old
     on conflict (recipient, scope, target) do update
     set kinds = array(select distinct unnest(subscriptions.kinds || excluded.kinds))`,
    [from, to],
  );
  await sql.query(
    `with old as (delete from mutes where scope = 'pipeline' and target = $1 returning *)
     insert into mutes (id, recipient, scope, target, ends_at, muted_by)
     overriding system value select id, recipient, scope, $2, ends_at, muted_by from old
     on conflict (recipient, scope, target) do update set ends_at = greatest(mutes.ends_at, excluded.ends_at)`,
    [from, to],
  );
}
