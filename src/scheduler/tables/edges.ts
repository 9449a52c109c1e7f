import { type PlannedEdge, FRESH } from "../../model/slot.ts";
import type { Sql } from "../../platform/storage/database.ts";
import { type EdgeWithParent, standingOf } from "../../model/runs/dependencies.ts";
import { type Run, idsOf } from "../../model/run.ts";
import type { Rename } from "../../model/renames.ts";
import { AWAITS_STEP } from "./large-operation.ts";
import { RUN_OF_PERIOD } from "./runs/load.ts";

// Tables: edges.

// `lateral (… offset 0)` fixes the order of a join. Left to choose, Postgres starts from whatever it believes is small.

export interface NewEdge extends PlannedEdge {
  childId: number;
  childPipeline: string;
  /** Known for an ad hoc parent, which has no slot key to be found by. */
  parentId?: number;
}

/** The run that stands for `parent`: itself, or the one that `catchup: latest` ran in its place. */
const STAND_IN = `case when parent.skip = 'replaced' then coalesce((
  select id from runs where pipeline = parent.pipeline and partition = parent.partition and slot > parent.slot
    and skip is distinct from 'replaced' order by slot limit 1), parent.id) else parent.id end`;

/** How the tasks that an edge names have ended, taken together. Null until that is decided. One that only warns is done. */
const TASKS_STATE = `(select case
    when count(*) < cardinality(edges.tasks) then null
    when bool_or(state in ('failed', 'upstream_failed') and not warned) then 'failed'
    when bool_or(state = 'cancelled') then 'cancelled'
    when bool_and(state = 'skipped') then 'skipped'
    when bool_and(state in ('succeeded', 'skipped') or warned) then 'succeeded' end
  from unnest(edges.tasks) as needed(task),
    lateral (select state, warned from tasks where run_id = parent.id and name = needed.task offset 0) tasks)`;

/**
 * The state of `parent` as a row of `edges` sees it: that of the tasks that it names, or else of the run. What a person
 * has marked the run as goes before its tasks, and those of a run that is stopping for a rerun may be about to change.
 */
export const PARENT_STATE = `case
  when edges.tasks is null or parent.stopping = 'rerun' or parent.skip = 'marked'
    or (parent.state = 'failed' and parent.failed_tasks = 0) then parent.state
  when parent.state = 'succeeded' and ${TASKS_STATE} is distinct from 'skipped' then parent.state
  else coalesce(${TASKS_STATE}, parent.state) end`;

/** To the child, skipped tasks are like a run that had nothing to do. */
export const PARENT_SKIP = `case when edges.tasks is not null and parent.skip is null and ${PARENT_STATE} = 'skipped'
  then 'nothing-to-do' else parent.skip end`;

/** Stores edges, each pointing at its parent if that exists already. */
export function insertEdges(sql: Sql, edges: NewEdge[]): Promise<unknown> {
  return sql.query(
    `insert into edges (child_id, parent_id, parent_pipeline, parent_partition, parent_key, parent_slot, optional, tasks)
     select "childId", coalesce("parentId", case when wanted.pipeline = "childPipeline" then parent.id else ${STAND_IN} end),
       wanted.pipeline, wanted.partition, wanted.key, wanted.slot, optional, tasks
     from (select *, key as slot_key from json_to_recordset($1) as e("childId" bigint, "childPipeline" text,
       "parentId" bigint, pipeline text, partition text, key text, slot timestamptz, optional bool, tasks text[])) wanted
     left join ${RUN_OF_PERIOD} parent on true
     on conflict do nothing`,
    [JSON.stringify(edges)],
  );
}

/** A parent that a large rerun has yet to reach counts as waiting already. */
export function loadParentEdges(sql: Sql, childIds: number[]): Promise<EdgeWithParent[]> {
  return sql.query(
    `select edges.*, case when early then 'waiting' else ${PARENT_STATE} end as state,
       case when not early then ${PARENT_SKIP} end as skip, case when not early then parent.priority end as priority,
       parent.stale, parent.reason
     from edges left join lateral (select * from runs where id = edges.parent_id offset 0) parent on true,
       lateral (select ${AWAITS_STEP} as early offset 0) step
     where edges.child_id = any($1)`,
    [childIds],
  );
}

