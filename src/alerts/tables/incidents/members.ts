// Tables: incidents, incident_runs.
// An incident's members are the runs that cause it and the runs that it holds up.
import type { TaskWarning } from "../../../model/notices.ts";
import type { Incident } from "../../../model/incident.ts";
import type { Run } from "../../../model/run.ts";
import type { Sql } from "../../../platform/storage/database.ts";
import type { RunRef } from "../../../scheduler/tables/runs/waiting.ts";

/** True of `task` if it is a map that will fail once its other items have ended. */
const IS_FAILING_MAP = `(task.state = 'running' and task.name not like '%]' and exists (select from tasks item
  where item.run_id = task.run_id and item.state = 'failed' and not item.warned and starts_with(item.name, task.name || '[')))`;

/** True of a run that failed, or that will once its other branches and items have finished. */
const HAS_FAILED = `(runs.state = 'failed' or runs.state = 'running' and runs.stopping is null
  and (runs.failed_tasks > 0 or exists (select from tasks task where task.run_id = runs.id and ${IS_FAILING_MAP})))`;

export const IS_RERUNNABLE = `not redone and (${HAS_FAILED} or runs.state = 'cancelled')`;

/**
 * True once a later slot of the same pipeline and partition has succeeded since. A backfill proves nothing about today.
 * An ad hoc run has no later slot: see `noteRedone`.
 */
export const SUPERSEDED = `case when runs.slot is not null
  then exists (select from runs next where (next.pipeline, next.partition) = (runs.pipeline, runs.partition)
    and next.slot > runs.slot and next.state = 'succeeded' and next.origin <> 'backfill'
    and (next.finished_at > runs.finished_at or runs.origin = 'schedule' and next.finished_at = runs.finished_at))
  else (select redone from incident_runs where run_id = runs.id and role = 'cause'
    order by generation desc, redone desc limit 1) is true end`;

export interface Member {
  incidentId: number;
  role: "cause" | "held";
  run: RunRef;
}

export async function addMembers(sql: Sql, members: Member[], now: Date): Promise<void> {
  if (members.length === 0) return;
  const rows = members.map(({ incidentId, role, run: { id, pipeline, partition, generation } }) => {
    return { incident: incidentId, id, role, pipeline, partition, generation };
  });
  await sql.query(
    `insert into incident_runs (incident_id, run_id, role, pipeline, partition, generation, joined_at)
     select distinct on (incident, id) *, $2::timestamptz from json_to_recordset($1)
       as member (incident bigint, id bigint, role text, pipeline text, partition text, generation integer)
     order by incident, id, role
     on conflict (incident_id, run_id) do update
       set role = 'cause', generation = excluded.generation, joined_at = excluded.joined_at, redone = false
       where excluded.role = 'cause' and (incident_runs.role, incident_runs.generation) <> ('cause', excluded.generation)`,
    [JSON.stringify(rows), now],
  );
}

export function pipelinesOfIncident(sql: Sql, id: number): Promise<{ pipeline: string }[]> {
  return sql.query("select distinct pipeline from incident_runs where incident_id = $1", [id]);
}

export function rerunnableCauses(sql: Sql, id: number): Promise<{ id: number }[]> {
  return sql.query(
    `select id from incident_runs join runs on id = run_id
     where incident_id = $1 and role = 'cause' and ${IS_RERUNNABLE} order by id`,
    [id],
  );
}

export interface Failure extends Run {
  task: string | null;
  error: string | null;
  /** If the task is a map: the error of its first failed item. */
  itemError: string | null;
  /** If the task is a map that has not ended: how many items it has. */
  items: number | null;
  attempts: number | null;
  taskStartedAt: Date | null;
  link: string | null;
  /** An open incident that an earlier generation is the cause of. */
  earlierId: number | null;
  earlierKind: Incident["kind"] | null;
  /** It is that incident's only cause. */
  alone: boolean | null;
}

