import {
  topicCovers,
  EVERYONE,
  type AlertKind,
  type AlertSubject,
  type Mute,
  type Subscription,
} from "../../model/subscription.ts";
import type { Sql } from "../../platform/storage/database.ts";

export const SUBSCRIPTION_COLUMNS = "id, recipient, scope, target, kinds, timezone";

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

export function activeMutes(sql: Sql, now: Date): Promise<Mute[]> {
  return sql.query("select * from mutes where ends_at > $1 order by ends_at, id", [now]);
}

/** The longest of the mutes that keep this recipient from hearing of the subject. */
export function muteOf(
  mutes: Mute[],
  recipient: string,
  subject: AlertSubject,
  incidentId?: number,
): Mute | undefined {
  return mutes.findLast(
    ({ recipient: muted, scope, target }) =>
      (muted === recipient || muted === EVERYONE) &&
      (scope === "incident" ? target === String(incidentId) : topicCovers({ scope, target }, subject)),
  );
}