/**
 * The children that must look again at these parents. A child is woken by the one parent that it awaits, or by one that
 * newly blocks it. So a join of a thousand parents is reviewed a few times, not a thousand.
 */
export function childrenToWake(sql: Sql, parents: Run[], succeeded: Run[]): Promise<Run[]> {
  return sql.query(
    `select child.* from unnest($1::bigint[], $2::bool[]) as parent(id, bad),
       lateral (select * from edges where parent_id = parent.id offset 0) edges,
       lateral (select * from runs where id = edges.child_id offset 0) child
     where child.state = 'queued' or (child.state = 'waiting' and parent.bad)
       or (child.state = 'waiting' and edges.tasks is not null
         and (select ${TASKS_STATE} from runs parent where id = edges.parent_id) in ('failed', 'cancelled'))
       or (child.state in ('waiting', 'blocked')
       and child.awaits = edges.parent_pipeline || '/' || edges.parent_partition || '/' || edges.parent_key)
     union all
     select child.* from unnest($3::text[], $4::text[]) as parent(pipeline, partition),
       lateral (select * from edges where parent_id is null and parent_pipeline = parent.pipeline
         and parent_partition = parent.partition and parent_key = '${FRESH}' offset 0) edges,
       lateral (select * from runs where id = edges.child_id offset 0) child
     where child.state in ('waiting', 'blocked')`,
    [
      idsOf(parents),
      parents.map((run) => standingOf(run.state) === "bad"),
      succeeded.map((run) => run.pipeline),
      succeeded.map((run) => run.partition),
    ],
  );
}

/**
 * Any recent success satisfies a `fresh` edge, so it moves on from a parent whose rerun did not succeed. With no
 * success, the latest run will do if it had nothing to do.
 */
export function linkFreshParents(sql: Sql, childIds: number[]): Promise<unknown> {
  return sql.query(
    `update edges set parent_id = coalesce((
       select id from runs parent where pipeline = parent_pipeline and partition = parent_partition and slot >= parent_slot
         and ${PARENT_STATE} = 'succeeded' order by slot desc limit 1), (
       select case when ${PARENT_STATE} = 'skipped' and ${PARENT_SKIP} = 'nothing-to-do' then id end from runs parent
       where pipeline = parent_pipeline and partition = parent_partition and slot >= parent_slot
         and state <> 'scheduled' order by slot desc limit 1))
     where child_id = any($1) and parent_key = '${FRESH}' and (parent_id is null
       or (select ${PARENT_STATE} in ('failed', 'cancelled', 'skipped') from runs parent where id = parent_id))`,
    [childIds],
  );
}

/** A pipeline that depends on its own past looks past skipped runs. */
export function linkOwnPast(sql: Sql, childIds: number[]): Promise<unknown> {
  return sql.query(
    `update edges set parent_id = coalesce((
       select id from runs where pipeline = previous.pipeline and partition = previous.partition and slot < previous.slot
         and state <> 'skipped' order by slot desc limit 1), previous.id)
     from (select edge, previous.* from (select * from runs where id = any($1) offset 0) child,
       lateral (select ctid as edge, parent_pipeline as pipeline, parent_partition as partition, parent_key as slot_key
         from edges where child_id = child.id and parent_pipeline = child.pipeline offset 0) wanted,
       ${RUN_OF_PERIOD} previous offset 0) previous
     where edges.child_id = any($1) and edges.ctid = previous.edge and previous.state = 'skipped'`,
    [childIds],
  );
}

export function recordReads(sql: Sql, childIds: number[]): Promise<unknown> {
  return sql.query(
    `update edges set read_generation = (
       select generation from runs parent where id = parent_id and ${PARENT_STATE} = 'succeeded')
     where child_id = any($1) and parent_id is not null`,
    [childIds],
  );
}

/**
 * Call it once tasks of these runs have been reset. What a child read of tasks that were kept is as good in the new
 * generation. Gives the children whose tasks were not kept.
 */
export function carryOverReads(sql: Sql, parentIds: number[]): Promise<{ id: number }[]> {
  return sql.query(
    `with carried as (
       update edges set read_generation = case
         when read_generation is null or read_generation < parent.generation - 1 then read_generation
         when ${TASKS_STATE} = 'succeeded' then parent.generation else parent.generation - 1 end
       from runs parent where parent.id = any($1) and edges.parent_id = parent.id and edges.tasks is not null
       returning child_id, ${TASKS_STATE} in ('succeeded', 'skipped') as kept)
     select distinct child_id as id from carried where kept is not true`,
    [parentIds],
  );
}

