import { deadlineAfter } from "../../model/calendar/deadline.ts";
import type { Sla } from "../../model/pipeline.ts";
import type { Run } from "../../model/run.ts";
import { slotDeadline } from "../../model/schedules/slot-deadline.ts";
import type { AlertWork } from "../incidents/incident-store.ts";

/** A deadline binds the first try at work that was due, not a backfill or a rerun of something long past. */
const IS_BOUND = "generation = 1 and origin not in ('backfill', 'rerun')";

async function taskDeadlines(
  { tx, catalog }: AlertWork,
  runIds: number[],
): Promise<{ id: number; task: string; due: Date }[]> {
  const timed = [...catalog.pipelines.values()].filter((pipeline) => pipeline.tasks.some((task) => task.sla));
  if (timed.length === 0) return [];
  const runs = await tx.query<
    Pick<Run, "id" | "pipeline" | "slot" | "zone" | "createdAt"> & { lastParent: Date | null }
  >(
    `select id, pipeline, slot, zone, created_at,
       (select max(parent_slot) from edges where child_id = id and parent_key <> 'fresh'
         and parent_pipeline <> pipeline) as last_parent
     from runs where id = any ($1) and pipeline = any ($2)`,
    [runIds, timed.map((pipeline) => pipeline.name)],
  );
  return runs.flatMap(({ id, pipeline, slot, zone, createdAt, lastParent }) => {
    const definition = catalog.pipelines.get(pipeline)!;
    const needs = lastParent ? [{ pipeline: "", key: "", slot: lastParent }] : [];
    const dueOf = (sla: Sla): Date =>
      slot ? slotDeadline(definition, sla, { at: slot, zone }, needs) : deadlineAfter(sla, createdAt, zone);
    return definition.tasks.flatMap(({ name, sla }) => (sla ? [{ id, task: name, due: dueOf(sla) }] : []));
  });
}

/** Gives these runs a row for each SLA. Until a run starts, its rows follow edits to the definition. */
export async function trackDeadlines(work: AlertWork, runIds: number[]): Promise<void> {
  if (runIds.length === 0) return;
  await work.tx.query(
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
    [runIds, JSON.stringify(await taskDeadlines(work, runIds)), work.now],
  );
}

/** A new definition can move or remove runs that have not started, and a pause changes every forecast. */
export async function retrackDeadlines(work: AlertWork, pausesChanged: boolean): Promise<void> {
  const { tx, now } = work;
  const [open] = await tx.query<{ ids: number[] }>(
    "select coalesce(array_agg(id), '{}') as ids from runs where finished_at is null and started_at is null",
  );
  await trackDeadlines(work, open!.ids);
  await tx.query(
    "delete from deadlines where check_at is not null and not exists (select from runs where id = run_id)",
  );
  if (pausesChanged) await tx.query("update deadlines set check_at = $1 where check_at > $1", [now]);
}
