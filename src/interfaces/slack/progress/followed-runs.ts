import { isFinalRun, type Run } from "../../../model/run.ts";
import type { Sql } from "../../../platform/storage/database.ts";

/** A run as its progress message tells of it. */
export interface FollowedRun extends Run {
  /** It has been rerun under another message since. */
  superseded: boolean;
  /** Its rerun was cancelled before it began, so it is as it was before. */
  calledOff: boolean;
}

type Outcome = Pick<Run, "state" | "reason" | "startedAt" | "finishedAt">;

/** In order, as they are now. */
export function followedRuns(sql: Sql, key: string): Promise<FollowedRun[]> {
  return sql.query(
    `select runs.*, runs.generation > followed.generation and not called_off as superseded, called_off
     from progress_runs followed join runs on runs.id = followed.run_id where followed.key = $1 order by followed.position`,
    [key],
  );
}

/** A group's message tells of its own generation of each run, whatever anyone has done with that run since. */
export async function asTheGroupLeftThem(
  sql: Sql,
  key: string,
  runs: FollowedRun[],
  now: Date,
): Promise<Run[]> {
  const earlier = await sql.query<Outcome & { id: number }>(
    `select run_id as id, state, reason, started_at, finished_at
     from progress_runs join generations using (run_id, generation) where key = $1`,
    [key],
  );
  const outcomes = new Map(earlier.map((outcome) => [outcome.id, outcome]));
  const [asked] = await sql.query<Pick<Run, "origin" | "startedBy">>(
    "select split_part(kind, ' ', 1) as origin, requested_by as started_by from reruns where id = $1",
    [key],
  );
  return runs.map((run) => {
    if (!run.calledOff) return { ...run, ...asked, ...outcomes.get(run.id) };
    const stays = isFinalRun(run.state) || run.state === "blocked";
    const reason = `Its rerun was cancelled, so it ${stays ? `stays ${run.state}` : "goes on as it would have"}.`;
    return { ...run, ...asked, state: "cancelled", reason, finishedAt: run.finishedAt ?? now };
  });
}

/** The pipelines that a rerun has left stale so far: by leaving them out, or by being cancelled before it reached them. */
export async function leftStaleBy(sql: Sql, key: string, followed: FollowedRun[]): Promise<string[]> {
  const leftOut = await sql.query<Pick<Run, "pipeline">>(
    `select pipeline from reruns, jsonb_array_elements_text(stale_run_ids) with ordinality as stale_run (id, position)
     join runs on runs.id = stale_run.id::bigint where reruns.id = $1 and stale group by pipeline order by min(position)`,
    [key],
  );
  const unreached = followed.filter((run) => run.calledOff && run.stale);
  return [...new Set([...unreached, ...leftOut].map(({ pipeline }) => pipeline))];
}

/** The runs that a rerun left out, and that nobody has released yet. */
export function heldBy(sql: Sql, key: string): Promise<Run[]> {
  return sql.query(
    `select runs.* from reruns, jsonb_array_elements_text(held_run_ids) as held_id join runs on runs.id = held_id::bigint
     where reruns.id = $1 and held`,
    [key],
  );
}
