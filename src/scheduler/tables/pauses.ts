// Tables: pauses.
import type { Pause, PauseScope } from "../../model/pause.ts";
import type { Sql } from "../../platform/storage/database.ts";

export async function insertPause(sql: Sql, pause: Omit<Pause, "id">): Promise<Pause> {
  const [stored] = await sql.query<Pause>(
    `insert into pauses (kind, target, set, starts_at, ends_at, paused_by, reason)
     values ($1, $2, $3, $4, $5, $6, $7) returning *`,
    [pause.kind, pause.target, pause.set, pause.startsAt, pause.endsAt, pause.pausedBy, pause.reason],
  );
  return stored!;
}

/** One that is still to come ends as it begins. */
export function endPauses(sql: Sql, ids: number[], now: Date): Promise<Pause[]> {
  const text = "update pauses set ends_at = greatest(starts_at, $2) where id = any($1) returning *";
  return sql.query<Pause>(text, [ids, now]);
}

export function pausesEndingAfter(sql: Sql, time: Date): Promise<Pause[]> {
  return sql.query("select * from pauses where ends_at is null or ends_at > $1 order by id", [time]);
}

export function everPaused(sql: Sql): Promise<PauseScope[]> {
  return sql.query(`select distinct kind, target, "set" from pauses`);
}
