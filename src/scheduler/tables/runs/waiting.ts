// Tables: runs.
// What a run waits for, and what waits for it.
import type { EdgeWithParent } from "../../../model/runs/dependencies.ts";
import type { Run } from "../../../model/run.ts";
import type { Sql } from "../../../platform/storage/database.ts";
import { PARENT_SKIP, PARENT_STATE } from "../edges.ts";

const MOST_RUNS_AHEAD = 5000;

export type EdgeAbove = Pick<
  EdgeWithParent,
  | "childId"
  | "parentId"
  | "parentPipeline"
  | "parentPartition"
  | "parentSlot"
  | "optional"
  | "tasks"
  | "state"
  | "skip"
> &
  Pick<Run, "pipeline" | "partition">;

/** The edges to parents that have not succeeded, all the way up from these runs, each with its child's pipeline and partition. */
export function edgesAbove(sql: Sql, runIds: number[]): Promise<EdgeAbove[]> {
  return sql.query(
    `with recursive above as (
       select id as child_id, id as parent_id, '' as parent_pipeline, '' as parent_partition,
         null::timestamptz as parent_slot, false as optional, null::text[] as tasks, null as state, null as skip, '' as pipeline, '' as partition
       from unnest($1::bigint[]) id
       union
       select edges.child_id, parent.id, edges.parent_pipeline, edges.parent_partition, edges.parent_slot,
         edges.optional, edges.tasks, ${PARENT_STATE}, ${PARENT_SKIP}, child.pipeline, child.partition
       from (select distinct parent_id from above) below
       join runs child on child.id = below.parent_id and child.state in ('scheduled', 'waiting', 'blocked')
       join edges on edges.child_id = child.id
       left join runs linked on linked.id = edges.parent_id
       left join runs parent on parent.id = coalesce(linked.replaced_by, linked.id, (
         -- Any recent success will do for a fresh edge, so it waits for the newest run that has come due.
         select id from runs where edges.parent_key = 'fresh' and child.state <> 'scheduled'
           and pipeline = edges.parent_pipeline and partition = edges.parent_partition
           and slot is not null and state <> 'scheduled' order by slot desc limit 1))
       where ${PARENT_STATE} is distinct from 'succeeded' and parent.skip is distinct from 'replaced'
     )
     select * from above where parent_pipeline <> ''`,
    [runIds],
  );
}

export type RunRef = Pick<Run, "id" | "pipeline" | "partition" | "generation">;

const NOT_MET_BY_TASKS = `(edges.tasks is null
  or (select ${PARENT_STATE} from runs parent where parent.id = edges.parent_id) not in ('succeeded', 'skipped'))`;

/** The unstarted runs that wait, directly or not, for these. `fresh` runs also hold up whatever wants recent data. */
export function runsBelow(sql: Sql, runIds: number[], fresh: RunRef[] = []): Promise<RunRef[]> {
  return sql.query(
    `with recursive below as (
       select child.id, child.pipeline, child.partition, child.generation
       from edges join runs child on child.id = child_id
       where parent_id = any ($1) and child.state in ('scheduled', 'waiting', 'blocked') and ${NOT_MET_BY_TASKS}
       union
       select child.id, child.pipeline, child.partition, child.generation
       from unnest($2::text[], $3::text[]) stale (pipeline, partition)
       join edges on parent_id is null and parent_key = 'fresh'
         and parent_pipeline = stale.pipeline and parent_partition = stale.partition
       join runs child on child.id = child_id and child.state in ('waiting', 'blocked')
       union
       select child.id, child.pipeline, child.partition, child.generation
       from below join edges on parent_id = below.id
       join runs child on child.id = child_id and child.state in ('scheduled', 'waiting', 'blocked')
       where ${NOT_MET_BY_TASKS}
     )
     select * from below order by id`,
    [runIds, fresh.map((run) => run.pipeline), fresh.map((run) => run.partition)],
  );
}

/** The runs that are parked on a limit, or that have a task parked on it. */
export function runsParkedOn(sql: Sql, key: string): Promise<RunRef[]> {
  return sql.query(
    `select id, pipeline, partition, generation from runs where id in (
       select id from runs where parked_on = $1 union select run_id from tasks where parked_on = $1) order by id`,
    [key],
  );
}

/** Runs of the same pipeline and partition that a queued run may have to wait behind. */
export function runsAhead(sql: Sql, runs: Run[]): Promise<Run[]> {
  const queued = runs.filter((run) => run.state === "queued");
  if (queued.length === 0) return Promise.resolve([]);
  return sql.query<Run>(
    `select runs.* from (
       select pipeline, partition, max(id) as last_id, max(priority) as priority
       from unnest($1::text[], $2::text[], $3::bigint[], $4::int[]) run (pipeline, partition, id, priority) group by 1, 2
     ) lane join runs using (pipeline, partition)
     where finished_at is null
       and (state = 'running' or state = 'queued' and id < lane.last_id and runs.priority <= lane.priority)
     limit ${MOST_RUNS_AHEAD}`,
    (["pipeline", "partition", "id", "priority"] as const).map((column) => queued.map((run) => run[column])),
  );
}

export function parentRunsOf(sql: Sql, runIds: number[]): Promise<(Run & { childId: number })[]> {
  return sql.query(
    "select child_id, runs.* from edges join runs on id = parent_id where child_id = any ($1)",
    [runIds],
  );
}

/** For each run, the parent that succeeded last. */
export function lastParentsOf(sql: Sql, runIds: number[]): Promise<(Run & { childId: number })[]> {
  return sql.query(
    `select distinct on (child_id) child_id, runs.* from edges join runs on runs.id = parent_id
     where child_id = any ($1) and state = 'succeeded' order by child_id, finished_at desc`,
    [runIds],
  );
}
