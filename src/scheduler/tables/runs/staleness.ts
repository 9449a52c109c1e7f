import type { Sql } from "../../../platform/storage/database.ts";
import { idsOf, type Run } from "../../../model/run.ts";
import { FRESH } from "../../../model/slot.ts";
import { PARENT_STATE } from "../edges.ts";

// Tables: runs.

/** A run that has read its parents, and so can be out of date. */
const HAS_READ =
  "(child.state in ('running', 'succeeded', 'failed', 'cancelled') or child.skip = 'nothing-to-do')";

/** Marks these runs and those below them, if they have read their parents. */
export function setStale(sql: Sql, ids: number[], pending: boolean): Promise<{ id: number }[]> {
  return sql.query(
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
}

export function queuedChildren(sql: Sql, parentIds: number[]): Promise<Run[]> {
  return sql.query(
    `select child.* from edges, lateral (select * from runs where id = edges.child_id offset 0) child
     where edges.parent_id = any($1) and child.state = 'queued'`,
    [parentIds],
  );
}

/** The children of `parentIds`, and those of `freshIds` that depend on them as `fresh`, leaving out the edges in `kept`. */
export function childrenOf(
  sql: Sql,
  parentIds: number[],
  freshIds: number[],
  kept: { parentId: number; childId: number }[],
): Promise<Pick<Run, "id" | "state" | "generation">[]> {
  return sql.query(
    `select distinct id, state, generation from edges join runs on id = child_id
     where parent_id = any($1::bigint[] || $2::bigint[]) and (parent_key = '${FRESH}' or parent_id = any($1))
       and (parent_id, child_id) not in (select * from unnest($3::bigint[], $4::bigint[]))`,
    [parentIds, freshIds, kept.map((edge) => edge.parentId), kept.map((edge) => edge.childId)],
  );
}

/** Of these runs and their children, clears those that were stale only in view of a rerun that has not happened. */
export function clearStale(sql: Sql, ids: number[]): Promise<{ id: number }[]> {
  return sql.query(
    `update runs child set stale = false
     where id = any($1::bigint[] || array(select child_id from edges where parent_id = any($1))) and stale and stale_pending
       and ${HAS_READ} and not exists (
         select from edges join runs parent on parent.id = edges.parent_id
         where edges.child_id = child.id and (parent.stale or (parent.finished_at is null and ${PARENT_STATE} <> 'succeeded')
           or read_generation is distinct from case when ${PARENT_STATE} = 'succeeded' then parent.generation end))
     returning id`,
    [ids],
  );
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
       select edges.child_id from fresh, lateral (select generation from runs where id = fresh.id offset 0) parent,
         lateral (select * from edges where parent_id = fresh.id offset 0) edges
       where edges.child_id = $1 or edges.read_generation = parent.generation)
     select from fresh where id = $1 limit 1`,
    [childId],
  );
  return rows.length > 0;
}

/** Those that are stale or, for a stale run, have run again since it read them. */
export function outdatedParents(sql: Sql, run: Run): Promise<Run[]> {
  return sql.query(
    `select parent.* from edges join runs parent on parent.id = edges.parent_id
     where child_id = $1 and (parent.stale or ($2 and read_generation is distinct from parent.generation)) limit 100`,
    [run.id, run.stale],
  );
}

/** For a query that begins `with recursive`: the runs in $1, and the stale runs that they read, however far up. */
const STALE_ABOVE = `above(id) as (
  select unnest($1::bigint[])
  union
  select parent.id from above join edges on edges.child_id = above.id
  join runs parent on parent.id = edges.parent_id where parent.stale)`;

export async function withStaleAbove(sql: Sql, runs: { id: number }[]): Promise<number[]> {
  const text = `with recursive ${STALE_ABOVE} select id from above order by id`;
  return idsOf(await sql.query(text, [idsOf(runs)]));
}

/** The pipelines whose reruns made these runs stale, and who started them. */
export function staleCausesOf(
  sql: Sql,
  runs: { id: number }[],
): Promise<Pick<Run, "pipeline" | "startedBy">[]> {
  return sql.query(
    `with recursive ${STALE_ABOVE}
     select distinct parent.pipeline, parent.started_by from above join edges on edges.child_id = above.id
     join runs parent on parent.id = edges.parent_id where edges.read_generation < parent.generation order by 1, 2`,
    [idsOf(runs)],
  );
}
