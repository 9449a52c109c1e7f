// Tables: day_tallies, half_hour_tallies. Counts by state, for the console.
import type { RunState } from "../../../model/run.ts";
import type { Sql } from "../../../platform/storage/database.ts";
import type { Span } from "../../../model/report-scope.ts";
import { spanValues } from "../../../scheduler/tables/runs/reported.ts";

export type StateCounts = Record<RunState, number>;

const SUMS = `sum(succeeded) as succeeded, sum(failed) as failed, sum(cancelled) as cancelled, sum(skipped) as skipped,
  sum(scheduled) as scheduled, sum(waiting) as waiting, sum(blocked) as blocked, sum(queued) as queued,
  sum(running) as running`;

export function statesByDay(
  sql: Sql,
  pipelines: string[],
  dates: string[],
  partition: string | null,
): Promise<(StateCounts & { pipeline: string; date: string })[]> {
  const counts = partition ? "half_hour_counts" : "(select *, '' as partition from day_counts) counts";
  return sql.search(
    `select pipeline, date, ${SUMS} from ${counts}
     where pipeline = any ($1::text[]) and date = any ($2::date[]) and partition = $3 group by 1, 2` as const,
    [pipelines, dates, partition ?? ""],
  );
}

export function statesByHalfHour(
  sql: Sql,
  pipelines: string[],
  span: Span,
  partition: string | null,
): Promise<(StateCounts & { pipeline: string; halfHour: Date })[]> {
  return sql.search(
    `select pipeline, half_hour, ${SUMS} from half_hour_counts
     where pipeline = any ($1::text[]) and ($2::text is null or partition = $2)
       and (date = $3::date or half_hour >= $4::timestamptz and half_hour < $5::timestamptz)
     group by 1, 2 order by 2`,
    [pipelines, partition, ...spanValues(span)],
  );
}
