// Tables: runs. What boards, digests and gauges read.
import type { ReportScope, Span } from "../../../model/report-scope.ts";
import type { Run } from "../../../model/run.ts";
import type { Sql } from "../../../platform/storage/database.ts";

/** Takes `scopeValues` as $1 to $4. Send it with `search`, so that Postgres drops the branches that do not apply. */
export const IN_SCOPE = `($1::boolean or pipeline = any ($2::text[])
  or partition = any ($3::text[]) and pipeline = any ($4::text[]))`;

export function scopeValues({ pipelines, keys, keyedPipelines }: ReportScope): unknown[] {
  const listed = (names: ReadonlySet<string> | null): string[] | null => (names?.size ? [...names] : null);
  return [pipelines === null, listed(pipelines), listed(keys), listed(keyedPipelines)];
}

/** These follow `scopeValues`, as $5 to $7. */
export function spanValues(span: Span): unknown[] {
  return "date" in span ? [span.date, null, null] : [null, span.from, span.until];
}

export type StaleRun = Pick<Run, "id" | "generation" | "pipeline" | "partition" | "date">;

/** A stale run that failed is a failure, and is reported as one. The index `runs_stale` has this condition. */
export const IS_STALE = "stale and state = 'succeeded'";

export function staleRuns(sql: Sql, scope: ReportScope): Promise<StaleRun[]> {
  return sql.search(
    `select id, generation, pipeline, partition, date from runs where ${IS_STALE} and ${IN_SCOPE} order by date, id`,
    scopeValues(scope),
  );
}

/** Each pipeline's oldest running run. `alike` counts that pipeline's running runs, and `total` all of them. */
export function longestRunning(
  sql: Sql,
  scope: ReportScope,
  most: number,
): Promise<(Run & { alike: number; total: number })[]> {
  return sql.search(
    `select * from (
       select distinct on (pipeline) *, count(*) over (partition by pipeline) as alike, count(*) over () as total
       from runs where finished_at is null and state = 'running' and ${IN_SCOPE} order by pipeline, started_at, id
     ) oldest order by started_at, id limit $5`,
    [...scopeValues(scope), most],
  );
}

export function countOpenRuns(sql: Sql): Promise<{ state: string; count: number }[]> {
  return sql.query("select state, count(*) from runs where finished_at is null group by state");
}

/** Scheduled runs dated before `date` that failed and were never rerun. */
export function failedBefore(sql: Sql, date: string): Promise<{ id: number }[]> {
  return sql.query(
    "select id from runs where state = 'failed' and generation = 1 and slot is not null and date < $1",
    [date],
  );
}
