import type { Sql } from "../../platform/storage/database.ts";
import {
  readHistories,
  type DurationHistory,
  type RunSeries,
  type Timing,
} from "../../scheduler/tables/runs/timings.ts";

export const NO_TIMING: Timing = { work: [], waits: [] };

/** With fewer past runs than this, slowness alone raises no alarm. */
export const ENOUGH_HISTORY = 3;
/** With fewer past repairs than this, a failure is taken to last. */
export const ENOUGH_REPAIRS = 5;

/** The median, or zero with no history. */
export function usual(sorted: number[]): number {
  const middle = (sorted.length - 1) / 2;
  return ((sorted[Math.floor(middle)] ?? 0) + (sorted[Math.ceil(middle)] ?? 0)) / 2;
}

function distinct(wanted: RunSeries[], keyOf: (series: RunSeries) => string): Map<string, RunSeries> {
  const byKey = new Map<string, RunSeries>();
  for (const series of wanted) if (!byKey.get(keyOf(series))?.byTask) byKey.set(keyOf(series), series);
  return byKey;
}

/** Past timings of each pipeline and partition. A new partition, or ad hoc work, borrows the whole pipeline's. */
export async function loadHistories(
  sql: Sql,
  wanted: RunSeries[],
): Promise<(series: RunSeries) => DurationHistory> {
  const keyOf = ({ pipeline, partition }: RunSeries): string => `${pipeline}\n${partition}`;
  const all = [...distinct(wanted, keyOf).values()];
  const own = await readHistories(sql, "partition", all);
  const enough = new Map(all.map((series, index) => [keyOf(series), own[index]!]));
  const lacking = all.filter((_, index) => own[index]!.work.length < ENOUGH_HISTORY);
  for (const series of lacking) enough.delete(keyOf(series));

  const pipelines = [...distinct(lacking, (series) => series.pipeline).values()];
  const shared = await readHistories(sql, "pipeline", pipelines);
  const borrowed = new Map(pipelines.map(({ pipeline }, index) => [pipeline, shared[index]!]));
  return (series) => enough.get(keyOf(series)) ?? borrowed.get(series.pipeline)!;
}
