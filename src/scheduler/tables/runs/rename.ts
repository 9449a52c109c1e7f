// Tables: runs.
import type { Rename } from "../../../model/renames.ts";
import type { Sql } from "../../../platform/storage/database.ts";

/** The runs that are only planned under the new name, for a period that the old name has a run for. */
export function plannedTwice(sql: Sql, { from, to }: Rename): Promise<{ id: number }[]> {
  return sql.query(
    `select id from runs where pipeline = $2 and finished_at is null and state = 'scheduled' and exists (
       select from runs old where old.pipeline = $1 and old.partition = runs.partition and old.slot_key = runs.slot_key)`,
    [from, to],
  );
}

/** A statement that ran for long would be taken for a dead connection. */
const RUNS_IN_STEP = 5000;

/**
 * Renames the next runs after the id `after`, and gives their ids. Where both names have a run for one period or one
 * idempotency key, the old name keeps its own.
 */
export function renameSomeRuns(sql: Sql, { from, to }: Rename, after: number): Promise<{ id: number }[]> {
  return sql.search(
    `update runs set pipeline = $2 where id = any (array(
       select id from runs old where pipeline = $1 and id > $3
         and not exists (select from runs twin
           where twin.pipeline = $2 and twin.partition = old.partition and twin.slot_key = old.slot_key offset 0)
         and not exists (select from runs twin
           where twin.pipeline = $2 and twin.idempotency_key = old.idempotency_key offset 0)
       order by id limit ${RUNS_IN_STEP}))
     returning id`,
    [from, to, after],
  );
}

/** What open runs wait for is noted by a key with the pipeline's name in it. */
export async function renameInWaits(sql: Sql, { from, to }: Rename): Promise<void> {
  await sql.query(
    `update runs set parked_on = 'runs:' || $2 || ':' || partition
     where pipeline in ($1, $2) and finished_at is null and parked_on = 'runs:' || $1 || ':' || partition`,
    [from, to],
  );
  await sql.query(
    `update runs set awaits = $2 || substr(awaits, length($1) + 1)
     where finished_at is null and starts_with(awaits, $1 || '/')`,
    [from, to],
  );
}
