import type { PlannedEdge } from "../../../model/slot.ts";
import type { Sql } from "../../../platform/storage/database.ts";
import type { Run, Edge } from "../../../model/run.ts";
import { DAY, later } from "../../../model/clock.ts";
import { periodId, type WantedRun } from "../../../model/runs/new-run.ts";
import { inPages } from "../../../platform/slices.ts";
import { numberArray } from "../../../platform/storage/rows.ts";
import { RUN_COLUMNS } from "./write.ts";

// Tables: runs.

/**
 * Joins the run of the period that the row `wanted` names. Asked for by equality, it seems as cheap to find
 * among all of its pipeline's runs while statistics say that those are few. Only one index gives this order.
 */
export const RUN_OF_PERIOD = `lateral (select * from (select * from runs where slot_key is not null
    and (pipeline, partition, slot_key) >= (wanted.pipeline, wanted.partition, wanted.slot_key)
    order by pipeline, partition, slot_key limit 1) next
  where (pipeline, partition, slot_key) = (wanted.pipeline, wanted.partition, wanted.slot_key))`;

export function loadRuns(sql: Sql, ids: number[]): Promise<Run[]> {
  return inPages(
    [...new Set(ids)].sort((a, b) => a - b),
    (page) => sql.search<Run>("select * from runs where id = any($1) order by id", [page]),
  );
}

/** In the order given. */
export async function loadRunsInOrder(sql: Sql, ids: number[]): Promise<Run[]> {
  const runs = new Map((await loadRuns(sql, ids)).map((run) => [run.id, run]));
  return ids.flatMap((id) => runs.get(id) ?? []);
}

/** For the engine, which cannot afford to have each load planned afresh. */
export function loadRunsUnordered(sql: Sql, ids: number[]): Promise<Run[]> {
  return sql.query("select * from runs where id = any($1)", [ids]);
}

export const CHANGED_RUNS = `select ${RUN_COLUMNS}
  from unnest($1::bigint[], $2::xid[]) as known(id, writer) left join runs using (id)
  where runs.xmin is distinct from writer`;

/** Those that were not last written by the transaction at the same place in `writers`. A missing one has only its id. */
export function loadChangedRuns(sql: Sql, ids: number[], writers: number[]): Promise<Run[]> {
  return sql.query(CHANGED_RUNS, [numberArray(ids), numberArray(writers)]);
}

export function loadKeyedRuns(sql: Sql, refs: { pipeline: string; key: string }[]): Promise<Run[]> {
  return sql.query(
    `select runs.* from unnest($1::text[], $2::text[]) as ref(pipeline, key),
       lateral (select * from runs where idempotency_key is not null and (pipeline, idempotency_key) >= (ref.pipeline, ref.key)
         order by pipeline, idempotency_key limit 1) runs
     where (runs.pipeline, runs.idempotency_key) = (ref.pipeline, ref.key)`,
    [refs.map((ref) => ref.pipeline), refs.map((ref) => ref.key)],
  );
}

export function parkedRuns(sql: Sql, pages: [key: string, size: number][]): Promise<Run[]> {
  return sql.query(
    `select runs.* from unnest($1::text[], $2::int[]) as page(key, size), lateral (select * from runs
       where parked_on = page.key order by priority, coalesce(slot, ready_at), id limit page.size) runs`,
    [pages.map(([key]) => key), pages.map(([, size]) => size)],
  );
}

/** The earlier runs that the schedule opened and that still wait. */
export function unstartedBefore(sql: Sql, run: Run): Promise<Run[]> {
  return sql.query(
    `select * from runs where pipeline = $1 and partition = $2 and finished_at is null and slot < $3
       and state in ('waiting', 'blocked', 'queued') and origin = 'schedule'`,
    [run.pipeline, run.partition, run.slot],
  );
}

/** The runs that a new slot would overlap. A backfill gives way to it, so that does not count. */
export function goingRuns(sql: Sql, pipeline: string, partition: string): Promise<{ id: number }[]> {
  return sql.query(
    `select id from runs where pipeline = $1 and partition = $2 and finished_at is null
       and state in ('queued', 'running') and origin <> 'backfill' order by state desc, id`,
    [pipeline, partition],
  );
}

export function runsOfEdges(sql: Sql, edges: PlannedEdge[]): Promise<Run[]> {
  return sql.query(
    `select runs.* from unnest($1::text[], $2::text[], $3::text[]) as wanted(pipeline, partition, slot_key),
       ${RUN_OF_PERIOD} runs`,
    [
      edges.map(({ pipeline }) => pipeline),
      edges.map(({ partition }) => partition),
      edges.map(({ key }) => key),
    ],
  );
}

/** In the order in which they started. */
export function runningRuns(sql: Sql, pipelines: string[]): Promise<Run[]> {
  return sql.query(
    "select * from runs where pipeline = any($1) and finished_at is null and state = 'running' order by started_at, id",
    [pipelines],
  );
}

