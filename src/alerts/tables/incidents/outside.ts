// Tables: incidents, incident_runs. The incidents of outside alerts that hold work.
import type { Hold } from "../../../model/hold.ts";
import type { OutsideAlert } from "../../../model/outside-alert.ts";
import type { Sql } from "../../../platform/storage/database.ts";

const HAS_TARGETS = "resolved_at is null and pipeline = '' and alert -> 'holds' <> '[]'";

/** The holds that should be in force: `isHolding` in SQL. */
export const WANTED_HOLDS = `select id as incident_id, name, array(select jsonb_array_elements_text(alert -> 'holds')) as targets
  from incidents where ${HAS_TARGETS} and alert ->> 'status' <> 'cleared' and alert ->> 'liftedBy' is null`;

export function wantedHolds(sql: Sql): Promise<Hold[]> {
  return sql.query(WANTED_HOLDS, []);
}

/** Oldest first. */
export function explainingIncidents(sql: Sql): Promise<{ id: number; alert: OutsideAlert }[]> {
  return sql.query(`select id, alert from incidents where ${HAS_TARGETS} order by id`, []);
}

/** These runs have failed again for a reason of their own, so the alert that explained their last failure is done with them. */
export function disownFailures(sql: Sql, runIds: number[], now: Date): Promise<unknown> {
  return sql.query(
    `with disowned as (
       update incident_runs set role = 'held' from incidents
       where run_id = any ($1) and role = 'cause' and incidents.id = incident_id and kind = 'outside' and resolved_at is null
       returning incident_id)
     update incidents set review_at = $2 where id in (select incident_id from disowned)`,
    [runIds, now],
  );
}
