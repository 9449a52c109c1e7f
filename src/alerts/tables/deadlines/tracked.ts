// Tables: deadlines.
import type { IncidentDeadline } from "../../../model/incident.ts";
import type { Rows } from "../../../model/rows.ts";
import type { Run, RunState } from "../../../model/run.ts";
import type { TaskState } from "../../../model/task.ts";
import type { Sql } from "../../../platform/storage/database.ts";
import { SUPERSEDED } from "../incidents/members.ts";

const BATCH = 2000;

/** A deadline applies to the first try at work that was due, not to a backfill or a rerun of something long past. */
const IS_BOUND = "generation = 1 and origin not in ('backfill', 'rerun')";

/** A deadline with what has become of its run, task and incident. */
export type Deadline = Rows["deadlines"] &
  Pick<Run, "generation" | "slot" | "skip"> & {
    /** When the run, or the task that the deadline is for, first succeeded. */
    doneAt: Date | null;
    /** Null once an edit to the schedule has taken the run away. */
    runState: RunState | null;
    runFinishedAt: Date | null;
    taskState: TaskState | null;
    incidentOver: boolean;
  };

/** Those whose check is due, and the unmet ones of these runs. */
export function deadlinesToCheck(sql: Sql, runIds: number[], now: Date): Promise<Deadline[]> {
  return sql.query(
    `select due.*, runs.generation, runs.slot, runs.state as run_state, runs.skip, runs.finished_at as run_finished_at,
       tasks.state as task_state, incidents.resolved_at is not null as incident_over,
       least(runs.succeeded_at, case when tasks.state = 'succeeded' then tasks.finished_at end) as done_at
     from (
       (select * from deadlines where check_at <= $2 order by check_at limit ${BATCH})
       union select * from deadlines where run_id = any ($1) and finished_at is null and state <> 'waived'
     ) due
     left join runs on runs.id = due.run_id
     left join tasks on (tasks.run_id, tasks.name) = (due.run_id, due.task)
     left join incidents on incidents.id = due.incident_id
     order by due.due_at, due.run_id`,
    [runIds, now],
  );
}

export function saveDeadlines(sql: Sql, deadlines: Deadline[]): Promise<unknown> {
  return sql.query(
    `update deadlines set state = checked.state, finished_at = "finishedAt", expected_at = "expectedAt",
       fix_by = "fixBy", at_risk_at = "atRiskAt", held_up_by = "heldUpBy", incident_id = "incidentId", check_at = "checkAt"
     from json_to_recordset($1) as checked ("runId" bigint, task text, state text, "finishedAt" timestamptz,
       "expectedAt" timestamptz, "fixBy" timestamptz, "atRiskAt" timestamptz, "heldUpBy" text, "incidentId" bigint,
       "checkAt" timestamptz)
     where (run_id, deadlines.task) = ("runId", checked.task)`,
    [JSON.stringify(deadlines)],
  );
}

export function postponeChecks(sql: Sql, deadlines: Deadline[], until: Date): Promise<unknown> {
  return sql.query(
    "update deadlines set check_at = $3 where (run_id, task) in (select * from unnest($1::bigint[], $2::text[]))",
    [deadlines.map(({ runId }) => runId), deadlines.map(({ task }) => task), until],
  );
}

export type TaskDeadline = { id: number; task: string; due: Date };

/** Gives these runs a row for each SLA. Until a run starts, its rows follow edits to the definition. */
export function syncDeadlines(
  sql: Sql,
  runIds: number[],
  ofTasks: TaskDeadline[],
  now: Date,
): Promise<unknown> {
  return sql.query(
    `with wanted as (
       select runs.id, due.task, pipeline, partition, date, due.due, started_at is null as movable
       from (
         select id, '' as task, deadline as due from runs where id = any ($1) and deadline is not null
         union all select * from json_to_recordset($2) as timed (id bigint, task text, due timestamptz)
       ) due join runs using (id)
       where ${IS_BOUND} and (origin = 'schedule' or due.due > created_at)
     ), dropped as (
       delete from deadlines using runs
       where run_id = any ($1) and runs.id = run_id and deadlines.state = 'open' and started_at is null and ${IS_BOUND}
         and (run_id, task) not in (select id, task from wanted)
     ), moved as (
       update deadlines set due_at = due, check_at = $3, at_risk_at = null from wanted
       where (run_id, deadlines.task) = (id, wanted.task) and state = 'open' and movable and due_at <> due
     )
     insert into deadlines (run_id, task, pipeline, partition, date, due_at, check_at)
     select id, task, pipeline, partition, date, due, $3 from wanted on conflict do nothing`,
    [runIds, JSON.stringify(ofTasks), now],
  );
}

export function deleteOrphanedDeadlines(sql: Sql): Promise<unknown> {
  return sql.query(
    "delete from deadlines where check_at is not null and not exists (select from runs where id = run_id)",
  );
}

export function recheckDeadlines(
  sql: Sql,
  of: { runIds?: number[]; incidentId?: number },
  now: Date,
): Promise<unknown> {
  return sql.query(
    `update deadlines set check_at = least(check_at, $3) where (run_id = any ($1) or incident_id = $2) and state = 'open'`,
    [of.runIds ?? [], of.incidentId, now],
  );
}

export function recheckAllDeadlines(sql: Sql, now: Date): Promise<unknown> {
  return sql.query("update deadlines set check_at = $1 where check_at > $1", [now]);
}

/** The incident is over an event, which may never come, and a later period of this run has succeeded meanwhile. */
const OVERTAKEN = `exists (select from incident_runs cause where incident_id = $1 and role = 'cause' and (
    exists (select from tasks where run_id = cause.run_id and wake_on like 'event:%')
    or exists (select from event_uses where run_id = cause.run_id)))
  and exists (select from runs next where (next.pipeline, next.partition) = (runs.pipeline, runs.partition)
    and next.slot > runs.slot and next.state = 'succeeded' and next.origin <> 'backfill')`;

export function deadlinesOf(sql: Sql, incidentId: number): Promise<IncidentDeadline[]> {
  return sql.query(
    `select shown.*, runs.slot, runs.cadence, runs.zone,
       shown.finished_at is null and coalesce(runs.skip, 'missed') = 'missed'
         and (runs.slot is not null or runs.state <> 'cancelled')
         and (runs.finished_at is null or not ${SUPERSEDED})
         and not (shown.state = 'missed' and ${OVERTAKEN}) as pending
     from (
       select distinct on (pipeline, partition, task, state, finished_at is null, unraised)
         run_id, task, pipeline, partition, date, state, due_at, finished_at, expected_at, fix_by,
         at_risk_at is not null as raised,
         count(*) over (partition by pipeline, partition, task, state, finished_at is null, unraised)
       from deadlines, lateral (select state = 'open' and at_risk_at is null as unraised) held
       where incident_id = $1 and state <> 'waived'
       order by pipeline, partition, task, state, finished_at is null, unraised,
         case when state = 'open' then due_at end, due_at desc
     ) shown join runs on runs.id = run_id order by due_at, run_id, task`,
    [incidentId],
  );
}
