// Tables: stale_notices. A row says that a stale run has been noticed, and when its owners were told.
import type { Sql, Transaction } from "../../../platform/storage/database.ts";
import { IS_STALE, type StaleRun } from "../../../scheduler/tables/runs/reported.ts";
import { idsOf } from "../../../model/run.ts";

/** Stale runs below a rerun that has not started. They are not reported yet: cancelling it makes them fresh again. */
const BELOW_UNBEGUN = `below(id) as (
  select child.id from runs child join edges on edges.child_id = child.id join runs parent on parent.id = edges.parent_id
  where child.stale and child.state = 'succeeded' and child.stale_pending
    and parent.started_at is null and parent.finished_at is null
  union
  select child.id from below join edges on edges.parent_id = below.id
  join runs child on child.id = edges.child_id where child.stale and child.stale_pending)`;

/**
 * Leaves out the runs that a large rerun has yet to reach. Also forgets those that are no longer stale, since they may
 * go stale again.
 */
export async function claimNewlyStale(tx: Transaction): Promise<StaleRun[]> {
  const [turn] = await tx.query<{ taken: boolean }>(
    "select pg_try_advisory_xact_lock(hashtext('stale-notices')) as taken",
  );
  if (!turn!.taken) return [];
  await tx.query(
    `delete from stale_notices where not exists
       (select from runs where id = run_id and runs.generation = stale_notices.generation and ${IS_STALE})`,
  );
  return tx.query<StaleRun>(
    `with recursive ${BELOW_UNBEGUN}, claimed as (
       insert into stale_notices (run_id, generation) select id, generation from runs
       where ${IS_STALE} and not exists (select from stale_notices where run_id = id)
         and id not in (select id from below)
         and not exists (select from large_steps where run_id = runs.id and action = 'rerun' offset 0) returning run_id)
     select id, generation, pipeline, partition, date from claimed join runs on id = run_id order by date, id`,
  );
}

export async function pipelinesToldSince(sql: Sql, since: Date): Promise<string[]> {
  const rows = await sql.query<{ pipeline: string }>(
    "select distinct pipeline from stale_notices join runs on id = run_id where sent_at > $1",
    [since],
  );
  return rows.map(({ pipeline }) => pipeline);
}

export async function markTold(sql: Sql, runs: StaleRun[], now: Date): Promise<void> {
  await sql.query("update stale_notices set sent_at = $2 where run_id = any($1)", [idsOf(runs), now]);
}
