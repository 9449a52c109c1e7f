// Tables: logs.
import type { Delivery } from "../../platform/queue/queue.ts";
import type { Sql } from "../../platform/storage/database.ts";
import { type Expired, OF_EXPIRED } from "./runs/retention.ts";
import { idsOf } from "../../model/run.ts";

export interface LogRef {
  runId: number;
  task: string;
  generation: number;
  attempt: number;
}

/** A log is its parts in order of turn and number. */
export interface PartSize {
  turn: number;
  part: number;
  bytes: number;
  lineEnds: number;
}

/** Either `packed`, which is gzipped, or `text`. */
export interface PartContent {
  text: string;
  packed: Buffer | null;
}

export interface LogPart extends Omit<PartSize, "turn">, PartContent {
  /** Past the size that is kept once `retention.logs` is over. */
  surplus: boolean;
}

/** The end of a log that has outgrown its limit. It sorts last, and replaces that of an earlier turn. */
export const TAIL_PART = 2 ** 31 - 1;

const valuesOf = ({ runId, task, generation, attempt }: LogRef): unknown[] => [
  runId,
  task,
  generation,
  attempt,
];
const OF_ATTEMPT = "run_id = $1 and task = $2 and generation = $3 and attempt = $4";

/** Refused, silently, once the task has moved on to another turn. */
export async function writeLogPart(
  sql: Sql,
  log: LogRef,
  { turn }: Delivery,
  { part, text, packed, bytes, lineEnds, surplus }: LogPart,
  now: Date,
): Promise<void> {
  await sql.query(
    `with leased as (select from tasks where run_id = $1 and name = $2 and turn = $5 and worker is not null),
     earlier_tail as (
       delete from logs where $6 = ${TAIL_PART} and ${OF_ATTEMPT} and part = $6 and turn < $5
         and exists (select from leased))
     insert into logs (run_id, task, generation, attempt, turn, part, text, packed, bytes, line_ends, surplus_since)
     select $1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11 from leased
     on conflict (run_id, task, generation, attempt, turn, part) do update
     set (text, packed, bytes, line_ends, surplus_since) =
       (excluded.text, excluded.packed, excluded.bytes, excluded.line_ends, excluded.surplus_since)`,
    [...valuesOf(log), turn, part, text, packed, bytes, lineEnds, surplus ? now : null],
  );
}

/** Drops what the attempt's earlier turns wrote after the turn `kept`. It is refused as `writeLogPart` is. */
export async function rewindLog(sql: Sql, log: LogRef, { turn }: Delivery, kept: number): Promise<void> {
  await sql.query(
    `delete from logs where ${OF_ATTEMPT} and turn > $6 and turn < $5
       and exists (select from tasks where run_id = $1 and name = $2 and turn = $5 and worker is not null)`,
    [...valuesOf(log), turn, kept],
  );
}

/** Without any tail. */
export async function loggedBytes(sql: Sql, log: LogRef): Promise<number> {
  const [sum] = await sql.query<{ bytes: number }>(
    `select coalesce(sum(coalesce(bytes, octet_length(text))), 0) as bytes from logs
     where ${OF_ATTEMPT} and part < ${TAIL_PART}`,
    valuesOf(log),
  );
  return sum!.bytes;
}

export function partSizes(sql: Sql, log: LogRef): Promise<PartSize[]> {
  return sql.query(
    `select turn, part, coalesce(bytes, octet_length(text)) as bytes,
       coalesce(line_ends, octet_length(text) - octet_length(replace(text, e'\\n', ''))) as line_ends
     from logs where ${OF_ATTEMPT} order by turn, part`,
    valuesOf(log),
  );
}

export function readParts(
  sql: Sql,
  log: LogRef,
  first: PartSize,
  last: PartSize,
): Promise<(PartContent & Pick<PartSize, "turn" | "part">)[]> {
  return sql.query(
    `select turn, part, text, packed from logs
     where ${OF_ATTEMPT} and (turn, part) >= ($5, $6) and (turn, part) <= ($7, $8)`,
    [...valuesOf(log), first.turn, first.part, last.turn, last.part],
  );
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

/** A long log that has not been written to since `before`. It is locked, so that only one scheduler shortens it. */
export function longLogBefore(tx: Sql, before: Date): Promise<LogRef[]> {
  return tx.query(
    `select run_id, task, generation, attempt from logs old
     where surplus_since < $1 and not exists (
       select from logs where (run_id, task, generation, attempt) = (old.run_id, old.task, old.generation, old.attempt)
         and surplus_since >= $1)
     order by surplus_since limit 1 for update`,
    [before],
  );
}

export async function replaceLog(tx: Sql, log: LogRef, text: string): Promise<void> {
  await tx.query(`delete from logs where ${OF_ATTEMPT}`, valuesOf(log));
  await tx.query(
    "insert into logs (run_id, task, generation, attempt, turn, part, text) values ($1, $2, $3, $4, 0, 0, $5)",
    [...valuesOf(log), text],
  );
}

/** A few rows at a time, since each can be a megabyte. */
export async function deleteExpiredLogs(sql: Sql, runs: Expired[]): Promise<void> {
  const step = 500;
  const text = `delete from logs where ctid = any (array(select logs.ctid from logs, ${OF_EXPIRED} limit ${step})) returning 1`;
  const values = [idsOf(runs), runs.map((run) => run.generation)];
  for (let deleted = step; deleted === step;) deleted = (await sql.search(text, values)).length;
}
