// Tables: callbacks.
import type { Sql } from "../../platform/storage/database.ts";

export function insertCallback(sql: Sql, key: string, runId: number, task: string): Promise<unknown> {
  const text = "insert into callbacks (key, run_id, task) values ($1, $2, $3) on conflict do nothing";
  return sql.query(text, [key, runId, task]);
}

export function callbackBody(sql: Sql, key: string): Promise<{ sealedBody: string | null }[]> {
  return sql.query("select sealed_body from callbacks where key = $1", [key]);
}

/** False if no callback has that key. */
export async function saveCallbackBody(sql: Sql, key: string, sealed: string, at: Date): Promise<boolean> {
  const text = "update callbacks set sealed_body = $2, received_at = $3 where key = $1 returning key";
  return (await sql.query(text, [key, sealed, at])).length > 0;
}
