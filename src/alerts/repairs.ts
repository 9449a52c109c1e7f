import { DAY, later } from "../model/clock.ts";
import type { Sql } from "../storage/database.ts";
import { HISTORY_RUNS } from "./history.ts";

const REMEMBERED = 90 * DAY;

/**
 * How long each team took to rerun its latest failures, shortest first, under "" for pipelines with no team.
 * Only failures that held other work up count: the rest are left to lie, or mend themselves.
 */
export async function loadRepairs(sql: Sql, teams: string[], now: Date): Promise<Map<string, number[]>> {
  if (teams.length === 0) return new Map();
  const rows = await sql.query<{ team: string; repairs: number[] }>(
    `select wanted.team, array(
       select extract(epoch from least(first.rerun_at, resolved_at) - first.joined_at)::float8 * 1000 from (
         select id, resolved_at from incidents
         where coalesce(team, '') = wanted.team and kind = 'failure' and opened_at > $2 and resolved_at is not null
           and exists (select from incident_runs where incident_id = id and role = 'held')
         order by opened_at desc limit ${HISTORY_RUNS}
       ) past, lateral (
         select joined_at, case when runs.generation > member.generation then started_at end as rerun_at
         from incident_runs member left join runs on runs.id = run_id
         where incident_id = past.id and role = 'cause' order by run_id limit 1
       ) first order by 1) as repairs
     from unnest($1::text[]) wanted (team)`,
    [[...new Set(teams)], later(now, -REMEMBERED)],
  );
  return new Map(rows.map(({ team, repairs }) => [team, repairs]));
}
