import type { Catalog } from "../../model/catalog.ts";
import type { IncidentSubjects, IncidentSummary } from "../../model/incident.ts";
import type { Sql } from "../../platform/storage/database.ts";
import { HAS_FAILED } from "./failures.ts";
import { withSubjects } from "./subjects.ts";

export const INCIDENT_COLUMNS = `id, kind, pipeline, team, task, error, attempts, link, cause, cause_set_by, note,
  opened_at, acknowledged_at, acknowledged_by, resolved_at, resolved_by`;

export interface IncidentFilter {
  id?: number;
  state?: "open" | "resolved";
  /** Caused by one of these. */
  pipelines?: string[];
  /** Caused by, or holding up, a run of these. */
  touching?: { pipelines: string[]; partitions: string[] | undefined };
  /** Opened in `[from, to)`. */
  from?: Date;
  to?: Date;
  limit?: number;
}

const ORDER = "resolved_at is not null, resolved_at is null and acknowledged_at is not null, id desc";

/** Open ones first, of those the unacknowledged first, then the newest. */
export async function findIncidents(
  sql: Sql,
  catalog: Catalog,
  filter: IncidentFilter = {},
): Promise<IncidentSummary[]> {
  const { id, state, pipelines, touching, from, to, limit } = filter;
  const found = await sql.search<Omit<IncidentSummary, keyof IncidentSubjects>>(
    `select found.*, members.*, progress.* from (
       select ${INCIDENT_COLUMNS}, coalesce(ledger -> 'escalatedTo', '[]') as escalated_to from incidents
       where ($1::bigint is null or id = $1)
         and ($2::text is null or $2 = 'open' and resolved_at is null or $2 = 'resolved' and resolved_at is not null)
         and ($3::text[] is null or pipeline = any ($3))
         and ($4::timestamptz is null or opened_at >= $4) and ($5::timestamptz is null or opened_at < $5)
         and ($7::text[] is null or exists (
           select from incident_runs member where incident_id = id and member.pipeline = any ($7)
             and ($8::text[] is null or partition = any ($8))))
       order by ${ORDER} limit $6
     ) found, lateral (
       select count(*) filter (where role = 'cause') as runs,
         coalesce(array_agg(distinct partition) filter (where role = 'cause' and partition <> ''), '{}') as partitions,
         coalesce(array_agg(distinct pipeline) filter (where role = 'held' and pipeline <> found.pipeline), '{}')
           as held_pipelines
       from incident_runs where incident_id = found.id
     ) members, lateral (
       select count(*) filter (where finished_at is null and runs.generation > member.generation) as rerunning,
         count(*) filter (where not redone and (${HAS_FAILED("runs")} or state = 'cancelled')) as rerunnable
       from incident_runs member, lateral (select * from runs where id = run_id offset 0) runs
       where incident_id = found.id and role = 'cause' and found.resolved_at is null
     ) progress order by ${ORDER}`,
    [id, state, pipelines, from, to, limit, touching?.pipelines, touching?.partitions],
  );
  return withSubjects(sql, catalog, found);
}
