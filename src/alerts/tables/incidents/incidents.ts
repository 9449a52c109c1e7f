// Tables: incidents, incident_runs.
import { DAY, later } from "../../../model/clock.ts";
import type { Alert, Incident } from "../../../model/incident.ts";
import type { Sql } from "../../../platform/storage/database.ts";
import type { Ledger } from "../../notify/notice.ts";
import { WANTED_HOLDS } from "./outside.ts";

export const INCIDENT_COLUMNS = `id, kind, name, pipeline, alert, team, task, error, attempts, link, cause, cause_set_by, note,
  opened_at, acknowledged_at, acknowledged_by, resolved_at, resolved_by`;

export interface StoredIncident extends Incident {
  ledger: Ledger;
}

export async function findStored(sql: Sql, id: number): Promise<StoredIncident | undefined> {
  const [stored] = await sql.query<StoredIncident>(
    `select ${INCIDENT_COLUMNS}, ledger from incidents where id = $1`,
    [id],
  );
  return stored;
}

/** Those that nobody has been told of come first. */
export function incidentsToReview(sql: Sql, now: Date, limit: number): Promise<StoredIncident[]> {
  return sql.query(
    `select ${INCIDENT_COLUMNS}, ledger from incidents where review_at <= $1
     order by ledger ? 'content', review_at, id limit $2`,
    [now, limit],
  );
}

export function unresolvedIncidents(
  sql: Sql,
  { ids = [], pipelines = [] }: { ids?: number[]; pipelines?: string[] },
): Promise<(Pick<Incident, "id" | "kind" | "name" | "pipeline" | "task"> & { fingerprint: string })[]> {
  return sql.query(
    `select id, kind, name, pipeline, task, signature as fingerprint from incidents
     where resolved_at is null and (id = any ($1) or pipeline = any ($2))`,
    [ids, pipelines],
  );
}

/** The incidents of that name from the same source in the seven days up to this one, itself included. */
export async function timesThisWeek(
  sql: Sql,
  { id, name, pipeline, kind, openedAt }: Incident,
): Promise<number> {
  const [week] = await sql.query<{ times: number }>(
    "select count(*) as times from incidents where pipeline = $1 and kind = $2 and opened_at > $3 and id <= $4 and name = $5",
    [pipeline, kind, later(openedAt, -7 * DAY), id, name],
  );
  return week!.times;
}

const jsonOrNull = (value: object | null | undefined): string | null =>
  value ? JSON.stringify(value) : null;

export async function openIncident(sql: Sql, alert: Alert, now: Date): Promise<number> {
  const { source, labels, fingerprint, error, attempts, link, cause } = alert;
  const [row] = await sql.query<{ id: number }>(
    `insert into incidents (kind, pipeline, team, task, signature, error, attempts, link, cause, opened_at, review_at, alert)
     values ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $10, $11) returning id`,
    [
      source,
      labels.pipeline,
      labels.team,
      labels.task,
      fingerprint,
      error,
      attempts,
      link,
      cause,
      now,
      jsonOrNull(alert.outside),
    ],
  );
  return row!.id;
}

/** Brings an incident up to date with its newest alert, keeping a cause that a person has set. */
export async function updateIncident(sql: Sql, id: number, alert: Alert, now: Date): Promise<void> {
  const { source, labels, fingerprint, error, attempts, link, cause } = alert;
  await sql.query(
    `update incidents set kind = $2, task = $3, signature = $4, error = $5, attempts = $6, link = $7, review_at = $9,
       alert = $10, team = coalesce($11, team),
       cause = case when cause_set_by is null then $8 else cause end,
       acknowledged_at = case when kind = $2 then acknowledged_at end,
       acknowledged_by = case when kind = $2 then acknowledged_by end
     where id = $1`,
    [
      id,
      source,
      labels.task,
      fingerprint,
      error,
      attempts,
      link,
      cause,
      now,
      jsonOrNull(alert.outside),
      labels.team,
    ],
  );
}

