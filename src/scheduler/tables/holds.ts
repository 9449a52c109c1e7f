// Tables: holds.
import type { Hold } from "../../model/hold.ts";
import type { Sql } from "../../platform/storage/database.ts";

export function loadHolds(sql: Sql): Promise<Hold[]> {
  return sql.query("select * from holds order by incident_id");
}

export async function replaceHolds(sql: Sql, holds: Hold[]): Promise<void> {
  await sql.query("delete from holds");
  await sql.query(
    `insert into holds (incident_id, name, targets)
     select * from json_to_recordset($1) as hold ("incidentId" bigint, name text, targets text[])`,
    [JSON.stringify(holds)],
  );
}
