import type { IncidentSummary } from "../model/incident.ts";
import type { Sql } from "../storage/database.ts";

export const INCIDENT_COLUMNS = `id, kind, pipeline, team, task, error, attempts, link, cause, cause_set_by, note,
  opened_at, acknowledged_at, acknowledged_by, resolved_at, resolved_by`;

export interface IncidentFilter {
  id?: number;
  state?: "open" | "resolved";
  pipelines?: string[];
  /** Opened in `[from, to)`. */
  from?: Date;
  to?: Date;
  limit?: number;
}

/** Open ones first, of those the unacknowledged first, then the newest. */
export async function findIncidents(sql: Sql, filter: IncidentFilter = {}): Promise<IncidentSummary[]> {
  return sql
    .search<IncidentSummary>(
      `select found.*, members.* from (
       select ${INCIDENT_COLUMNS}, row_number() over (
         order by resolved_at is not null, resolved_at is null and acknowledged_at is not null, id desc) as place
       from incidents
       where ($1::bigint is null or id = $1)
         and ($2::text is null or $2 = 'open' and resolved_at is null or $2 = 'resolved' and resolved_at is not null)
         and ($3::text[] is null or pipeline = any ($3))
         and ($4::timestamptz is null or opened_at >= $4) and ($5::timestamptz is null or opened_at < $5)
       order by place limit $6
     ) found, lateral (
       select count(*) filter (where role = 'cause') as runs,
         coalesce(array_agg(distinct partition) filter (where role = 'cause' and partition <> ''), '{}') as partitions,
         coalesce(array_agg(distinct pipeline) filter (where role = 'held'), '{}') as held_pipelines
       from incident_runs where incident_id = found.id
     ) members order by place`,
      [filter.id, filter.state, filter.pipelines, filter.from, filter.to, filter.limit],
    )
    .then((rows) => rows.map(({ place: _, ...incident }: IncidentSummary & { place?: number }) => incident));
}
