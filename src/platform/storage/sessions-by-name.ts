import type { Sql } from "./database.ts";

/** Ends whatever the sessions of that `application_name` are doing. Behind a pooler an idle one may be passed on, so it is spared. */
export async function endSessions(sql: Sql, name: string): Promise<void> {
  await sql.query(
    "select pg_terminate_backend(pid, 5000) from pg_stat_activity where application_name = $1 and state <> 'idle'",
    [name],
  );
}
