// Tables: incidents, incident_runs.
import type { Rename } from "../../../model/renames.ts";
import type { Sql } from "../../../platform/storage/database.ts";

export async function renameInIncidents(sql: Sql, { from, to }: Rename): Promise<void> {
  await sql.query("update incidents set pipeline = $2 where pipeline = $1", [from, to]);
  await sql.query("update incident_runs set pipeline = $2 where pipeline = $1", [from, to]);
}