/** Those of these runs that have failed and are in no incident for it yet, and those of `again` whose open one is for a map. */
export function newFailures(sql: Sql, runIds: number[], again: number[]): Promise<Failure[]> {
  return sql.query(
    `select runs.*, task.name as task, task.error, task.attempts, task.link, task.started_at as task_started_at,
       case when task.state = 'running' then task.handle end as items,
       (select error from tasks where run_id = runs.id and state = 'failed' and starts_with(name, task.name || '[')
        order by length(name), name limit 1) as item_error,
       earlier.id as earlier_id, earlier.kind as earlier_kind, earlier.alone
     from runs
     left join lateral (
       select * from tasks task where run_id = runs.id
         and (state = 'failed' and not warned and name not like '%]' or ${IS_FAILING_MAP})
       order by finished_at, name limit 1
     ) task on true
     left join lateral (
       select incidents.id, kind, incidents.task, not exists (
         select from incident_runs where incident_id = incidents.id and role = 'cause' and run_id <> runs.id) as alone
       from incident_runs join incidents on incidents.id = incident_id
       where run_id = runs.id and role = 'cause' and resolved_at is null order by kind, id desc limit 1
     ) earlier on true
     where runs.id = any ($1) and ${HAS_FAILED} and (not exists (
       select from incident_runs join incidents on incidents.id = incident_id
       where run_id = runs.id and role = 'cause' and generation = runs.generation and kind <> 'late')
       or runs.id = any ($2) and earlier.task = task.name and exists (
         select from tasks where run_id = runs.id and name = task.name || '[0]'))
     order by runs.id`,
    [runIds, again],
  );
}

/** The runs of open incidents that are failed, with a task that failed since then. */
export function failuresSince(sql: Sql, since: Date): Promise<(RunRef & Pick<Failure, "task">)[]> {
  return sql.query(
    `select runs.id, runs.pipeline, runs.partition, runs.generation, tasks.name as task
     from incidents join incident_runs member on incident_id = incidents.id join runs on runs.id = member.run_id
     join tasks on tasks.run_id = runs.id and tasks.state = 'failed' and not warned and tasks.finished_at >= $1
     where resolved_at is null and kind = 'failure' and role = 'cause' and joined_at >= $1 and ${IS_RERUNNABLE}`,
    [since],
  );
}

/** The run that stands for one pipeline and partition's failures: the newest that has not been put right, else the newest. */
export interface CauseRun extends Run {
  total: number;
  failed: number;
  redone: number;
  rerunning: number;
  failedReruns: number;
  lastFailedAt: Date;
  /** Its runs that have been neither put right nor given up on. */
  unsettled: number[] | null;
  superseded: boolean;
}

export function causesOf(sql: Sql, { id, resolvedAt }: Incident): Promise<CauseRun[]> {
  return sql.query(
    `with cause as (
       select runs.*, member.generation as failed_generation, member.joined_at, member.redone,
         -- What a run does after its incident is over belongs to a new one.
         runs.state in ('succeeded', 'skipped') or ($2 and runs.generation > member.generation) as settled
       from incident_runs member join runs on runs.id = run_id where incident_id = $1 and role = 'cause'
     ), grouped as (
       select (array_agg(id order by settled, redone, slot desc, id desc))[1] as id, count(*) as total,
         count(*) filter (where not settled and not redone and ${HAS_FAILED}) as failed,
         count(*) filter (where not settled and redone and state = 'failed') as redone,
         count(*) filter (where not settled and finished_at is null and generation > failed_generation) as rerunning,
         sum(failed_generation - 1) as failed_reruns, max(joined_at) as last_failed_at,
         array_agg(id) filter (where not settled) as unsettled
       from cause runs group by pipeline, partition, slot is null
     )
     select runs.*, grouped.*, unsettled is not null and ${SUPERSEDED} as superseded
     from grouped join runs using (id) order by unsettled is null, last_failed_at desc, runs.id desc`,
    [id, resolvedAt !== null],
  );
}

export type Candidate = Pick<Incident, "id" | "kind" | "pipeline" | "resolvedAt" | "resolvedBy"> & {
  runIds: number[];
  partitions: string[];
};

/** The incidents that a late run could join: those open for these pipelines, and any that these runs cause. */
export function candidatesFor(sql: Sql, pipelines: string[], runIds: number[]): Promise<Candidate[]> {
  return sql.query(
    `select id, kind, pipeline, resolved_at, resolved_by,
       array(select run_id from incident_runs where incident_id = id and role = 'cause' and run_id = any ($2)) as run_ids,
       array(select distinct partition from incident_runs where incident_id = id and role = 'cause') as partitions
     from incidents where id in (
       select id from incidents where resolved_at is null and pipeline = any ($1)
       union select incident_id from incident_runs where run_id = any ($2) and role = 'cause')
     order by kind, id desc`,
    [pipelines, runIds],
  );
}

