import { setTimeout as sleep } from "node:timers/promises";
import type { Sql } from "../src/platform/storage/database.ts";
import { ENGINE_LOCK } from "../src/scheduler/engine/locks.ts";
import { moment } from "./project/journal.ts";

export interface Span {
  began: number;
  ended: number;
}

/** Notes how long the scheduler's lock is held by a session that is waiting for its process. The result ends the watch. */
export function watchLock(sql: Sql): () => Span[] {
  const holds = new Map<string, Span>();
  const text = `select pid || ' ' || state_change as hold from pg_locks join pg_stat_activity using (pid)
    where locktype = 'advisory' and objid = ${ENGINE_LOCK} and granted and wait_event_type = 'Client'`;
  const watch = { over: false };
  void (async () => {
    for (; !watch.over; await sleep(500)) {
      const asked = moment();
      for (const { hold } of await sql.query<{ hold: string }>(text).catch(() => []))
        holds.set(hold, { began: holds.get(hold)?.began ?? moment(), ended: asked });
    }
  })();
  return () => {
    watch.over = true;
    return [...holds.values()];
  };
}
