// Tables: incidents, incident_runs. What boards, digests, reports and forecasts read.
import type { Incident } from "../../../model/incident.ts";
import type { ReportScope } from "../../../model/report-scope.ts";
import type { Sql } from "../../../platform/storage/database.ts";
import { IN_SCOPE, scopeValues } from "../../../scheduler/tables/runs/reported.ts";
import { DAY, later } from "../../../model/clock.ts";

const TOUCHES_SCOPE = `($1 or exists (select from incident_runs where incident_id = incidents.id and ${IN_SCOPE}))`;
const CONCERNS_SCOPE = `(alert is not null or ${TOUCHES_SCOPE})`;
const SCOPE_COLUMNS = `team, alert, ${TOUCHES_SCOPE} as touches`;

type Scoped<Row> = Row & Pick<Incident, "team" | "alert"> & { touches: boolean };

/** An incident concerns a scope if it failed or holds up any run in it, or if the scope covers its outside alert. */
function within<Row>({ coversAlert }: ReportScope, rows: Scoped<Row>[]): Row[] {
  return rows.flatMap(({ team, alert, touches, ...row }) =>
    touches || coversAlert?.({ pipeline: "", partition: "", team, alert }) ? [row as Row] : [],
  );
}

type OpenIncident = Pick<Incident, "id" | "pipeline" | "openedAt">;

/** Unacknowledged first, then the newest. */
export async function openIncidentsIn(sql: Sql, scope: ReportScope): Promise<OpenIncident[]> {
  const rows = await sql.search<Scoped<OpenIncident>>(
    `select id, pipeline, opened_at, ${SCOPE_COLUMNS} from incidents where resolved_at is null and ${CONCERNS_SCOPE}
     order by acknowledged_at is not null, id desc`,
    scopeValues(scope),
  );
  return within(scope, rows);
}

export interface PastIncident extends Pick<
  Incident,
  "id" | "name" | "pipeline" | "cause" | "note" | "openedAt" | "resolvedAt" | "resolvedBy"
> {
  /** Of its runs in the scope. */
  failedRuns: number;
  missedDeadlines: number;
}

export async function incidentsOpened(
  sql: Sql,
  scope: ReportScope,
  from: Date,
  until: Date,
): Promise<PastIncident[]> {
  const rows = await sql.search<Scoped<PastIncident>>(
    `select id, name, pipeline, cause, note, opened_at, resolved_at, resolved_by, ${SCOPE_COLUMNS},
       (select count(*) from incident_runs
        where incident_id = incidents.id and kind <> 'late' and role = 'cause' and ${IN_SCOPE}) as failed_runs,
       (select count(*) from deadlines
        where incident_id = incidents.id and state = 'missed' and ${IN_SCOPE}) as missed_deadlines
     from incidents where opened_at >= $5 and opened_at < $6 and ${CONCERNS_SCOPE} order by id`,
    [...scopeValues(scope), from, until],
  );
  return within(scope, rows);
}

export type EndedIncident = Pick<
  PastIncident,
  "name" | "pipeline" | "openedAt" | "resolvedAt" | "resolvedBy"
>;

/** Those that were resolved or closed in a stretch of time, whenever they opened. */
export async function incidentsEnded(
  sql: Sql,
  scope: ReportScope,
  from: Date,
  until: Date,
): Promise<EndedIncident[]> {
  const rows = await sql.search<Scoped<EndedIncident>>(
    `select name, pipeline, opened_at, resolved_at, resolved_by, ${SCOPE_COLUMNS} from incidents
     where resolved_at >= $5 and resolved_at < $6 and ${CONCERNS_SCOPE} order by id`,
    [...scopeValues(scope), from, until],
  );
  return within(scope, rows);
}

const REMEMBERED = 90 * DAY;
const PAST_REPAIRS = 20;

/**
 * How long each team took from a failure to the rerun that worked, shortest first, under "" for pipelines with no team.
 * Only failures that held other work up count, and none that a later run made good. One given up on counts as a day.
 */
export async function loadRepairs(sql: Sql, teams: string[], now: Date): Promise<Map<string, number[]>> {
  const rows = await sql.query<{ team: string; repairs: number[] }>(
    `select wanted.team, array(
       select extract(epoch from repair)::float8 * 1000 from (
         select case when resolved_by is not null then interval '1 day'
           else least(first.mended_at, resolved_at) - opened_at end as repair
         from incidents, lateral (
           select state, case when runs.generation > 1 and started_at is not null then started_at else finished_at end as mended_at
           from incident_runs join runs on runs.id = run_id
           where incident_id = incidents.id and role = 'cause' order by run_id limit 1
         ) first
         where coalesce(team, '') = wanted.team and kind = 'failure' and opened_at > $2 and resolved_at is not null
           and (first.state = 'succeeded' or resolved_by is not null)
           and exists (select from incident_runs where incident_id = incidents.id and role = 'held')
         order by opened_at desc limit ${PAST_REPAIRS}
       ) past order by 1) as repairs
     from unnest($1::text[]) wanted (team)`,
    [[...new Set(teams)], later(now, -REMEMBERED)],
  );
  return new Map(rows.map(({ team, repairs }) => [team, repairs]));
}

/** Of these failed runs, those whose incident is over, so that nobody can be expected to mend them. A new one has none yet. */
export async function leftFailed(sql: Sql, runIds: number[]): Promise<Set<number>> {
  const rows = await sql.query<{ runId: number }>(
    `select run_id from incident_runs member join incidents on incidents.id = incident_id join runs on runs.id = run_id
     where run_id = any ($1) and role = 'cause' and kind <> 'late' and member.generation = runs.generation
     group by run_id having bool_and(resolved_at is not null)`,
    [runIds],
  );
  return new Set(rows.map(({ runId }) => runId));
}
