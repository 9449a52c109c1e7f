import type { Sql } from "../platform/storage/database.ts";
import type { ReportScope } from "../model/report-scope.ts";
import { countsOnDates } from "./tables/tallies/read.ts";
import { deadlinesOnDates } from "../alerts/tables/deadlines/reported.ts";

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
  dates: string[],
): Promise<Record<"pipelines" | "dates", Map<string, Outcomes>>> {
  const found = await Promise.all([countsOnDates(sql, scope, dates), deadlinesOnDates(sql, scope, dates)]);
  const sums = { pipelines: new Map<string, Outcomes>(), dates: new Map<string, Outcomes>() };
  for (const row of found.flat()) {
    const [byKey, key] = row.pipeline === null ? [sums.dates, row.date!] : [sums.pipelines, row.pipeline];
    byKey.set(key, sumOfOutcomes([byKey.get(key), row]));
  }
  return sums;
}
