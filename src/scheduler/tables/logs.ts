// Tables: logs.
import type { Delivery } from "../../platform/queue/queue.ts";
import type { Sql } from "../../platform/storage/database.ts";
import { type Expired, OF_EXPIRED } from "./runs/retention.ts";
import { LIMITS } from "../../model/limits.ts";
import { idsOf } from "../../model/run.ts";

export interface LogPart {
  part: number;
  text: string;
}

interface LogRef {
  runId: number;
  task: string;
  /** Both default to the latest that wrote anything. */
  generation?: number | undefined;
  attempt?: number | undefined;
}

/** Refused, silently, once the task has moved on to another turn. */
export async function writeLog(
  sql: Sql,
  { runId, name, turn }: Delivery,
  generation: number,
  attempt: number,
  parts: LogPart[],
): Promise<void> {
  await sql.query(
    `insert into logs (run_id, task, generation, attempt, turn, part, text)
     select run_id, name, $4, $5, turn, p.part, p.text from tasks, unnest($6::int[], $7::text[]) as p(part, text)
     where run_id = $1 and name = $2 and turn = $3 and worker is not null
     on conflict (run_id, task, generation, attempt, turn, part) do update set text = excluded.text`,
    [runId, name, turn, generation, attempt, parts.map((one) => one.part), parts.map((one) => one.text)],
  );
}

/**
 * Drops what the attempt's earlier turns wrote after the turn `kept`. Each turn keeps only its own part within the
 * limit, so the middle of the rest is cut here. It is refused as `writeLog` is.
 */
export async function rewindLog(
  sql: Sql,
  { runId, name, turn }: Delivery,
  generation: number,
  attempt: number,
  kept: number,
): Promise<void> {
  await sql.query(
    `with parts as (
       select ctid as place, turn, part, octet_length(text) as size from logs
       where run_id = $1 and task = $2 and generation = $4 and attempt = $5 and turn < $3
         and exists (select from tasks where run_id = $1 and name = $2 and turn = $3 and worker is not null)
     ), middle as (
       select place, row_number() over (order by turn, part) as nth from (
         select *, sum(size) over (order by turn, part) - size as above,
           sum(size) over (order by turn desc, part desc) - size as below
         from parts where turn <= $6) sized
       where above >= $7 and below >= $7
     ), gap as (
       update logs set text = $8 where ctid = (select place from middle where nth = 1) and text <> $8
     )
     delete from logs where ctid = any (array(
       select place from parts where turn > $6 union all select place from middle where nth > 1))`,
    [runId, name, turn, generation, attempt, kept, LIMITS.logBytes / 2, "\n… lines left out …\n"],
  );
}

export async function readLog(sql: Sql, { runId, task, generation, attempt }: LogRef): Promise<string> {
  const parts = await sql.query<{ text: string }>(
    `select text from logs where run_id = $1 and task = $2 and (generation, attempt) = (
       select generation, attempt from logs where run_id = $1 and task = $2
         and generation = coalesce($3, generation) and attempt = coalesce($4, attempt)
       order by generation desc, attempt desc limit 1)
     order by turn, part`,
    [runId, task, generation ?? null, attempt ?? null],
  );
  return parts.map((part) => part.text).join("");
}

type RecordedAttempt = { generation: number; attempt: number; error: string | null };

/** A task's attempts that left a log or an error, oldest first. */
export function recordedAttempts(sql: Sql, runId: number, task: string): Promise<RecordedAttempt[]> {
  return sql.query(
    `select generation, attempt, max(error) as error from (
       select generation, attempt, null as error from logs where run_id = $1 and task = $2
       union all
       select generation, attempt, error from failed_attempts where run_id = $1 and task = $2
     ) known group by generation, attempt order by generation, attempt`,
    [runId, task],
  );
}

/** A few rows at a time, since each can be half a megabyte. */
export async function deleteExpiredLogs(sql: Sql, runs: Expired[]): Promise<void> {
  const step = 500;
  const text = `delete from logs where ctid = any (array(select logs.ctid from logs, ${OF_EXPIRED} limit ${step})) returning 1`;
  const values = [idsOf(runs), runs.map((run) => run.generation)];
  for (let deleted = step; deleted === step;) deleted = (await sql.search(text, values)).length;
}
