// Tables: failed_attempts. What the console reads.
import type { Rows } from "../../../model/rows.ts";
import type { Sql } from "../../../platform/storage/database.ts";

/** Without those of items. */
export function failedAttemptsOf(
  sql: Sql,
  runId: number,
  generation: number,
): Promise<Rows["failed_attempts"][]> {
  return sql.query(
    `select * from failed_attempts where run_id = $1 and generation = $2 and task not like '%]'
     order by task, attempt limit 2000`,
    [runId, generation],
  );
}
