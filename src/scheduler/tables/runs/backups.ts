import type { Fields, ColumnsOf } from "../columns.ts";
import { type Run, idsOf } from "../../../model/run.ts";
import type { Rows } from "../../../model/rows.ts";
import type { Sql } from "../../../platform/storage/database.ts";
import { ONE_STEP } from "../../../platform/storage/rows.ts";

// Tables: runs, run_backups, task_backups.

// A rerun resets all its runs at once, though most then wait their turn. Each is backed up first, so that cancelling it
// before any of its work has begun can put it back as it was.

const RUN_COLUMNS = `version, release, state, reason, skip, replaced_by, stale, partial, origin, started_by, group_id, priority,
  open_tasks, failed_tasks, ready_at, started_at, finished_at, generation`;
const TASK_COLUMNS = `queue, state, attempts, failures, upstream, error, link, ready_at, started_at, finished_at, output,
  sealed_output, progress, checkpoint, sealed_checkpoint, key_suffix, item, sealed_item, passed, warned`;

/** A rerun leaves these columns alone, or they are blank in finished work. Any other column needs a backup. */
type RunNotBackedUp =
  Fields<`id, pipeline, partition, slot, slot_key, cadence, period_start, period_end, date, zone,
  params, sealed_params, idempotency_key, watched, held, parked_on, awaits, stopping, rerun_from, busy_tasks, resting, timeout_at,
  deadline, succeeded_at, created_at`>;
type TaskNotBackedUp =
  Fields<`run_id, name, turn, priority, unmet_needs, parked_on, holds, offered_at, worker,
  lease_until, due_at, timeout_at, stop, handle, sealed_handle, waits, waiting_for, wake_on`>;
type RunBackup = Omit<Run, RunNotBackedUp>;
RUN_COLUMNS satisfies ColumnsOf<typeof RUN_COLUMNS, RunBackup, "run_backups">;
TASK_COLUMNS satisfies ColumnsOf<typeof TASK_COLUMNS, Omit<Rows["tasks"], TaskNotBackedUp>, "task_backups">;

export async function backUpRuns(sql: Sql, runs: Run[], now: Date): Promise<void> {
  const ids = runs.filter((run) => run.finishedAt).map((run) => run.id);
  if (ids.length === 0) return;
  await sql.query("delete from run_backups where run_id = any($1)", [ids]);
  await sql.query(
    `insert into run_backups (run_id, created_at, stale_pending, reads, ${RUN_COLUMNS})
     select id, $2, stale_pending, coalesce((select jsonb_object_agg(parent_id, read_generation) from edges
       where child_id = runs.id and parent_id is not null), '{}'), ${RUN_COLUMNS}
     from runs where id = any($1)`,
    [ids, now],
  );
  await sql.query(
    `insert into task_backups (run_id, name, turn, ${TASK_COLUMNS})
     select run_id, name, turn, ${TASK_COLUMNS} from tasks where run_id = any($1)`,
    [ids],
  );
}

/** Those of the runs that are being rerun, with no task of the rerun begun: they may be running, but only wait for a place. */
export async function notBegun(sql: Sql, runs: Run[]): Promise<Run[]> {
  const open = runs.filter((run) => run.generation > 1 && !run.finishedAt && !run.stopping);
  if (open.length === 0) return [];
  const rows = await sql.query<{ id: number }>(
    `select id from runs join run_backups backup on backup.run_id = id and backup.generation = runs.generation - 1
     where id = any($1) and not exists (
       select from tasks left join task_backups kept using (run_id, name)
       where run_id = runs.id and (tasks.attempts > 0 or tasks.state not in ('pending', 'queued'))
         and (tasks.turn, tasks.state) is distinct from (kept.turn, kept.state))`,
    [idsOf(open)],
  );
  const ids = new Set(idsOf(rows));
  return open.filter((run) => ids.has(run.id));
}

/** The runs below these that belong to the same rerun. */
export function belowInGroup(sql: Sql, ids: number[]): Promise<Run[]> {
  return sql.query(
    `with recursive below(id, group_id) as (
       select id, group_id from runs where id = any($1)
       union
       select child.id, child.group_id from below join edges on edges.parent_id = below.id
       join runs child on child.id = edges.child_id where child.group_id = below.group_id)
     select runs.* from below join runs using (id) where id <> all($1)`,
    [ids],
  );
}

export const RESTORE = `
  with restored as (
    insert into tasks (run_id, name, turn, ${TASK_COLUMNS})
    select run_id, name, turn, ${TASK_COLUMNS} from task_backups where run_id = any($1)
    -- The turn only ever rises, so that an offer of the cancelled rerun is refused.
    on conflict (run_id, name) do update set (${TASK_COLUMNS}) = (${TASK_COLUMNS.replace(/\w+/g, "excluded.$&")})
  ), added as (
    delete from tasks where run_id = any($1)
      and not exists (select from task_backups kept where (kept.run_id, kept.name) = (tasks.run_id, tasks.name))
  ), archived as (
    delete from generations using run_backups backup
    where backup.run_id = any($1) and (generations.run_id, generations.generation) = (backup.run_id, backup.generation)
  ), read as (
    update edges set read_generation = (reads ->> parent_id::text)::int from run_backups
    where run_id = any($1) and child_id = run_id
  ), carried as (
    update edges set read_generation = backup.generation from run_backups backup
    where backup.run_id = any($1) and parent_id = backup.run_id and child_id <> all($1) and read_generation > backup.generation
  )
  update runs set stale_pending = backup.stale_pending or not backup.stale from run_backups backup
  where run_id = any($1) and id = run_id`;

/** Puts back the runs' tasks and edges, and takes out the backups of the runs themselves for the caller to apply. */
export async function restoreBackups(sql: Sql, ids: number[]): Promise<(RunBackup & { id: number })[]> {
  await sql.query(RESTORE, [ids]);
  const text = `delete from run_backups where run_id = any($1) returning run_id as id, ${RUN_COLUMNS}`;
  return sql.query(text, [ids]);
}

export function pruneBackups(sql: Sql, before: Date): Promise<unknown[]> {
  return sql.search(
    `delete from run_backups where ctid = any (array(select ctid from run_backups
     where created_at <= $1 and exists (select from runs where id = run_id and runs.finished_at is not null) ${ONE_STEP})) returning 1`,
    [before],
  );
}
