// Tables: day_tallies. The other tallies are read through the `*_counts` views, which add the runs not yet tallied.
import type { ReportScope, Span } from "../../../model/report-scope.ts";
import type { Sql } from "../../../platform/storage/database.ts";
import { IN_SCOPE, scopeValues, spanValues } from "../../../scheduler/tables/runs/reported.ts";
import type { Cell } from "../../counts.ts";
import type { Outcomes } from "../../report.ts";

const IN_SPAN = "(date = $5::date or half_hour >= $6::timestamptz and half_hour < $7::timestamptz)";

type StoredCell = Omit<Cell, "overdue" | "paused" | "toCome" | "expected" | "nextAt"> & { adHoc: number };

export function countsByPartition(sql: Sql, scope: ReportScope, span: Span): Promise<StoredCell[]> {
  return sql.search(
    `select pipeline, partition, max(trouble_id) as trouble_id, sum(succeeded) as succeeded, sum(failed) as failed,
       sum(cancelled) as cancelled, sum(skipped) as skipped, sum(running) as running, sum(queued) as queued,
       sum(waiting) as waiting, sum(blocked) as blocked, sum(recovered) as recovered, sum(ad_hoc) as ad_hoc,
       sum(timed) as timed, sum(seconds) as seconds
     from half_hour_counts where ${IN_SCOPE} and ${IN_SPAN} and scheduled = 0 group by pipeline, partition`,
    [...scopeValues(scope), ...spanValues(span)],
  );
}

/** One bar of the digest's chart. */
export interface Stretch {
  from: Date;
  succeeded: number;
  failed: number;
  blocked: number;
  /** Cancelled, skipped or not finished. */
  other: number;
}

export function countsByHalfHour(sql: Sql, scope: ReportScope, span: Span): Promise<Stretch[]> {
  return sql.search(
    `select half_hour as "from", sum(succeeded) as succeeded, sum(failed) as failed, sum(blocked) as blocked,
       sum(cancelled + skipped + waiting + queued + running) as other
     from half_hour_counts where ${IN_SCOPE} and ${IN_SPAN} and scheduled = 0 group by 1`,
    [...scopeValues(scope), ...spanValues(span)],
  );
}

/** A row for each pipeline and a row for each date. Listing the dates lets one partition's tallies be found by index. */
export function countsOnDates(
  sql: Sql,
  scope: ReportScope,
  dates: string[],
): Promise<(Partial<Outcomes> & { pipeline: string | null; date: string | null })[]> {
  const counts =
    scope.keys.size > 0 ? "half_hour_counts" : "(select *, '' as partition from day_counts) counts";
  return sql.search(
    `select *, succeeded + failed + cancelled + skipped + unfinished as runs, failed + recovered as failures from (
       select pipeline, date, sum(succeeded) as succeeded, sum(failed) as failed, sum(cancelled) as cancelled,
         sum(skipped) as skipped, sum(waiting + blocked + queued + running) as unfinished,
         sum(recovered) as recovered, sum(timed) as timed, sum(seconds) as seconds
       from ${counts} where scheduled = 0 and ${IN_SCOPE} and date = any ($5::date[])
       group by grouping sets (pipeline, date)
     ) sums` as const,
    [...scopeValues(scope), dates],
  );
}

export interface FlakyTask {
  pipeline: string;
  task: string;
  flakyRuns: number;
  failedAttempts: number;
}

const MOST_FLAKY = 10;

export function flakyTasks(sql: Sql, scope: ReportScope, dates: string[]): Promise<FlakyTask[]> {
  return sql.search(
    `select pipeline, task, sum(flaky_runs) as flaky_runs, sum(failed_attempts) as failed_attempts
     from task_counts where ${IN_SCOPE} and date = any ($5::date[])
     group by pipeline, task having sum(flaky_runs) > 0 order by 3 desc, 4 desc, 1, 2 limit ${MOST_FLAKY}`,
    [...scopeValues(scope), dates],
  );
}

/** Times are a run's average, in seconds here and in milliseconds in a digest. */
export interface Slowdown {
  pipeline: string;
  took: number;
  usually: number;
  runs: number;
}

/** A slowdown must pass both, or every two-second job would be reported. */
const SLOWER_BY_FACTOR = 1.5;
export const SLOWER_BY_SECONDS = 60;

/** The usual time is the median of a pipeline's last 14 days with runs before `date`, and takes at least 3 of them. */
export function slowerThanUsual(
  sql: Sql,
  recent: Omit<Slowdown, "usually">[],
  date: string,
): Promise<Slowdown[]> {
  return sql.query(
    `select pipeline, took, usually, runs
     from json_to_recordset($1) as recent (pipeline text, runs integer, took double precision), lateral (
       select percentile_cont(0.5) within group (order by average) as usually, count(*) as days from (
         select seconds / timed as average from day_tallies
         where pipeline = recent.pipeline and date < $2 and timed > 0 order by date desc limit 14
       ) earlier
     ) usual
     where days >= 3 and took >= usually * ${SLOWER_BY_FACTOR} and took >= usually + ${SLOWER_BY_SECONDS}
     order by took - usually desc, pipeline`,
    [JSON.stringify(recent), date],
  );
}

/** When each pipeline last succeeded or, if it never has, was registered. */
export function lastSuccesses(sql: Sql): Promise<{ pipeline: string; team: string | null; since: Date }[]> {
  // Any of the last few dates may hold the newest success: zones differ, and late runs finish out of order.
  return sql.query(
    `select name as pipeline, team, coalesce((
       select max(last_success_at) from (
         select last_success_at from day_tallies where pipeline = name and succeeded > 0 order by date desc limit 3
       ) recent
     ), registered_at) as since from pipelines where removed_at is null`,
  );
}
