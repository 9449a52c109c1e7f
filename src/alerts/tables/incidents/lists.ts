// Tables: incidents, incident_runs.
import type { IncidentSubjects, IncidentSummary } from "../../../model/incident.ts";
import type { Sql } from "../../../platform/storage/database.ts";
import type { Routable } from "../../notify/route.ts";
import { INCIDENT_COLUMNS } from "./incidents.ts";
import { IS_RERUNNABLE } from "./members.ts";
import type { Run } from "../../../model/run.ts";

export interface IncidentFilter {
  id?: number;
  state?: "open" | "resolved";
  /** Caused by, or holding up, a run of these. */
  touching?: { pipelines: string[]; partitions: string[] | undefined; orIds: number[] };
  limit?: number;
}

// `offset 0` has Postgres look each run up by its id.
const OPEN_CAUSES = `from incident_runs member, lateral (select * from runs where id = run_id offset 0) runs
  where incident_id = incidents.id and role = 'cause' and resolved_at is null`;

const SUMMARIES = `
  select ${INCIDENT_COLUMNS}, coalesce(ledger -> 'escalatedTo', '[]') as escalated_to,
    (select count(*) from incident_runs where incident_id = id and role = 'cause') as runs,
    array(select distinct partition from incident_runs
      where incident_id = id and role = 'cause' and partition <> '' and alert is null order by 1) as partitions,
    array(select distinct pipeline from incident_runs
      where incident_id = id and (role = 'held' or alert is not null) and pipeline <> incidents.pipeline order by 1) as held_pipelines,
    (select count(*) ${OPEN_CAUSES} and finished_at is null and runs.generation > member.generation) as rerunning,
    (select count(*) ${OPEN_CAUSES} and ${IS_RERUNNABLE}) as rerunnable
  from incidents`;

/** Open ones first, of those the unacknowledged first, then the newest. */
export function incidentSummaries(
  sql: Sql,
  { id, state, touching, limit }: IncidentFilter,
): Promise<Omit<IncidentSummary, keyof IncidentSubjects>[]> {
  return sql.filter(SUMMARIES, (found) => {
    if (id !== undefined) void found.where("id", id);
    if (state === "open") void found.whereNull("resolved_at");
    if (state === "resolved") void found.whereNotNull("resolved_at");
    if (touching) {
      void found.where(
        (any) =>
          void any.whereIn("id", touching.orIds).orWhereExists((members) => {
            void members
              .from("incident_runs")
              .whereRaw("incident_id = id")
              .whereIn("pipeline", touching.pipelines);
            if (touching.partitions) void members.whereIn("partition", touching.partitions);
          }),
      );
    }
    if (limit !== undefined) void found.limit(limit);
    void found.orderByRaw(
      "resolved_at is not null, resolved_at is null and acknowledged_at is not null, id desc",
    );
  });
}

/** The newest incidents of outside alerts, open ones first. */
export function alertIncidents(
  sql: Sql,
  limit: number,
): Promise<Pick<IncidentSummary, "id" | "team" | "alert">[]> {
  return sql.query(
    "select id, team, alert from incidents where pipeline = '' order by resolved_at is not null, id desc limit $1",
    [limit],
  );
}

/** Every open incident, newest first. */
export function routableIncidents(sql: Sql): Promise<(Omit<Routable, "tags"> & { acknowledged: boolean })[]> {
  return sql.search(
    `select id, kind, pipeline, task, alert, team, acknowledged_at is not null as acknowledged,
       coalesce(ledger -> 'escalatedTo', '[]') as escalated_to,
       array(select distinct partition from incident_runs
         where incident_id = incidents.id and role = 'cause' and partition <> '' and alert is null) as partitions,
       case when alert is not null then (select json_build_object(
           'failed', coalesce(json_agg(work) filter (where state = 'failed'), '[]'),
           'waiting', coalesce(json_agg(work) filter (where state <> 'failed'), '[]'))
         from (select distinct runs.pipeline, runs.partition, state from incident_runs join runs on runs.id = run_id
           where incident_id = incidents.id and state in ('failed', 'queued', 'running')) work) end as stopped,
       (select coalesce(json_agg(held), '[]') from (
         select distinct member.pipeline, member.partition from incident_runs member
         where incident_id = incidents.id and incidents.kind <> 'late' and role = 'held'
           and (select state from runs where id = run_id) in ('scheduled', 'waiting', 'blocked')) held) as held,
       (select coalesce(json_agg(due), '[]') from (
         select distinct pipeline, partition, state, at_risk_at is not null as raised
         from deadlines where incident_id = incidents.id and state in ('open', 'missed')) due) as deadlines
     from incidents where resolved_at is null order by id desc`,
    [],
  );
}

export type Culprit = Run & { acknowledgedBy: string | null };

export function loadCulprits(sql: Sql, ids: number[]): Promise<Culprit[]> {
  return sql.query<Culprit>(
    `select runs.*, (
       select acknowledged_by from incident_runs join incidents on incidents.id = incident_id
       where run_id = runs.id and role = 'cause' and resolved_at is null limit 1) as acknowledged_by
     from runs where id = any($1) and state in ('failed', 'cancelled')`,
    [ids],
  );
}
