import { type Catalog, isRetired } from "../model/catalog.ts";
import { groupedBy } from "../model/group-by.ts";
import type { Sql } from "../platform/storage/database.ts";
import type { ReportScope } from "../model/report-scope.ts";
import { type StaleRun, staleRuns } from "../scheduler/tables/runs/reported.ts";

/** A pipeline's runs that succeeded on data that has changed since. */
export interface StaleWork {
  pipeline: string;
  runs: number;
  /** The dates of the first and the last. */
  from: string;
  to: string;
  /** Empty for a pipeline that has none. */
  partitions: string[];
}

/** Oldest first. */
export async function staleRunsIn(sql: Sql, catalog: Catalog, scope: ReportScope): Promise<StaleRun[]> {
  return (await staleRuns(sql, scope)).filter((run) => !isRetired(catalog, run));
}

export function staleWorkOf(runs: StaleRun[]): StaleWork[] {
  return [...groupedBy(runs, (run) => run.pipeline)].map(([pipeline, own]) => {
    const dates = own.map(({ date }) => date).sort();
    const partitions = [...new Set(own.map(({ partition }) => partition))].filter(Boolean).sort();
    return { pipeline, runs: own.length, from: dates[0]!, to: dates.at(-1)!, partitions };
  });
}

export async function staleWorkIn(sql: Sql, catalog: Catalog, scope: ReportScope): Promise<StaleWork[]> {
  return staleWorkOf(await staleRunsIn(sql, catalog, scope));
}