/** The reruns asked for since the incident opened, newest first. */
export function rerunsOfCauses(
  sql: Sql,
  { id, openedAt }: Incident,
): Promise<{ id: string; requestedBy: string; running: boolean; failed: boolean }[]> {
  return sql.query(
    `select reruns.id, requested_by, bool_or(runs.finished_at is null) as running,
       bool_or(${HAS_FAILED} or runs.state = 'cancelled') as failed
     from incident_runs join runs on runs.id = run_id join reruns on reruns.id = runs.group_id
     where incident_id = $1 and role = 'cause' and runs.generation > 1 and reruns.created_at >= $2
     group by reruns.id order by reruns.created_at desc`,
    [id, openedAt],
  );
}

export function openIncidentOfRun(sql: Sql, runId: number): Promise<{ id: number }[]> {
  return sql.query(
    `select id from incident_runs join incidents on id = incident_id
     where run_id = $1 and resolved_at is null order by role, id limit 1`,
    [runId],
  );
}

const MOST_RUNS_NAMED = 1000;

/** Each incident's ad hoc causes. `outright`: a task failed at its first attempt. */
export function adHocCauses(
  sql: Sql,
  ids: number[],
): Promise<(Run & { incidentId: number; recovered: boolean; outright: boolean })[]> {
  return sql.query(
    `select cause.* from unnest($1::bigint[]) as incident (id), lateral (
       select runs.*, incident_id, redone or state in ('succeeded', 'skipped') as recovered,
         exists (select from tasks where tasks.run_id = runs.id and tasks.state = 'failed' and attempts = 1) as outright
       from incident_runs join runs on runs.id = run_id
       where incident_id = incident.id and role = 'cause' and slot is null
       order by run_id desc limit ${MOST_RUNS_NAMED}) cause`,
    [ids],
  );
}

/** The failed ad hoc runs in these pipelines' open incidents that no later run has made good. */
export function failuresToRedo(sql: Sql, pipelines: string[]): Promise<Run[]> {
  return sql.query(
    `select runs.* from incidents join incident_runs on incident_id = incidents.id join runs on runs.id = run_id
     where (incidents.pipeline = any ($1) or incidents.pipeline = '') and runs.pipeline = any ($1)
       and resolved_at is null and kind <> 'late' and role = 'cause' and not redone
       and slot is null and state not in ('succeeded', 'skipped')`,
    [pipelines],
  );
}

export function markRedone(sql: Sql, runIds: number[], now: Date): Promise<unknown> {
  return sql.query(
    `with noted as (
       update incident_runs set redone = true where run_id = any ($1) and role = 'cause' returning incident_id)
     update incidents set review_at = $2 where id in (select incident_id from noted)`,
    [runIds, now],
  );
}

/** Those of these keys that have failed since then, and that an open incident holds. */
export function alertedFailures(sql: Sql, pipeline: string, keys: string[], since: Date): Promise<Run[]> {
  return sql.search(
    `select * from runs where state = 'failed' and finished_at >= $3 and id in (
       select run_id from incidents join incident_runs r on incident_id = incidents.id
       where resolved_at is null and r.pipeline = $1 and r.partition = any($2))`,
    [pipeline, keys, since],
  );
}

/** Every failed run of `adHoc`, and those of one key of `keyed` that an open incident holds. */
export function unmendedRuns(sql: Sql, adHoc: string, keyed: string, key: string): Promise<Run[]> {
  return sql.search(
    `select * from runs where pipeline = $1 and state = 'failed' or id in (
       select run_id from incidents join incident_runs r on incident_id = incidents.id
       where resolved_at is null and r.pipeline = $2 and r.partition = $3) and state = 'failed'`,
    [adHoc, keyed, key],
  );
}

/** The failed tasks of these runs that no incident is about, since another task of the run failed first. */
export function laterFailures(sql: Sql, runIds: number[]): Promise<TaskWarning[]> {
  return sql.query(
    `select runs.*, tasks.name as task, tasks.error from runs join tasks on run_id = runs.id
     where runs.id = any ($1) and tasks.state = 'failed' and not warned and tasks.name not like '%]' and (
       select bool_and(incidents.task <> tasks.name) from incident_runs join incidents on incidents.id = incident_id
       where incident_runs.run_id = runs.id and role = 'cause' and generation = runs.generation and kind = 'failure')`,
    [runIds],
  );
}
