import type { Rows } from "../../model/rows.ts";
import type { Sql } from "../../platform/storage/database.ts";

// Tables: slack_names.

export type StoredName = Rows["slack_names"];

export async function loadSlackIds(sql: Sql): Promise<Map<string, string>> {
  const rows = await sql.query<{ name: string; id: string }>(
    "select name, id from slack_names where id is not null",
  );
  return new Map(rows.map(({ name, id }) => [name, id]));
}

export function namesWithoutId(sql: Sql): Promise<StoredName[]> {
  return sql.query<StoredName>("select * from slack_names where id is null order by name");
}

/** A name that has an id keeps it, and one that was missed stays so until it gets one. */
export function storeNames(sql: Sql, names: StoredName[]): Promise<unknown> {
  return sql.query(
    `insert into slack_names (name, id, missed, file, line)
     select * from json_to_recordset($1) as given(name text, id text, missed boolean, file text, line integer)
     on conflict (name) do update
       set id = excluded.id, missed = slack_names.missed or excluded.missed, file = excluded.file, line = excluded.line
       where slack_names.id is null`,
    [JSON.stringify(names)],
  );
}