/** Saves all that a review or a person can change. */
export async function saveIncident(sql: Sql, incident: StoredIncident, reviewAt?: Date): Promise<void> {
  const { id, resolvedAt, resolvedBy, acknowledgedAt, acknowledgedBy, cause, causeSetBy, note } = incident;
  const ledger = JSON.stringify(incident.ledger);
  await sql.query(
    `update incidents set resolved_at = $2, resolved_by = $3, acknowledged_at = $4, acknowledged_by = $5,
       cause = $6, cause_set_by = $7, note = $8, ledger = $9, review_at = $10, alert = $11 where id = $1`,
    [
      id,
      resolvedAt,
      resolvedBy,
      acknowledgedAt,
      acknowledgedBy,
      cause,
      causeSetBy,
      note,
      ledger,
      reviewAt,
      jsonOrNull(incident.alert),
    ],
  );
}

export async function askForReview(sql: Sql, ids: number[], at: Date): Promise<void> {
  if (ids.length > 0) await sql.query("update incidents set review_at = $2 where id = any ($1)", [ids, at]);
}

/** For a change that may bear on any open incident, such as a mute or a new definition. */
export function reviewOpenIncidents(sql: Sql, now: Date): Promise<unknown> {
  return sql.query("update incidents set review_at = $1 where resolved_at is null", [now]);
}

/** Asks for a review of the incidents that these runs are in, and of the open ones about these pipelines. */
export function reviewIncidentsOf(
  sql: Sql,
  runIds: number[],
  pipelines: string[],
  now: Date,
): Promise<unknown> {
  return sql.query(
    `update incidents set review_at = $3 where id in (
       select incident_id from incident_runs where run_id = any ($1)
       union select id from incidents where resolved_at is null and (pipeline = any ($2)
         or kind <> 'failure' and exists (select from deadlines where incident_id = id and pipeline = any ($2))
         or kind = 'outside' and exists (
           select from incident_runs where incident_id = id and role = 'cause' and pipeline = any ($2))))`,
    [runIds, pipelines, now],
  );
}

/** What the alerts duty has to do, and when each kind of work is next due. */
export interface AlertsAgenda {
  changed: boolean;
  /** A sender of outside alerts has said something new. */
  unread: boolean;
  /** Differs whenever a mute has been set, moved or ended early, or a subscription has changed. */
  audience: string;
  /** The holds in force are not those that incidents ask for. */
  holdsDiffer: boolean;
  /** Differs whenever more or less work waits for a hold. */
  waiting: string;
  deadline: Date | null;
  review: Date | null;
  successes: Date | null;
  pause: Date | null;
}

export async function alertsAgenda(sql: Sql, readers: string[]): Promise<AlertsAgenda> {
  const [agenda] = await sql.query<AlertsAgenda>(
    `select exists (select from changes where reader = any ($1)) as changed,
       exists (select from outside_alerts where unread) as unread,
       exists (select from (${WANTED_HOLDS}) wanted full join holds using (incident_id, name, targets)
         where wanted.incident_id is null or holds.incident_id is null) as holds_differ,
       (select coalesce(string_agg(incident_id || ' ' || coalesce(parked, 0), ',' order by incident_id), '')
         from holds left join limits on key = 'hold:' || incident_id) as waiting,
       (select md5(coalesce(string_agg(id || ' ' || ends_at, ',' order by id), '')) from mutes)
         || (select md5(coalesce(string_agg(id || kinds::text, ',' order by id), '')) from subscriptions) as audience,
       (select min(check_at) from deadlines where check_at is not null) as deadline,
       (select min(review_at) from incidents where review_at is not null) as review,
       (select min(quiet_until) from success_notices where gathered <> '{}') as successes,
       (select min(ends_at) from pauses where not exists (select from pause_summaries where pause_id = id)) as pause`,
    [readers],
  );
  return agenda!;
}
