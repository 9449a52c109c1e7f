// Tables: incidents, incident_runs.
import type { Run } from "../../../model/run.ts";
import type { Sql } from "../../../platform/storage/database.ts";

const MOST_RUNS_NAMED = 1000;

/** Each incident's ad hoc causes. `outright`: a task failed at its first attempt. */
export function adHocCauses(
  sql: Sql,
  ids: number[],
): Promise<(Run & { incidentId: number; recovered: boolean; outright: boolean })[]> {
  return sql.query(
    `select cause.* from unnest($1::bigint[]) as incident (id), lateral (
             select runs.*, incident_id, redone or state in ('succeeded', 'skipped') as recovered,
               exists (select from tasks where tasks.run_id = runs.id and tasks.state = 'failed' and attempts = 1) as outright
             from incident_runs join runs on runs.id = run_id
             where incident_id = incident.id and role = 'cause' and slot is null
             order by run_id desc limit ${MOST_RUNS_NAMED}) cause`,
    [ids],
  );
}

/** The failed ad hoc runs in these pipelines' open incidents that no later run has made good. */
export function failuresToRedo(sql: Sql, pipelines: string[]): Promise<Run[]> {
  return sql.query(
    `select runs.* from incidents join incident_runs on incident_id = incidents.id join runs on runs.id = run_id
     where incidents.pipeline = any ($1) and resolved_at is null and kind = 'failure' and role = 'cause' and not redone
       and slot is null and state not in ('succeeded', 'skipped')`,
    [pipelines],
  );
}

export function markRedone(sql: Sql, runIds: number[], now: Date): Promise<unknown> {
  return sql.query(
    `with noted as (
       update incident_runs set redone = true where run_id = any ($1) and role = 'cause' returning incident_id)
     update incidents set review_at = $2 where id in (select incident_id from noted)`,
    [runIds, now],
  );
}
