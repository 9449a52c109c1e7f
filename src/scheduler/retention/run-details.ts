import { later } from "../../model/clock.ts";
import type { Services } from "../../services.ts";
import type { Sql } from "../../platform/storage/database.ts";

/** Tasks are deleted under the engine's lock, so this is how long retention can keep a transition waiting. */
const TASKS_IN_STEP = 1000;
/** A row of a log can be half a megabyte. */
const LOG_ROWS_IN_STEP = 500;

interface Batch {
  id: number;
  brief: boolean;
  runIds: number[];
  finishedBefore: Date;
}

interface Expired {
  id: number;
  generation: number;
}

/** A run that was rerun meanwhile is left out, and comes round again when it has finished. */
const EXPIRED = `select id, generation from runs
  where id = any ($1::bigint[]) and finished_at < $2 and (state = 'succeeded' or not $3)`;

async function oldestBatch({ db, project }: Services, now: Date): Promise<Batch | undefined> {
  const { runs, intraday } = project.settings.retention;
  const [batch] = await db.query<Batch>(
    `select oldest.*, finished_before
     from (values (false, $1::timestamptz), (true, $2::timestamptz)) as kinds (is_brief, finished_before), lateral (
       select id, brief, run_ids from unpruned_runs where brief = is_brief and finished_at < finished_before
       order by finished_at limit 1
     ) oldest limit 1`,
    [later(now, -runs), later(now, -Math.min(runs, intraday))],
  );
  return batch;
}

/** A run is never split: with only some of its tasks left, a rerun would skip the rest. */
function steps(runs: { id: number; tasks: number }[]): number[][] {
  const all: number[][] = [];
  let tasksInStep = Infinity;
  for (const { id, tasks } of runs) {
    if (tasksInStep + tasks > TASKS_IN_STEP) {
      all.push([]);
      tasksInStep = 0;
    }
    all.at(-1)!.push(id);
    tasksInStep += tasks;
  }
  return all;
}

/** Reports still count earlier generations and failed attempts, so those lose only their text. */
async function forgetText(sql: Sql, runs: Expired[]): Promise<void> {
  const values = [runs.map(({ id }) => id), runs.map(({ generation }) => generation)];
  const expired = "unnest($1::bigint[], $2::integer[]) as expired (id, last_generation)";
  const isExpired = "run_id = any ($1) and run_id = expired.id and generation <= last_generation";
  await sql.search(`update generations set tasks = '[]' from ${expired} where ${isExpired}`, values);
  await sql.search(`update failed_attempts set error = '' from ${expired} where ${isExpired}`, values);
  for (let deleted = LOG_ROWS_IN_STEP; deleted === LOG_ROWS_IN_STEP;) {
    const rows = await sql.search(
      `delete from logs where ctid = any (array(
         select logs.ctid from logs, ${expired} where ${isExpired} limit ${LOG_ROWS_IN_STEP}
       )) returning 1`,
      values,
    );
    deleted = rows.length;
  }
}

/** Removes the tasks and logs of one batch of old runs. Their rows and edges stay. True if there was a batch. */
export async function pruneRunDetails(services: Services, now: Date): Promise<boolean> {
  const { db, engine } = services;
  const batch = await oldestBatch(services, now);
  if (!batch) return false;
  const conditions = [batch.finishedBefore, batch.brief];
  const sizes = await db.search<{ id: number; tasks: number }>(
    `select id, (select count(*) from tasks where run_id = expired.id) as tasks from (${EXPIRED}) expired`,
    [batch.runIds, ...conditions],
  );
  for (const ids of steps(sizes)) {
    // Under the lock, so that a rerun sees all of a run's tasks or none.
    const pruned = await engine.transact(({ tx }) =>
      tx.query<Expired>(
        `with expired as (${EXPIRED}), deleted as (delete from tasks where run_id = any (array(select id from expired)))
         select * from expired`,
        [ids, ...conditions],
      ),
    );
    await forgetText(db, pruned);
  }
  await db.query("delete from unpruned_runs where id = $1", [batch.id]);
  return true;
}
