import type { Logger } from "pino";
import { inSavepoints } from "../../platform/storage/isolate.ts";
import type { Sql, Transaction } from "../../platform/storage/database.ts";
import type { ChangeReader, Change } from "../../model/change.ts";
import { ONE_STEP } from "../../platform/storage/rows.ts";

// Tables: changes.

// One row holds many changes, so that a batch pays for one insert however many tasks it moved.
const CHANGES_IN_ROW = 250;
const ROWS_IN_CLAIM = 100;

/** Gives each reader its own copy of the changes it wants. `wake` names those that want to hear at once. */
export function recordChanges(
  sql: Sql,
  readers: ChangeReader[],
  changes: Change[],
): { written: Promise<unknown> | undefined; wake: string[] } {
  const rows: { reader: string; items: Change[] }[] = [];
  const wake: string[] = [];
  for (const reader of readers) {
    const wanted = changes.filter((change) => reader.wants(change));
    if (wanted.length > 0 && reader.urgent) wake.push(reader.name);
    for (let from = 0; from < wanted.length; from += CHANGES_IN_ROW) {
      rows.push({ reader: reader.name, items: wanted.slice(from, from + CHANGES_IN_ROW) });
    }
  }
  const text =
    "insert into changes (reader, entries) select * from json_to_recordset($1) as c(reader text, items json)";
  return { written: rows.length > 0 ? sql.query(text, [JSON.stringify(rows)]) : undefined, wake };
}

/** Takes a reader's oldest changes. They are gone once the transaction commits, and back if it does not. */
export async function claimChanges(
  tx: Transaction,
  reader: string,
): Promise<{ changes: Change[]; more: boolean }> {
  const rows = await tx.query<{ id: number; items: Change[] }>(
    `delete from changes where reader = $1 and id = any(array(
       select id from changes where reader = $1 order by id limit ${ROWS_IN_CLAIM} for update skip locked))
     returning id, entries as items`,
    [reader],
  );
  rows.sort((a, b) => a.id - b.id);
  return { changes: rows.flatMap((row) => row.items), more: rows.length === ROWS_IN_CLAIM };
}

export function pruneMetricChanges(sql: Sql, before: Date): Promise<unknown[]> {
  return sql.search(
    `delete from changes where ctid = any (array(select ctid from changes
     where reader = 'metrics' and (entries -> 0 ->> 'at')::float8 < date_part('epoch', $1::timestamptz) * 1000 ${ONE_STEP})) returning 1`,
    [before],
  );
}

/** Has `handle` read these claimed changes. Any that it cannot read is kept apart, until `restoreChanges`. */
export async function readApart(
  within: { log: Logger; tx: Transaction },
  reader: string,
  changes: Change[],
  handle: (changes: Change[]) => Promise<unknown>,
): Promise<void> {
  const bad = await inSavepoints(within, `a change for ${reader}`, changes, handle);
  await recordChanges(within.tx, [{ name: `set aside:${reader}`, urgent: false, wants: () => true }], bad)
    .written;
}

/** Gives the changes that were set aside back to their readers. */
export function restoreChanges(sql: Sql): Promise<unknown> {
  return sql.query("update changes set reader = split_part(reader, ':', 2) where reader like 'set aside:%'");
}
