// Tables: declines.
// Which workers have passed on an offered task, and what each of them lacks.
import type { Delivery } from "../../platform/queue/queue.ts";
import type { Sql } from "../../platform/storage/database.ts";
import { ONE_STEP } from "../../platform/storage/rows.ts";

/** Gives the time at which this offer was first declined, by any worker. */
export async function recordDecline(
  sql: Sql,
  { runId, name, turn }: Delivery,
  worker: string,
  lack: string,
  now: Date,
): Promise<Date> {
  const [row] = await sql.query<{ since: Date }>(
    `with recorded as (
       insert into declines (run_id, name, turn, worker, lack, since) values ($1, $2, $3, $4, $5, $6)
       on conflict (run_id, name, turn, worker) do update set lack = $5 where declines.lack <> $5)
     select least(min(since), $6) as since from declines where run_id = $1 and name = $2 and turn = $3`,
    [runId, name, turn, worker, lack, now],
  );
  return row!.since;
}

export async function lacksOf(sql: Sql, { runId, name, turn }: Delivery): Promise<string[]> {
  const rows = await sql.query<{ lack: string }>(
    "select distinct lack from declines where run_id = $1 and name = $2 and turn = $3 order by lack",
    [runId, name, turn],
  );
  return rows.map(({ lack }) => lack);
}

/** After a reload, a worker may have what it lacked. */
export async function forgetDeclines(sql: Sql, worker: string): Promise<void> {
  await sql.query("delete from declines where worker = $1", [worker]);
}

export function pruneDeclines(sql: Sql): Promise<unknown[]> {
  return sql.search(
    `delete from declines where ctid = any (array(select ctid from declines where not exists (select from tasks where offered_at is not null
       and (tasks.run_id, tasks.name, tasks.turn) = (declines.run_id, declines.name, declines.turn)) ${ONE_STEP})) returning 1`,
  );
}
