// Tables: success_notices, pause_summaries.
import type { EndedPause, Successes } from "../../model/notices.ts";
import type { Rows } from "../../model/rows.ts";
import type { Sql } from "../../platform/storage/database.ts";

/** `gathered` are the successes not yet told, by pipeline and partition, with a line break between them. */
type SuccessNotice = Pick<Rows["success_notices"], "recipient" | "sequence"> & { gathered: Successes };

export function gatheredFor(sql: Sql, recipients: string[]): Promise<SuccessNotice[]> {
  return sql.query("select * from success_notices where recipient = any ($1)", [recipients]);
}

export function saveGathered(sql: Sql, byRecipient: Record<string, Successes>, now: Date): Promise<unknown> {
  return sql.query(
    `insert into success_notices (recipient, sequence, quiet_until, gathered) select key, 0, $2, value from jsonb_each($1)
     on conflict (recipient) do update set gathered = excluded.gathered`,
    [JSON.stringify(byRecipient), now],
  );
}

/** Empties and returns the notices whose quiet time is over, and starts their next. */
export function takeGathered(sql: Sql, now: Date, quietUntil: Date): Promise<SuccessNotice[]> {
  return sql.query(
    `update success_notices set gathered = '{}', sequence = due.sequence + 1, quiet_until = $2
     from success_notices due where due.recipient = success_notices.recipient and due.quiet_until <= $1 and due.gathered <> '{}'
     returning due.*`,
    [now, quietUntil],
  );
}

export function unsummarisedPauses(sql: Sql, now: Date): Promise<EndedPause[]> {
  return sql.query(
    "select * from pauses where ends_at <= $1 and not exists (select from pause_summaries where pause_id = id) order by id",
    [now],
  );
}

export function markSummarised(sql: Sql, pauseId: number): Promise<unknown> {
  return sql.query("insert into pause_summaries values ($1)", [pauseId]);
}
