// Tables: deadlines. What the console reads.
import type { Sql } from "../../../platform/storage/database.ts";

export function missesByDay(
  sql: Sql,
  pipelines: string[],
  dates: string[],
  partition: string | null,
): Promise<{ pipeline: string; date: string; misses: number }[]> {
  return sql.search(
    `select pipeline, date, count(distinct run_id) as misses from deadlines
     where state = 'missed' and pipeline = any ($1::text[]) and date = any ($2::date[])
       and ($3::text is null or partition = $3) group by 1, 2`,
    [pipelines, dates, partition],
  );
}

/** Those of the runs that missed a deadline, their own or a task's. */
export function lateAmong(sql: Sql, runIds: number[]): Promise<{ runId: number }[]> {
  return sql.query("select distinct run_id from deadlines where run_id = any($1) and state = 'missed'", [
    runIds,
  ]);
}
