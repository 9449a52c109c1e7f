import type { Sql } from "../../platform/storage/database.ts";
import type { TimetableKey } from "../planner/timetable-edit.ts";
import type { Rows } from "../../model/rows.ts";
import type { Timetable } from "../../model/slot.ts";
import type { Rename } from "../../model/renames.ts";

// Tables: timetables.

/** Of these pipelines, or of all. */
export function loadTimetables(
  sql: Sql,
  pipelines?: string[],
): Promise<(TimetableKey & { start: Date; eras: string })[]> {
  return sql.query(
    "select pipeline, partition, start, eras::text from timetables where $1::text[] is null or pipeline = any ($1)",
    [pipelines ?? null],
  );
}

/** When the next slot, task, limit or timeout of a run falls due. */
export async function nextDue(sql: Sql): Promise<Date | undefined> {
  const [row] = await sql.query<{ due: Date | null }>(
    `select least((select min(due_at) from timetables), (select min(due_at) from tasks),
       (select min(due_at) from limits), (select min(timeout_at) from runs)) as due`,
  );
  return row!.due ?? undefined;
}

/** How far a timetable has been handled: `dueAt` is its next slot. */
export type Cursor = Pick<Rows["timetables"], "pipeline" | "partition" | "dueAt">;

export function dueCursors(sql: Sql, after: Date | null, until: Date, most: number): Promise<Cursor[]> {
  return sql.query(
    "select pipeline, partition, due_at from timetables where due_at > $1 and due_at <= $2 order by due_at limit $3",
    [after ?? "-infinity", until, most],
  );
}

export function moveCursors(sql: Sql, cursors: Cursor[]): Promise<unknown> {
  return sql.query(
    `update timetables set due_at = c."dueAt"
     from json_to_recordset($1) as c(pipeline text, partition text, "dueAt" timestamptz)
     where timetables.pipeline = c.pipeline and timetables.partition = c.partition`,
    [JSON.stringify(cursors)],
  );
}

/** A cursor that is behind stays there, so that no slot is left unhandled. */
export function saveTimetables(
  sql: Sql,
  rows: (TimetableKey & Timetable & { due: Date | undefined })[],
  now: Date,
): Promise<unknown> {
  return sql.query(
    `insert into timetables (pipeline, partition, start, eras, due_at)
     select * from json_to_recordset($1) as t(pipeline text, partition text, start timestamptz, eras json, due timestamptz)
     on conflict (pipeline, partition) do update set start = excluded.start, eras = excluded.eras,
       due_at = least(excluded.due_at, case when timetables.due_at <= $2 then timetables.due_at end)`,
    [JSON.stringify(rows), now],
  );
}

/** Those of these pipelines, in one partition or all, that have a slot before `time` still to handle. */
export function timetablesDueBefore(
  sql: Sql,
  pipelines: string[],
  partition: string | null,
  time: Date,
): Promise<Cursor[]> {
  return sql.query(
    `select pipeline, partition, due_at from timetables
     where pipeline = any ($1) and ($2::text is null or partition = $2) and due_at < $3`,
    [pipelines, partition, time],
  );
}

/** When the planner is due to create its next run. A time in the past means that it lags. */
export async function nextPlanningDue(sql: Sql): Promise<Date | null> {
  const [row] = await sql.query<{ due: Date | null }>("select min(due_at) as due from timetables");
  return row!.due;
}

/** Replaces the old name's timetables with these, under the new name. Their cursors stay where they are. */
export function moveTimetables(
  sql: Sql,
  { from, to }: Rename,
  rows: (Timetable & { partition: string })[],
): Promise<unknown> {
  return sql.query(
    `with old as (delete from timetables where pipeline = $1 returning partition, due_at)
     insert into timetables (pipeline, partition, start, eras, due_at)
     select $2, partition, start, eras, due_at
     from json_to_recordset($3) as t(partition text, start timestamptz, eras json) join old using (partition)
     on conflict (pipeline, partition) do update set start = excluded.start, eras = excluded.eras,
       due_at = least(excluded.due_at, timetables.due_at)`,
    [from, to, JSON.stringify(rows)],
  );
}

/** Has every slot since the pipeline's start handled again. Those that have run are left alone. */
export function rewindCursors(sql: Sql, pipeline: string): Promise<unknown> {
  return sql.query("update timetables set due_at = start where pipeline = $1 and start < due_at", [pipeline]);
}
