// Tables: editions. A row is the last digest, weekly report or monthly report that a recipient was sent.
import type { Rows } from "../../model/rows.ts";
import type { Sql } from "../../platform/storage/database.ts";

/** `coveredUntil` is null until one has really been sent. */
export type SentEdition = Rows["editions"];

export function sentEditions(sql: Sql): Promise<SentEdition[]> {
  return sql.query("select * from editions", []);
}

/** False if this edition, or a later one, is recorded already. */
export async function advanceEdition(sql: Sql, sent: SentEdition): Promise<boolean> {
  const moved = await sql.query(
    `insert into editions values ($1, $2, $3, $4)
     on conflict (kind, recipient) do update set period = $3, covered_until = $4 where editions.period < $3
     returning 1`,
    [sent.kind, sent.recipient, sent.period, sent.coveredUntil],
  );
  return moved.length > 0;
}
