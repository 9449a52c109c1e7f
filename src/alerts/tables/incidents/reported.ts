// Tables: incidents, incident_runs. What boards, digests and reports read.
import type { Incident } from "../../../model/incident.ts";
import type { ReportScope } from "../../../model/report-scope.ts";
import type { Sql } from "../../../platform/storage/database.ts";
import { IN_SCOPE, scopeValues } from "../../../scheduler/tables/runs/reported.ts";

/** An incident concerns a scope if it failed or holds up any run in it. */
const CONCERNS_SCOPE = `($1 or exists (select from incident_runs where incident_id = incidents.id and ${IN_SCOPE}))`;

type OpenIncident = Pick<Incident, "id" | "pipeline" | "openedAt">;

/** Unacknowledged first, then the newest. */
export function openIncidentsIn(sql: Sql, scope: ReportScope): Promise<OpenIncident[]> {
  return sql.search(
    `select id, pipeline, opened_at from incidents where resolved_at is null and ${CONCERNS_SCOPE}
     order by acknowledged_at is not null, id desc`,
    scopeValues(scope),
  );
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
