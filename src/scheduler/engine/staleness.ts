import { isUnstarted, type Run } from "../../model/run.ts";
import { FRESH } from "../../model/slot.ts";
import type { Sql } from "../../platform/storage/database.ts";
import type { Batch } from "./batch.ts";
import { resetTasks, WHOLE_RUN } from "./generations.ts";

/** A run that has read its parents, and so can be out of date. */
const HAS_READ = "child.state in ('running', 'succeeded', 'failed', 'cancelled')";

/**
 * Marks these runs stale, with everything below them that has already run. Those about to start look again.
 * `pending`: nothing has changed yet, but a parent is to run again.
 */
export async function markStale(batch: Batch, ids: number[], pending = false): Promise<void> {
  if (ids.length === 0) return;
  const { snapshot } = batch;
  const marked = await batch.tx.query<{ id: number }>(
    `with recursive below(id) as (
       select id from runs child where id = any($1) and ${HAS_READ}
       union
       select child.id from below join edges on edges.parent_id = below.id
       join runs child on child.id = edges.child_id where ${HAS_READ} and not child.stale),
     backups as (update run_backups set stale = true, stale_pending = false where run_id = any($1) and not $2)
     update runs set stale = true, stale_pending = $2 and (stale_pending or not stale)
     where id = any(array(select id from below)) returning id`,
    [ids, pending],
  );
  for (const { id } of marked) Object.assign(snapshot.runs.get(id) ?? {}, { stale: true });
  const queued = await batch.queryRuns(
    `select child.* from edges join runs child on child.id = edges.child_id
     where edges.parent_id = any($1) and child.state = 'queued'`,
    [marked.map((row) => row.id)],
  );
  for (const run of queued) snapshot.agenda.reviews.add(run);
}

/** What these runs produced has changed, so whatever read it is stale. Of `freshIds`, only what read them as `fresh`. */
export async function markDependantsStale(
  batch: Batch,
  parentIds: number[],
  { freshIds = [], pending = false }: { freshIds?: number[]; pending?: boolean } = {},
): Promise<void> {
  const children = await batch.tx.query<Pick<Run, "id" | "state" | "generation">>(
    `select distinct id, state, generation from edges join runs on id = child_id
     where parent_id = any($1::bigint[] || $2::bigint[]) and (parent_key = '${FRESH}' or parent_id = any($1))`,
    [parentIds, freshIds],
  );
  // A rerun that has not started yet may have kept tasks, and those read the old data.
  const keeping = children.filter((child) => isUnstarted(child.state) && child.generation > 1);
  await resetTasks(batch, await batch.loadRuns(keeping.map((child) => child.id)), () => WHOLE_RUN);
  await markStale(
    batch,
    children.map((child) => child.id),
    pending,
  );
}

const UNMARK = `
  update runs child set stale = false
  where id = any($1::bigint[] || array(select child_id from edges where parent_id = any($1))) and stale and stale_pending
    and ${HAS_READ} and not exists (
      select from edges join runs parent on parent.id = edges.parent_id
      where edges.child_id = child.id and (parent.stale or parent.finished_at is null
        or read_generation is distinct from case when parent.state = 'succeeded' then parent.generation end))
  returning id`;

/** The reruns of these runs were called off. They, and those below, are fresh again if their parents are as they read them. */
export async function unmarkStale({ snapshot, tx }: Batch, ids: number[]): Promise<void> {
  for (let fresh = ids; fresh.length > 0;) {
    fresh = (await tx.query<{ id: number }>(UNMARK, [fresh])).map(({ id }) => id);
    for (const id of fresh) Object.assign(snapshot.runs.get(id) ?? {}, { stale: false });
  }
}

/**
 * Whether a join would read some run both as it was (through a stale parent) and as it is now (through another).
 * It goes up through stale runs to those that have changed since they were read, then down again along fresh reads.
 */
export async function wouldMix(sql: Sql, childId: number): Promise<boolean> {
  const rows = await sql.query(
    `with recursive stale(id) as (
       select $1::bigint
       union
       select parent.id from stale join edges on edges.child_id = stale.id
       join runs parent on parent.id = edges.parent_id where parent.stale),
     fresh(id) as (
       select parent.id from stale join edges on edges.child_id = stale.id
       join runs parent on parent.id = edges.parent_id
       where stale.id <> $1 and edges.read_generation < parent.generation
       union
       select edges.child_id from fresh join runs parent on parent.id = fresh.id
       join edges on edges.parent_id = fresh.id
       where edges.child_id = $1 or edges.read_generation = parent.generation)
     select from fresh where id = $1 limit 1`,
    [childId],
  );
  return rows.length > 0;
}
