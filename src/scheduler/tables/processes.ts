// Tables: processes.
import type { Sql } from "../../platform/storage/database.ts";

/** Records a live process of any role, with the pipelines of the folder that it was started with. */
export async function saveProcess(sql: Sql, id: string, project: string, pipelines: string[]): Promise<void> {
  await sql.query(
    `insert into processes (id, project, pipelines, seen_at) values ($1, $2, $3, clock_timestamp())
     on conflict (id) do update set project = $2, pipelines = $3, seen_at = excluded.seen_at`,
    [id, project, pipelines],
  );
}

export function liveProcesses(sql: Sql): Promise<{ project: string; pipelines: string[] }[]> {
  return sql.query(
    "select project, pipelines from processes where seen_at > clock_timestamp() - interval '25 seconds'",
  );
}

/** With it go the rows of processes that were killed. */
export async function deleteProcess(sql: Sql, id: string): Promise<void> {
  await sql.query("delete from processes where id = $1 or seen_at < now() - interval '1 hour'", [id]);
}
