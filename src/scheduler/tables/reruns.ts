// Tables: reruns. A row records one request for a rerun or a backfill. Its id is the `groupId` of its runs.
import type { Rows } from "../../model/rows.ts";
import type { Run } from "../../model/run.ts";
import type { Sql } from "../../platform/storage/database.ts";
import { ONE_STEP } from "../../platform/storage/rows.ts";
import type { Rename } from "../../model/renames.ts";

type RunLists = Record<"runIds" | "askedRunIds" | "heldRunIds" | "staleRunIds", number[]>;

export interface Rerun extends RunLists, Omit<Rows["reruns"], keyof RunLists | "takenAlong"> {
  /** Its runs that were already waiting to start, as they were then. */
  takenAlong: Pick<Run, "id" | "state" | "held" | "groupId" | "generation">[];
}

export async function loadRerun(sql: Sql, id: string): Promise<Rerun | undefined> {
  return (await sql.query<Rerun>("select * from reruns where id = $1", [id]))[0];
}

export async function insertRerun(
  sql: Sql,
  rerun: Partial<Rerun> & Pick<Rerun, "id" | "kind" | "requestedBy" | "createdAt">,
): Promise<void> {
  const { id, kind, subject, requestedBy, createdAt, excluded = [], ownersTold = false } = rerun;
  const lists = [rerun.takenAlong, rerun.runIds, rerun.askedRunIds, rerun.heldRunIds, rerun.staleRunIds];
  const json = lists.map((list = []) => JSON.stringify(list));
  await sql.query(
    `insert into reruns (id, kind, subject, requested_by, created_at, excluded, owners_told, taken_along,
       run_ids, asked_run_ids, held_run_ids, stale_run_ids)
     values ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12)`,
    [id, kind, subject, requestedBy, createdAt, excluded, ownersTold, ...json],
  );
}

/** Notes which runs a cancelled rerun gave back, and which of those are now held. */
export function recordGivenBack(sql: Sql, id: string, runIds: number[], heldIds: number[]): Promise<unknown> {
  return sql.query(
    `with held as (update reruns set held_run_ids = held_run_ids || $3::jsonb where id = $1)
     update progress_runs set called_off = true where key = $1 and run_id = any($2)`,
    [id, runIds, JSON.stringify(heldIds)],
  );
}

/** The runs that a rerun left out, and that are still held. */
export function runsHeldBy(sql: Sql, id: string): Promise<Run[]> {
  return sql.query(
    `select runs.* from reruns, jsonb_array_elements_text(held_run_ids) as held_id join runs on runs.id = held_id::bigint
     where reruns.id = $1 and held`,
    [id],
  );
}

/** The pipelines of the runs that a rerun left out, and that are still stale. */
export function pipelinesLeftStale(sql: Sql, id: string): Promise<Pick<Run, "pipeline">[]> {
  return sql.query(
    `select pipeline from reruns, jsonb_array_elements_text(stale_run_ids) with ordinality as stale_run (id, position)
     join runs on runs.id = stale_run.id::bigint where reruns.id = $1 and stale group by pipeline order by min(position)`,
    [id],
  );
}

/** Takes the oldest reruns that their pipelines' owners have not heard of. */
export function claimUntoldReruns(sql: Sql, most: number): Promise<Rerun[]> {
  return sql.query(
    `update reruns set owners_told = true
     where id in (select id from reruns where not owners_told order by created_at limit $1 for update skip locked)
     returning *`,
    [most],
  );
}

export async function runsAskedAboutSince(sql: Sql, since: Date): Promise<number[]> {
  const rows = await sql.query<{ ids: number[] }>(
    "select asked_run_ids as ids from reruns where asked_run_ids <> '[]' and created_at > $1",
    [since],
  );
  return rows.flatMap(({ ids }) => ids);
}

export function pruneReruns(sql: Sql, before: Date): Promise<unknown[]> {
  return sql.search(
    `delete from reruns where ctid = any (array(select ctid from reruns
     where created_at < $1 ${ONE_STEP})) returning 1`,
    [before],
  );
}

export function renameInReruns(sql: Sql, { from, to }: Rename): Promise<unknown> {
  const text = "update reruns set excluded = array_replace(excluded, $1, $2) where $1 = any (excluded)";
  return sql.query(text, [from, to]);
}

/** For a large rerun: runs that it found waiting, which were not when its plan was made. */
export function addTakenAlong(sql: Sql, id: string, runs: Rerun["takenAlong"]): Promise<unknown> {
  const text = "update reruns set taken_along = taken_along || $2::jsonb where id = $1";
  return sql.query(text, [id, JSON.stringify(runs)]);
}

/** For a large rerun: runs that it was to create exist already, under other ids. */
export function replaceRunIds(sql: Sql, id: string, ids: Map<number, number>): Promise<unknown> {
  return sql.query(
    `with followed as (update progress_runs set run_id = ($2::jsonb ->> run_id::text)::bigint
       where key = $1 and run_id = any ($3))
     update reruns set run_ids = (select jsonb_agg(coalesce($2::jsonb -> (run_id #>> '{}'), run_id) order by position)
       from jsonb_array_elements(run_ids) with ordinality as listed (run_id, position))
     where id = $1`,
    [id, JSON.stringify(Object.fromEntries(ids)), [...ids.keys()]],
  );
}

export function letOwnersHear(sql: Sql, id: string): Promise<unknown> {
  return sql.query("update reruns set owners_told = false where id = $1", [id]);
}
