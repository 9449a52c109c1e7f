// Tables: large_operation, large_steps.
import type { Rename } from "../../model/renames.ts";
import type { Rows } from "../../model/rows.ts";
import type { Run } from "../../model/run.ts";
import type { Sql } from "../../platform/storage/database.ts";
import type { RerunOrigin } from "../planner/apply-cascade.ts";
import type { Rerun } from "./reruns.ts";

export interface Operation {
  /** Goes up by one with each operation. */
  serial: number;
  /** The rerun's id, or the key of the progress message whose runs are cancelled. Null once it is done. */
  key: string | null;
  /** Null for a cancel. */
  cause: (Omit<RerunOrigin, "fromTask"> & { fromTask?: string | undefined }) | null;
}

export interface Step extends Omit<Rows["large_steps"], "position" | "detail"> {
  detail: {
    /** Of a run that is to be created: what `slotOf` needs, with times in epoch milliseconds. */
    slot?: Pick<Run, "date" | "zone" | "cadence"> & { times: [at: number, start: number, end: number] };
    /** It had not started when the plan was made. */
    open?: boolean | undefined;
    /** It reruns from the cause's task. */
    fromTask?: boolean | undefined;
    /** Its children that need only tasks which it keeps. */
    keptFor?: number[] | undefined;
    /** For a cancel: the generation to stop, and how the run was if the rerun only took it along. */
    generation?: number;
    was?: Rerun["takenAlong"][number] | undefined;
  };
}

/**
 * Whether the child of a row of `edges` must wait for a step: one that reruns or creates its parent, or one that cancels
 * the child itself. Each is written so that it can only be a look-up by its own index.
 */
export const AWAITS_STEP = `((select key is not null from large_operation) and (
  coalesce((select bool_or(action = 'rerun') from large_steps where run_id = edges.parent_id), false)
  or exists (select from large_steps where run_id = edges.child_id and action = 'cancel-waiting' offset 0)
  or exists (select from large_steps step where action = 'rerun' and step.slot_key = edges.parent_key
    and step.pipeline = edges.parent_pipeline and step.partition = edges.parent_partition offset 0)))`;

/** `idleFor`: the milliseconds since its last step. */
export async function loadOperation(sql: Sql): Promise<Operation & { idleFor: number }> {
  const text = `select serial, key, cause, extract(epoch from clock_timestamp() - worked_at) * 1000 as idle_for
    from large_operation`;
  return (await sql.query<Operation & { idleFor: number }>(text, []))[0]!;
}

/** False if another has been accepted since the one numbered `after`. */
export async function beginOperation(
  sql: Sql,
  after: number,
  { key, cause }: Omit<Operation, "serial">,
): Promise<boolean> {
  const rows = await sql.query(
    "update large_operation set serial = serial + 1, key = $2, cause = $3 where serial = $1 and key is null returning 1",
    [after, key, cause && JSON.stringify(cause)],
  );
  return rows.length > 0;
}

/** Notes that it is being worked on. False if it is done. */
export async function touchOperation(sql: Sql, serial: number): Promise<boolean> {
  const text =
    "update large_operation set worked_at = clock_timestamp() where serial = $1 and key is not null returning 1";
  return (await sql.query(text, [serial])).length > 0;
}

export function endOperation(sql: Sql): Promise<unknown> {
  return sql.query("update large_operation set key = null, cause = null", []);
}

export function insertSteps(sql: Sql, steps: Step[], first: number): Promise<unknown> {
  return sql.query(
    `insert into large_steps (position, action, run_id, pipeline, partition, slot_key, detail)
     select $2::int + n, action, "runId", pipeline, partition, "slotKey", detail
     from rows from (json_to_recordset($1) as (action text, "runId" bigint, pipeline text, partition text, "slotKey" text,
       detail json)) with ordinality as step (action, "runId", pipeline, partition, "slotKey", detail, n)`,
    [JSON.stringify(steps), first],
  );
}

/** The next ones, in order. They are gone once the transaction commits, and back if it does not. */
export function takeSteps(sql: Sql, most: number): Promise<Step[]> {
  return sql.query(
    `with taken as (delete from large_steps
       where position = any (array(select position from large_steps order by position limit $1)) returning *)
     select * from taken order by position`,
    [most],
  );
}

export async function hasStep(sql: Sql, runId: number): Promise<boolean> {
  return (await sql.query("select from large_steps where run_id = $1", [runId])).length > 0;
}

/** The runs that only wait for a place, although they must now wait for a step. */
export function queuedTooSoon(sql: Sql): Promise<{ id: number }[]> {
  return sql.search(
    `select id from runs where finished_at is null and state = 'queued'
       and exists (select from edges where child_id = runs.id and ${AWAITS_STEP} offset 0) order by id`,
  );
}

export function renameInSteps(sql: Sql, { from, to }: Rename): Promise<unknown> {
  return sql.query("update large_steps set pipeline = $2 where pipeline = $1", [from, to]);
}
