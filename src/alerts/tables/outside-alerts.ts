// Tables: outside_alerts. The last word of each sender about each alert, which the alerts duty turns into incidents.
import type { RoutedNotification } from "../../model/outside-alert.ts";
import type { Rows } from "../../model/rows.ts";
import type { Sql } from "../../platform/storage/database.ts";
import { ONE_STEP } from "../../platform/storage/rows.ts";

export interface HeardAlert extends Omit<Rows["outside_alerts"], "notification" | "unreadFiring"> {
  notification: RoutedNotification;
  /** The newest firing notification that has not been read, even if a resolve has followed it. */
  unreadFiring: RoutedNotification | null;
}

/**
 * Returns what was heard last. If the alert goes on firing and holds the same, it also stores the notification,
 * unless that only repeats one that was heard after `repeatsAfter`.
 */
export async function rewordHeard(
  sql: Sql,
  key: string,
  firing: boolean,
  notification: RoutedNotification,
  now: Date,
  repeatsAfter: Date,
): Promise<(HeardAlert & { reworded: boolean }) | undefined> {
  const [heard] = await sql.query<HeardAlert & { reworded: boolean }>(
    `with reworded as (
       update outside_alerts set notification = $3, heard_at = $4, unread = true, unread_firing = $3
       where key = $1 and firing and $2 and notification -> 'holds' = $3::jsonb -> 'holds'
         and (notification - 'at' <> $3::jsonb - 'at' or heard_at <= $5)
       returning 1)
     select *, exists (select from reworded) as reworded from outside_alerts where key = $1`,
    [key, firing, JSON.stringify(notification), now, repeatsAfter],
  );
  return heard;
}

/** Until the transaction ends. It also covers a key that has no row yet. */
export async function lockHeard(sql: Sql, key: string): Promise<HeardAlert | undefined> {
  await sql.query("select pg_advisory_xact_lock(hashtext('signalbox outside alert'), hashtext($1))", [key]);
  const [heard] = await sql.query<HeardAlert>("select * from outside_alerts where key = $1 for update", [
    key,
  ]);
  return heard;
}

export function saveHeard(
  sql: Sql,
  key: string,
  firing: boolean,
  notification: RoutedNotification,
  now: Date,
): Promise<unknown> {
  return sql.query(
    `insert into outside_alerts (key, firing, notification, heard_at, unread, unread_firing)
     values ($1, $2, $3, $4, true, case when $2 then $3::jsonb end)
     on conflict (key) do update set firing = $2, notification = $3, heard_at = $4, unread = true,
       unread_firing = coalesce(excluded.unread_firing, outside_alerts.unread_firing)`,
    [key, firing, JSON.stringify(notification), now],
  );
}

/** The open incidents of outside alerts, and those about to open. */
export async function countOpenAlerts(sql: Sql): Promise<number> {
  const [row] = await sql.query<{ open: number }>(
    `select (select count(*) from incidents where resolved_at is null and pipeline = '')
       + (select count(*) from outside_alerts where unread and unread_firing is not null and incident_id is null) as open`,
    [],
  );
  return row!.open;
}

/** Locks them. `key` narrows them to one. */
export function unreadAlerts(sql: Sql, limit: number, key?: string): Promise<HeardAlert[]> {
  return sql.query(
    "select * from outside_alerts where unread and ($2::text is null or key = $2) order by heard_at limit $1 for update",
    [limit, key],
  );
}

export function markRead(sql: Sql, key: string, incidentId: number | null): Promise<unknown> {
  return sql.query(
    "update outside_alerts set unread = false, unread_firing = null, incident_id = $2 where key = $1",
    [key, incidentId],
  );
}

export function pruneOutsideAlerts(sql: Sql, before: Date): Promise<unknown[]> {
  return sql.search(
    `delete from outside_alerts where key = any (array(select key from outside_alerts where heard_at < $1 and not unread
       and not exists (select from incidents where id = incident_id and resolved_at is null) ${ONE_STEP})) returning 1`,
    [before],
  );
}
