// Tables: beats, ping_addresses.
import type { Rows } from "../../model/rows.ts";
import type { PipelinePartition, Run } from "../../model/run.ts";
import type { Sql } from "../../platform/storage/database.ts";
import { ONE_STEP } from "../../platform/storage/rows.ts";
import type { Rename } from "../../model/renames.ts";

export type StoredBeat = Rows["beats"];

export function insertBeat(sql: Sql, beat: Omit<StoredBeat, "id">): Promise<unknown> {
  const { runId, generation, pipeline, partition, execution, status, exitCode, log, receivedAt } = beat;
  return sql.query(
    `insert into beats (run_id, generation, pipeline, partition, execution, status, exit_code, log, received_at)
     values ($1, $2, $3, $4, $5, $6, $7, $8, $9)`,
    [runId, generation, pipeline, partition, execution, status, exitCode, log, receivedAt],
  );
}

export function deleteBeat(sql: Sql, id: number): Promise<unknown> {
  return sql.query("delete from beats where id = $1", [id]);
}

export function beatOfExecution(sql: Sql, of: PipelinePartition, execution: string): Promise<StoredBeat[]> {
  const text = "select * from beats where pipeline = $1 and partition = $2 and execution = $3";
  return sql.query(text, [of.pipeline, of.partition, execution]);
}

export function newestBeat(sql: Sql, { pipeline, partition }: PipelinePartition): Promise<StoredBeat[]> {
  const text = "select * from beats where pipeline = $1 and partition = $2 order by id desc limit 1";
  return sql.query(text, [pipeline, partition]);
}

/** The one that decides this generation: a success, or a failure, or else the first start, so that restarts put nothing off. */
export function beatOfRun(
  sql: Sql,
  { id, generation }: Pick<Run, "id" | "generation">,
): Promise<StoredBeat[]> {
  return sql.query(
    `select * from beats where run_id = $1 and generation = $2
     order by status = 'succeeded' desc, status = 'failed' desc, id limit 1`,
    [id, generation],
  );
}

/** The open runs that have heard nothing yet, oldest first. */
export function runsWithoutBeat(sql: Sql, { pipeline, partition }: PipelinePartition): Promise<Run[]> {
  return sql.query(
    `select * from runs where pipeline = $1 and partition = $2 and finished_at is null and state <> 'scheduled'
       and stopping is null and succeeded_at is null
       and not exists (select from beats where run_id = runs.id and generation = runs.generation)
     order by id`,
    [pipeline, partition],
  );
}

export function pruneBeats(sql: Sql, before: Date): Promise<unknown[]> {
  return sql.search(
    `delete from beats where ctid = any (array(select ctid from beats where received_at < $1
       and (select finished_at from runs where id = run_id) < $1 ${ONE_STEP})) returning 1`,
    [before],
  );
}

/** False if the pipeline has an address that is not to be replaced. */
export async function savePingAddress(
  sql: Sql,
  pipeline: string,
  hash: string,
  replace: boolean,
): Promise<boolean> {
  const text = `insert into ping_addresses (pipeline, hash) values ($1, $2)
    on conflict (pipeline) do update set hash = $2 where $3 returning 1`;
  return (await sql.query(text, [pipeline, hash, replace])).length > 0;
}

export function pipelineAtAddress(sql: Sql, hash: string): Promise<{ pipeline: string }[]> {
  return sql.query("select pipeline from ping_addresses where hash = $1", [hash]);
}

/** Where both names have an address or an execution, the new name keeps its own. */
export async function renameInBeats(sql: Sql, { from, to }: Rename): Promise<void> {
  await sql.query(
    `update beats set pipeline = $2 where pipeline = $1 and not exists (
       select from beats twin where twin.pipeline = $2 and twin.partition = beats.partition and twin.execution = beats.execution)`,
    [from, to],
  );
  await sql.query(
    `update ping_addresses set pipeline = $2
     where pipeline = $1 and not exists (select from ping_addresses where pipeline = $2)`,
    [from, to],
  );
}