export function withMissingParents(sql: Sql, childIds: number[]): Promise<{ id: number }[]> {
  return sql.query(
    `select distinct child_id as id from (select * from edges where child_id = any($1) offset 0) edges
     where parent_id is null and not optional`,
    [childIds],
  );
}

/** Edges that were meant for skipped runs, and now point past them or at their stand-ins. */
const DIVERTED_EDGES = `select parent.id, diverted.* from (select * from runs where id = any($1) offset 0) parent,
  lateral (select ctid as edge, child_id, tasks from edges where parent.state = 'skipped' and parent_id <> parent.id
    and parent_pipeline = parent.pipeline and parent_partition = parent.partition and parent_key = parent.slot_key
    offset 0) diverted`;

/** Points dependants back at skipped runs that now count after all. */
export async function restoreEdges(sql: Sql, runs: Run[]): Promise<void> {
  const ids = runs.filter((run) => run.state === "skipped").map((run) => run.id);
  if (ids.length > 0)
    await sql.search(
      `update edges set parent_id = diverted.id from (${DIVERTED_EDGES}) diverted where edges.ctid = edge`,
      [ids],
    );
}

export function edgesBelow(
  sql: Sql,
  ids: number[],
  most: number,
): Promise<{ parentId: number; childId: number; tasks: string[] | null }[]> {
  return sql.search(
    `with recursive below(parent_id, child_id, tasks) as (
       (select null::bigint, unnest($1::bigint[]), null::text[]
        union all
        select id, child_id, tasks from (${DIVERTED_EDGES}) diverted)
       union
       select edges.parent_id, edges.child_id, edges.tasks from below,
         lateral (select * from edges where edges.parent_id = below.child_id offset 0) edges)
     select * from below where parent_id is not null limit $2`,
    [ids, most],
  );
}

/** Points the children of replaced runs at the run that stands in for them, and gives those children. */
export function redirectEdges(sql: Sql, replacedIds: number[], standIn: Run): Promise<{ id: number }[]> {
  return sql.query(
    `update edges set parent_id = $2 from runs child
     where edges.parent_id = any($1) and child.id = edges.child_id and child.pipeline <> $3 returning child.id`,
    [replacedIds, standIn.id, standIn.pipeline],
  );
}

export function deleteEdges(sql: Sql, childIds: number[]): Promise<unknown> {
  return sql.query("delete from edges where child_id = any($1)", [childIds]);
}

/** Gives the children whose slot has come. One `outranks` its parent if its priority is higher. */
export function linkNewParents(
  sql: Sql,
  parentIds: number[],
): Promise<(Pick<Run, "id" | "state"> & { outranks: boolean })[]> {
  return sql.query(
    `with linked as (
       update edges set parent_id = parent.id from runs parent,
         lateral (select ctid as edge from edges where parent_id is null and parent_pipeline = parent.pipeline
           and parent_partition = parent.partition and parent_key = parent.slot_key offset 0) unlinked
       where parent.id = any($1) and edges.ctid = edge
       returning edges.child_id, parent.priority)
     select distinct child.id, child.state, child.priority < linked.priority as outranks
     from linked, lateral (select * from runs where id = linked.child_id offset 0) child where child.state <> 'scheduled'`,
    [parentIds],
  );
}

/** Those to `parentIds`, or with none, those to runs that do not exist yet. A child that has one under both names keeps both. */
export function renameInEdges(sql: Sql, { from, to }: Rename, parentIds: number[] = []): Promise<unknown> {
  return sql.query(
    `update edges set parent_pipeline = $2
     where ctid = any (array(select ctid from edges where parent_pipeline = $1 and parent_id is null and cardinality($3::bigint[]) = 0
         union all select ctid from edges where parent_id = any ($3)))
       and not exists (select from edges twin where twin.child_id = edges.child_id and twin.parent_pipeline = $2
         and twin.parent_partition = edges.parent_partition and twin.parent_key = edges.parent_key offset 0)`,
    [from, to, parentIds],
  );
}
