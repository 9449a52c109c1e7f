import type { Logger } from "pino";
import { MINUTE, SECOND } from "../../model/clock.ts";
import type { DatabaseClock } from "./clock.ts";
import { type Database, type Sql, watchSql } from "./database.ts";
import { SESSION_MARK } from "./postgres.ts";

const LOOK_EVERY = 2 * SECOND;

/**
 * Ends Signalbox's own sessions that hold locks while they wait for a frozen or cut-off process. No timeout of
 * Postgres covers a session that is half-way through sending a result or reading a statement. One that waits for a
 * synchronous standby is left alone: ending it would show others a commit that a failover can still undo.
 */
function endAbandonedSessions(sql: Sql): Promise<{ pid: number; address: string | null }[]> {
  return sql.query(
    `with silent as materialized (
       select pid, host(client_addr) as address, state, clock_timestamp() - state_change as waited from pg_stat_activity
       where datname = current_database() and usename = session_user and xact_start is not null
         and wait_event_type = 'Client' and state_change < clock_timestamp() - interval '3 s'
     ), abandoned as materialized (
       select pid, address from silent
       where pid in (select pid from pg_locks where locktype = 'advisory' and classid = 0 and objid = ${SESSION_MARK})
         and (waited > interval '20 s' or (state = 'active' or waited > interval '10 s') and exists (
           select from pg_locks waiting where not granted and silent.pid = any (pg_blocking_pids(waiting.pid))))
     )
     select pid, address from abandoned where pg_terminate_backend(pid)`,
    [],
  );
}

/** Keeps the clock true, and frees the locks of processes that have stopped answering. Call the result to end it. */
export function startWatchdog(db: Database, clock: DatabaseClock, log: Logger): () => void {
  const sql = watchSql(db);
  let looking = false;
  async function look(): Promise<void> {
    await clock.sync(sql);
    for (const session of db.embedded ? [] : await endAbandonedSessions(sql))
      log.warn(session, "Ended a database session that held locks for a process that does not answer");
  }
  const timer = setInterval(
    () => {
      if (looking) return;
      looking = true;
      look()
        .catch((err: unknown) => log.debug({ err }, "The database could not be watched"))
        .finally(() => (looking = false));
    },
    db.embedded ? MINUTE : LOOK_EVERY,
  );
  return () => clearInterval(timer);
}
