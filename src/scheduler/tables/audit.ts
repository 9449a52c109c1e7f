// Tables: audit.
import { timeIn } from "../../model/calendar/zones.ts";
import { type Actor, actorKey } from "../../model/permissions.ts";
import type { JsonObject } from "../../model/json.ts";
import type { Run } from "../../model/run.ts";
import type { Sql } from "../../platform/storage/database.ts";
import type { Rows } from "../../model/rows.ts";

export interface AuditEntry {
  at: Date;
  actor: Actor;
  /** A verb, such as `rerun` or `revoke-token`. */
  action: string;
  /** What it was done to: a pipeline's name, or `set:key`, `pool:name`, `token:name` and the like. */
  subject: string;
  runId?: number | undefined;
  why?: string | undefined;
  /** Kept for ever and shown to every member, so it must hold no secret. */
  detail?: JsonObject | undefined;
}

/** An entry about runs of one pipeline. Its `detail` says which runs they were, since the row outlives them. */
export function aboutRuns(runs: Run[], entry: Omit<AuditEntry, "subject">, more?: JsonObject): AuditEntry {
  const dates = runs.map((run) => run.date).sort();
  const [{ id, pipeline, slot, cadence, zone, partition, createdAt }] = runs as [Run];
  const moment = runs.length === 1 && (!slot || cadence === "intraday") && (slot ?? createdAt);
  const which = {
    date: dates[0]!,
    ...(dates.at(-1) !== dates[0] && { lastDate: dates.at(-1)! }),
    ...(moment && { time: timeIn(moment, zone) }),
    ...(partition && runs.every((run) => run.partition === partition) && { partition }),
  };
  return { ...entry, subject: pipeline, runId: id, detail: { ...which, ...more } };
}

/** Pass the transaction that makes the change, so that neither exists without the other. */
export async function recordAudit(sql: Sql, entries: AuditEntry[]): Promise<void> {
  if (entries.length === 0) return;
  const rows = entries.map((entry) => ({ ...entry, actor: actorKey(entry.actor) }));
  await sql.query(
    `insert into audit (at, actor, action, subject, run_id, why, detail)
     select at, actor, action, subject, "runId", why, coalesce(detail, '{}')
     from json_to_recordset($1) as entry (
       at timestamptz, actor text, action text, subject text, "runId" bigint, why text, detail jsonb)`,
    [JSON.stringify(rows)],
  );
}

export type AuditRow = Omit<Rows["audit"], "detail"> & { detail: JsonObject };

/** Newest first, from before the id in `cursor`. Pausing or resuming any of `pauseSubjects` matches `subject` too, as do its `formerNames`. */
export function findAudit(
  sql: Sql,
  { subject, actor, cursor }: Partial<Record<"subject" | "actor" | "cursor", string | undefined>>,
  { pauseSubjects, formerNames }: Record<"pauseSubjects" | "formerNames", string[]>,
  limit: number,
): Promise<AuditRow[]> {
  return sql.filter("select * from audit", (found) => {
    if (subject !== undefined) {
      const isAbout =
        "(subject in (?, lower(?)) or subject = any (?) or subject = any (?) and action in ('pause', 'resume'))";
      found = found.whereRaw(isAbout, [subject, subject, formerNames, pauseSubjects]);
    }
    if (actor !== undefined) found = found.where("actor", actor);
    if (cursor !== undefined) found = found.where("id", "<", cursor);
    return found.orderBy("id", "desc").limit(limit);
  });
}
