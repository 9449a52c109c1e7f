import type { Rows } from "../../../model/rows.ts";
import { type Run, idsOf } from "../../../model/run.ts";
import type { Sql } from "../../../platform/storage/database.ts";

// Tables: runs, generations, unpruned_runs.

/** Finished runs whose tasks and logs are still stored. `brief` ones are intraday, and keep them for less long. */
export type Unpruned = Omit<Rows["unpruned_runs"], "finishedAt"> & { finishedBefore: Date };
export type Expired = Pick<Run, "id" | "generation">;

/** A run that was rerun meanwhile is left out, and comes round again when it has finished. */
export const EXPIRED = `select id, generation from runs
  where id = any ($1::bigint[]) and finished_at < $2 and (state = 'succeeded' or not $3)`;

export const OF_EXPIRED = `unnest($1::bigint[], $2::integer[]) as expired (id, last_generation)
  where run_id = any ($1) and run_id = expired.id and generation <= last_generation`;

export function oldestUnpruned(sql: Sql, before: Date, briefBefore: Date): Promise<Unpruned[]> {
  return sql.query(
    `select oldest.*, finished_before
     from (values (false, $1::timestamptz), (true, $2::timestamptz)) as kinds (is_brief, finished_before), lateral (
       select id, brief, run_ids from unpruned_runs where brief = is_brief and finished_at < finished_before
       order by finished_at limit 1
     ) oldest limit 1`,
    [before, briefBefore],
  );
}

export function countExpiredTasks(sql: Sql, of: Unpruned): Promise<{ id: number; tasks: number }[]> {
  return sql.search(
    `select id, (select count(*) from tasks where run_id = expired.id) as tasks from (${EXPIRED}) expired`,
    [of.runIds, of.finishedBefore, of.brief],
  );
}

/** Reports still count earlier generations and failed attempts, so those lose only their text. */
export function eraseRunText(sql: Sql, runs: Expired[]): Promise<unknown> {
  return sql.search(
    `with attempts as (update failed_attempts set error = '' from ${OF_EXPIRED})
     update generations set tasks = '[]' from ${OF_EXPIRED}`,
    [idsOf(runs), runs.map((run) => run.generation)],
  );
}

export function deleteUnpruned(sql: Sql, id: number): Promise<unknown> {
  return sql.query("delete from unpruned_runs where id = $1", [id]);
}
