// Tables: tasks.
import type { Rename } from "../../../model/renames.ts";
import type { Sql } from "../../../platform/storage/database.ts";

/** The keys of `concurrency` and `rate` have the pipeline's name in them. */
export function renameInTasks(sql: Sql, { from, to }: Rename): Promise<unknown> {
  return sql.query(
    `update tasks set
       parked_on = case when split_part(parked_on, ':', 1) in ('task', 'rate')
         then overlay(parked_on placing $2 from 6 for length($1)) else parked_on end,
       holds = replace(replace(holds::text, '"key":"task:' || $1 || ':', '"key":"task:' || $2 || ':'),
         '"key":"rate:' || $1 || ':', '"key":"rate:' || $2 || ':')::json
     where run_id = any (array(select id from runs where pipeline = $1 and finished_at is null))
       and (parked_on is not null or holds::text <> '[]')`,
    [from, to],
  );
}
