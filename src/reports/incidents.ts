import { findIncidents } from "../alerts/incidents/subjects.ts";
import type { Catalog } from "../model/catalog.ts";
import type { Incident, IncidentSummary } from "../model/incident.ts";
import type { Sql } from "../platform/storage/database.ts";
import type { ReportScope } from "../model/report-scope.ts";
import { IN_SCOPE, scopeValues } from "../scheduler/tables/runs/reported.ts";

/** An incident concerns a scope if it failed or holds up any run in it. */
const CONCERNS_SCOPE = `($1 or exists (select from incident_runs where incident_id = incidents.id and ${IN_SCOPE}))`;

export type OpenIncident = Pick<Incident, "id" | "pipeline" | "openedAt">;

/** Unacknowledged first, then the newest. */
export function openIncidentsIn(sql: Sql, scope: ReportScope): Promise<OpenIncident[]> {
  return sql.search(
    `select id, pipeline, opened_at from incidents where resolved_at is null and ${CONCERNS_SCOPE}
     order by acknowledged_at is not null, id desc`,
    scopeValues(scope),
  );
}

/** The first few open incidents in full, and how many there are. */
export interface NeedsSomeone {
  incidents: IncidentSummary[];
  total: number;
}

export async function needsSomeone(
  sql: Sql,
  catalog: Catalog,
  ids: number[],
  most: number,
): Promise<NeedsSomeone> {
  const found = await Promise.all(ids.slice(0, most).map((id) => findIncidents(sql, catalog, { id })));
  return { incidents: found.flat(), total: ids.length };
}

export interface PastIncident extends Pick<
  Incident,
  "id" | "pipeline" | "cause" | "note" | "openedAt" | "resolvedAt" | "resolvedBy"
> {
  /** Of its runs in the scope. */
  failedRuns: number;
  missedDeadlines: number;
}

export function incidentsOpened(
  sql: Sql,
  scope: ReportScope,
  from: Date,
  until: Date,
): Promise<PastIncident[]> {
  return sql.search(
    `select id, pipeline, cause, note, opened_at, resolved_at, resolved_by,
       (select count(*) from incident_runs
        where incident_id = incidents.id and kind = 'failure' and role = 'cause' and ${IN_SCOPE}) as failed_runs,
       (select count(*) from deadlines
        where incident_id = incidents.id and state = 'missed' and ${IN_SCOPE}) as missed_deadlines
     from incidents where opened_at >= $5 and opened_at < $6 and ${CONCERNS_SCOPE} order by id`,
    [...scopeValues(scope), from, until],
  );
}

export type EndedIncident = Pick<PastIncident, "pipeline" | "openedAt" | "resolvedAt" | "resolvedBy">;

/** Those that were resolved or closed in a stretch of time, whenever they opened. */
export function incidentsEnded(
  sql: Sql,
  scope: ReportScope,
  from: Date,
  until: Date,
): Promise<EndedIncident[]> {
  return sql.search(
    `select pipeline, opened_at, resolved_at, resolved_by from incidents
     where resolved_at >= $5 and resolved_at < $6 and ${CONCERNS_SCOPE} order by id`,
    [...scopeValues(scope), from, until],
  );
}

function median(values: number[]): number | null {
  if (values.length === 0) return null;
  const sorted = values.toSorted((a, b) => a - b);
  const middle = (sorted.length - 1) / 2;
  return (sorted[Math.floor(middle)]! + sorted[Math.ceil(middle)]!) / 2;
}

export interface Recovery {
  resolved: number;
  /** By a person, without a fix. They have no time to recover. */
  closed: number;
  /** The median, in milliseconds. */
  timeToRecover: number | null;
}

export function recoveryOf(incidents: EndedIncident[]): Recovery {
  const times = incidents.flatMap(({ openedAt, resolvedAt, resolvedBy }) =>
    resolvedAt && !resolvedBy ? +resolvedAt - +openedAt : [],
  );
  const closed = incidents.filter(({ resolvedBy }) => resolvedBy).length;
  return { resolved: times.length, closed, timeToRecover: median(times) };
}
