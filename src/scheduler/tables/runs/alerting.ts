// Tables: runs.
// What deadlines, incidents and notices read of runs.
import type { EndedPause, PauseToll, StuckStop, TaskWarning } from "../../../model/notices.ts";
import type { Run } from "../../../model/run.ts";
import type { Sql } from "../../../platform/storage/database.ts";
import type { FailedAttempt } from "../../rules/snapshot.ts";

export function allUnstartedRuns(sql: Sql): Promise<{ id: number }[]> {
  return sql.query("select id from runs where finished_at is null and started_at is null");
}

/** Those of these runs that are of these pipelines, each with the latest slot that it needs of another pipeline. */
export function runsWithLastParent(
  sql: Sql,
  runIds: number[],
  pipelines: string[],
): Promise<(Pick<Run, "id" | "pipeline" | "slot" | "zone" | "createdAt"> & { lastParent: Date | null })[]> {
  return sql.query(
    `select id, pipeline, slot, zone, created_at,
       (select max(parent_slot) from edges where child_id = id and parent_key <> 'fresh'
         and parent_pipeline <> pipeline) as last_parent
     from runs where id = any ($1) and pipeline = any ($2)`,
    [runIds, pipelines],
  );
}

/** How many runs after a failure are searched for a success. */
const RECENT_SUCCESSES = 1000;

/** The successes among these runs, and among each pipeline's runs after the given id, oldest first. */
export function successesSince(sql: Sql, runIds: number[], after: Map<string, number>): Promise<Run[]> {
  return sql.query(
    `select * from runs where state = 'succeeded' and id = any ($1::bigint[] || array(
       select next.id from unnest($2::text[], $3::bigint[]) as failure (pipeline, id), lateral (
         select id from runs where pipeline = failure.pipeline and id > failure.id
         order by id limit ${RECENT_SUCCESSES}) next))
     order by finished_at, id`,
    [runIds, [...after.keys()], [...after.values()]],
  );
}

export function pauseToll(
  sql: Sql,
  pipelines: string[],
  partition: string | null,
  pause: EndedPause,
): Promise<PauseToll[]> {
  return sql.query(
    `select pipeline, count(*) filter (where state = 'skipped') as skipped,
       count(*) filter (where state <> 'skipped') as catching_up, count(*) filter (where deadline < $3) as waived
     from runs where pipeline = any ($1) and ($2::text is null or partition = $2)
       and slot >= $4 and slot < $3 and state <> 'scheduled' group by pipeline order by pipeline`,
    [pipelines, partition, pause.endsAt, pause.startsAt],
  );
}

/** `key` names the attempt. */
export type StoppingTask = StuckStop & { key: string };

export function stoppingTasks(sql: Sql): Promise<StoppingTask[]> {
  return sql.query(`select runs.*, tasks.name as task, tasks.stop, tasks.waiting_for,
           concat_ws(':', runs.id, runs.generation, tasks.name, tasks.attempts) as key
         from runs join tasks on run_id = runs.id
         where runs.finished_at is null and runs.state = 'running' and tasks.state = 'running' and tasks.stop is not null
           and tasks.unmet_needs = 0`);
}

export function warnedTasks(sql: Sql, runIds: number[]): Promise<TaskWarning[]> {
  return sql.query(
    `select runs.*, tasks.name as task, tasks.error from runs join tasks on run_id = runs.id
     where runs.id = any ($1) and warned and tasks.name not like '%]' and tasks.finished_at >= runs.started_at`,
    [runIds],
  );
}

export type AttemptRef = Pick<FailedAttempt, "runId" | "task" | "generation" | "attempt">;

export function retriedTasks(sql: Sql, attempts: AttemptRef[]): Promise<TaskWarning[]> {
  return sql.query(
    `select runs.*, failed.task, failed.error, failed.attempt
     from json_to_recordset($1) as ref("runId" bigint, task text, generation int, attempt int)
     join failed_attempts failed on (failed.run_id, failed.task, failed.generation, failed.attempt)
       = (ref."runId", ref.task, ref.generation, ref.attempt)
     join runs on runs.id = failed.run_id order by failed.finished_at`,
    [JSON.stringify(attempts)],
  );
}
