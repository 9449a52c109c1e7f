// Tables: runs.
import type { Sql } from "../../../platform/storage/database.ts";

/** Whether a run of about those days both began and succeeded between the two times. */
export async function succeededBetween(sql: Sql, pipeline: string, from: Date, to: Date): Promise<boolean> {
  const rows = await sql.query(
    `select from runs where pipeline = $1 and date between $2::timestamptz::date - 2 and $3::timestamptz::date + 1
       and state = 'succeeded' and started_at >= $2 and finished_at <= $3 limit 1`,
    [pipeline, from, to],
  );
  return rows.length > 0;
}
