import { addDays, dayNumber } from "../model/calendar/dates.ts";
import type { DateRange } from "../model/calendar/typed-dates.ts";
import type { Sql } from "../platform/storage/database.ts";
import { IN_SCOPE, type ReportScope, scopeValues } from "./scope.ts";

const FIGURES = [
  "runs",
  "succeeded",
  "failed",
  "cancelled",
  "skipped",
  "unfinished",
  "recovered",
  "failures",
  "timed",
  "seconds",
  "met",
  "missed",
] as const;

/** `failures` are the runs that failed at some point: `failed`, and `recovered` by a rerun or a person since. */
export type Outcomes = Record<(typeof FIGURES)[number], number>;

export interface FlakyTask {
  pipeline: string;
  task: string;
  flakyRuns: number;
  failedAttempts: number;
}

const MOST_FLAKY = 10;

/** Listed one by one, so that a market's tallies are found by index on each date. */
function valuesFor(scope: ReportScope, { from, to }: DateRange): unknown[] {
  const dates = Array.from({ length: dayNumber(to) - dayNumber(from) + 1 }, (_, index) =>
    addDays(from, index),
  );
  return [...scopeValues(scope), dates];
}

export function sumOfOutcomes(parts: Iterable<Partial<Outcomes> | undefined>): Outcomes {
  const sum = {} as Outcomes;
  for (const name of FIGURES) sum[name] = 0;
  for (const part of parts) for (const name of FIGURES) sum[name] += part?.[name] ?? 0;
  return sum;
}

/** The same runs and deadlines, summed in two ways. */
export async function outcomesBy(
  sql: Sql,
  scope: ReportScope,
  range: DateRange,
): Promise<Record<"pipelines" | "dates", Map<string, Outcomes>>> {
  type Row = Partial<Outcomes> & { pipeline: string | null; date: string | null };
  const counts =
    scope.markets.size > 0 ? "half_hour_counts" : "(select *, '' as partition from day_counts) counts";
  const rest = `${IN_SCOPE} and date = any ($5::date[]) group by grouping sets (pipeline, date)`;
  const found = await Promise.all([
    sql.search<Row>(
      `select *, succeeded + failed + cancelled + skipped + unfinished as runs, failed + recovered as failures from (
         select pipeline, date, sum(succeeded) as succeeded, sum(failed) as failed, sum(cancelled) as cancelled,
           sum(skipped) as skipped, sum(waiting + blocked + queued + running) as unfinished,
           sum(recovered) as recovered, sum(timed) as timed, sum(seconds) as seconds
         from ${counts} where scheduled = 0 and ${rest}
       ) sums`,
      valuesFor(scope, range),
    ),
    sql.search<Row>(
      `select pipeline, date, count(*) filter (where state = 'met') as met, count(*) filter (where state = 'missed') as missed
       from deadlines where state in ('met', 'missed') and ${rest}`,
      valuesFor(scope, range),
    ),
  ]);
  const sums = { pipelines: new Map<string, Outcomes>(), dates: new Map<string, Outcomes>() };
  for (const row of found.flat()) {
    const [byKey, key] = row.pipeline === null ? [sums.dates, row.date!] : [sums.pipelines, row.pipeline];
    byKey.set(key, sumOfOutcomes([byKey.get(key), row]));
  }
  return sums;
}

export function flakyTasks(sql: Sql, scope: ReportScope, range: DateRange): Promise<FlakyTask[]> {
  return sql.search(
    `select pipeline, task, sum(flaky_runs) as flaky_runs, sum(failed_attempts) as failed_attempts
     from task_counts where ${IN_SCOPE} and date = any ($5::date[])
     group by pipeline, task having sum(flaky_runs) > 0 order by 3 desc, 4 desc, 1, 2 limit ${MOST_FLAKY}`,
    valuesFor(scope, range),
  );
}
