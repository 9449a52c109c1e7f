// Tables: deadlines.
import type { Rename } from "../../../model/renames.ts";
import type { Sql } from "../../../platform/storage/database.ts";

export function renameInDeadlines(sql: Sql, { from, to }: Rename): Promise<unknown> {
  return sql.query(
    `update deadlines set pipeline = case when pipeline = $1 then $2 else pipeline end,
       held_up_by = case when held_up_by = $1 then $2 else held_up_by end
     where $1 in (pipeline, held_up_by)`,
    [from, to],
  );
}
