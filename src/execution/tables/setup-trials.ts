// Tables: setup_trials.
import type { Rows } from "../../model/rows.ts";
import type { Sql } from "../../platform/storage/database.ts";

export type SetupTrial = Pick<Rows["setup_trials"], "files" | "setup">;

/** Asks for a trial, unless there is one for these files. */
export async function requestTrial(sql: Sql, { files, setup }: SetupTrial, queues: string[]): Promise<void> {
  await sql.query(
    "insert into setup_trials (files, setup, queues) values ($1, $2, $3) on conflict do nothing",
    [files, setup, queues],
  );
}

/** `abandoned`: no worker has taken it up, or over from one that died. */
export async function trialState(
  sql: Sql,
  files: string,
): Promise<
  (Pick<Rows["setup_trials"], "worker" | "finished" | "error"> & { abandoned: boolean }) | undefined
> {
  const rows = await sql.query<
    Pick<Rows["setup_trials"], "worker" | "finished" | "error"> & { abandoned: boolean }
  >(
    `select worker, finished, error,
       seen_at < now() - case when worker is null then interval '10 seconds' else interval '30 seconds' end as abandoned
     from setup_trials where files = $1`,
    [files],
  );
  return rows[0];
}

export async function deleteTrial(sql: Sql, files: string): Promise<void> {
  await sql.query("delete from setup_trials where files = $1", [files]);
}

/** The trials that this worker has in hand: it keeps its own, and takes those of its queues (`*`: any) that nobody has. */
export function claimTrials(sql: Sql, worker: string, queues: string[]): Promise<SetupTrial[]> {
  return sql.query(
    `update setup_trials set worker = $1, seen_at = now() where not finished and (queues && $2 or '*' = any($2))
       and (worker is null or worker = $1 or seen_at < now() - interval '15 seconds') returning files, setup`,
    [worker, queues],
  );
}

export async function finishTrial(
  sql: Sql,
  files: string,
  worker: string,
  error: string | null,
): Promise<void> {
  const text =
    "update setup_trials set finished = true, error = $3, seen_at = now() where files = $1 and worker = $2";
  await sql.query(text, [files, worker, error]);
}

/** Those whose release may be about to take effect. A deploy that was overtaken or interrupted leaves its trial behind. */
export function filesOnTrial(sql: Sql): Promise<{ files: string }[]> {
  return sql.query(
    "select files from setup_trials where error is null and (not finished or seen_at > now() - interval '30 seconds')",
  );
}
