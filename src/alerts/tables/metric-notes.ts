// Tables: metric_notes. Alerts leave a note here for each deadline and incident, and src/reports/metrics collects it.
import type { Services } from "../../services.ts";
import type { Sql } from "../../platform/storage/database.ts";
import { ONE_STEP } from "../../platform/storage/rows.ts";

/** A fact for Datadog that the scheduler's `changes` do not carry. */
export type MetricNote =
  | { kind: "sla"; pipeline: string; result: "met" | "missed" | "at_risk" }
  | {
      kind: "incident";
      id: number;
      pipeline: string;
      state: "opened" | "resolved";
      title: string;
      text: string;
    };

/** Call it in the transaction that decides the fact, so that it is counted once. */
export async function noteForMetrics(
  { env, clock }: Pick<Services, "env" | "clock">,
  tx: Sql,
  notes: MetricNote[],
): Promise<void> {
  if (!env.DD_API_KEY || notes.length === 0) return;
  await tx.query("insert into metric_notes (at, note) select $1, json_array_elements($2)", [
    clock.now(),
    JSON.stringify(notes),
  ]);
}

export async function claimNotes(tx: Sql): Promise<{ at: Date; note: MetricNote }[]> {
  return tx.query(
    `with claimed as (
       delete from metric_notes where id = any (array(select id from metric_notes order by id limit 5000)) returning *
     )
     select at, note from claimed order by id`,
  );
}

export function pruneMetricNotes(sql: Sql, before: Date): Promise<unknown[]> {
  return sql.search(
    `delete from metric_notes where ctid = any (array(select ctid from metric_notes
     where at < $1 ${ONE_STEP})) returning 1`,
    [before],
  );
}