/** A run whose tasks have been pruned still counts, if it succeeded. */
export function runsThatUsedEvent(sql: Sql, ids: number[], event: string): Promise<Run[]> {
  return sql.query(
    `select * from runs where id = any($1) and exists (
       select from event_uses where run_id = runs.id and (select name from events where seq = event_seq) = $2
         and coalesce((select state from tasks where run_id = runs.id and name = event_uses.task), runs.state) = 'succeeded'
       offset 0)`,
    [ids, event],
  );
}

/** The other runs of the same pipeline and partition whose periods overlap the window. */
export function runsOverlapping(sql: Sql, run: Run, from: Date, to: Date): Promise<{ id: number }[]> {
  // No slot lies further from its period than this, which lets the search go by the index on slots.
  const reach = run.cadence === "intraday" ? DAY : 31 * DAY;
  return sql.query(
    `select id from runs where pipeline = $1 and partition = $2 and slot between $3 and $4
       and period_end > $5 and period_start < $6 and id <> $7`,
    [run.pipeline, run.partition, later(from, -reach), later(to, reach), from, to, run.id],
  );
}

export function runsSince(sql: Sql, run: Run, from: Date): Promise<{ id: number }[]> {
  const text = "select id from runs where pipeline = $1 and partition = $2 and slot >= $3 and id <> $4";
  return sql.query(text, [run.pipeline, run.partition, from, run.id]);
}

/** Those that exist, by `wantedId`. */
export async function findWanted(sql: Sql, wanted: WantedRun[]): Promise<Map<string, Run>> {
  const runs = await sql.query<Run>(
    `select runs.* from unnest($1::text[], $2::text[], $3::text[]) as wanted(pipeline, partition, slot_key),
       ${RUN_OF_PERIOD} runs`,
    [
      wanted.map((one) => one.pipeline.name),
      wanted.map((one) => one.partition),
      wanted.map((one) => one.slot.key),
    ],
  );
  return new Map(runs.map((run) => [periodId(run.pipeline, run.partition, run.slotKey), run]));
}

/** A null partition stands for all. */
export type RunSubject = { pipeline: string; partition: string | null };

/** Slotted runs only. */
export function unstartedRuns(sql: Sql, subjects: RunSubject[]): Promise<Run[]> {
  return sql.query(
    `select distinct on (runs.id) runs.* from json_to_recordset($1) as s(pipeline text, partition text), lateral (
       (select * from runs where s.partition is null and pipeline = s.pipeline and finished_at is null offset 0)
       union all
       (select * from runs where pipeline = s.pipeline and partition = s.partition and finished_at is null offset 0)) runs
     where runs.state <> 'running' and runs.slot is not null`,
    [JSON.stringify(subjects)],
  );
}

/** For those of these pipelines that are removed: the runs that were waiting then. */
export function skippedByRemoval(sql: Sql, pipelines: string[]): Promise<Run[]> {
  return sql.query(
    `select runs.* from pipelines, lateral (select * from runs where pipeline = pipelines.name
       and finished_at = removed_at and state = 'skipped' and skip = 'retired' offset 0) runs
     where name = any($1) and removed_at is not null`,
    [pipelines],
  );
}

/** The runs, or the tasks of runs, that have places under a limit which `run` waits for. */
export function holdersOf(sql: Sql, key: string, run: Run): Promise<(Run & { task?: string })[]> {
  if (key.startsWith("runs:")) {
    const text =
      "select * from runs where pipeline = $1 and partition = $2 and finished_at is null and state = 'running' and not resting order by id";
    return sql.search(text, [run.pipeline, run.partition]);
  }
  return sql.search(
    `select runs.*, tasks.name as task from runs,
       lateral (select name from tasks where run_id = runs.id and holds::jsonb @> $1 offset 0) tasks
     where runs.finished_at is null and runs.state = 'running' order by runs.id limit 1000`,
    [JSON.stringify([{ key }])],
  );
}

/** The run that is most likely to satisfy a `fresh` edge. */
export function likeliestFreshParent(sql: Sql, edge: Edge): Promise<{ id: number }[]> {
  return sql.query(
    `select id from runs where pipeline = $1 and partition = $2 and slot >= $3
     order by state = 'scheduled', finished_at is not null, slot limit 1`,
    [edge.parentPipeline, edge.parentPartition, edge.parentSlot],
  );
}

export function timedOutRuns(sql: Sql, now: Date): Promise<Run[]> {
  return sql.query("select * from runs where timeout_at <= $1 order by timeout_at limit 100", [now]);
}

/** The runs of these pipelines that wait for one of these periods, by `periodId`. */
export function runsAwaiting(sql: Sql, pipelines: string[], periods: string[]): Promise<Run[]> {
  const text = "select * from runs where pipeline = any($1) and finished_at is null and awaits = any($2)";
  return sql.query(text, [pipelines, periods]);
}
