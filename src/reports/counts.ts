import type { Catalog } from "../model/catalog.ts";
import { earliest, MINUTE } from "../model/clock.ts";
import { pauseAt } from "../model/pause.ts";
import type { Sql } from "../platform/storage/database.ts";
import { expectationsIn } from "./expected.ts";
import type { ReportScope, Span } from "../model/report-scope.ts";
import { countsByPartition } from "./tables/tallies/read.ts";
import type { DeadlineTotals } from "../alerts/tables/deadlines/reported.ts";

export const HALF_HOUR = 30 * MINUTE;

const STORED = [
  "succeeded",
  "failed",
  "cancelled",
  "skipped",
  "running",
  "queued",
  "waiting",
  "blocked",
] as const;

/** Slots with no run yet. `overdue` ones should have one, and no pause explains why not. */
const UNPLANNED = ["overdue", "paused", "toCome"] as const;

export type Standing = (typeof STORED)[number] | (typeof UNPLANNED)[number];

/** Every run or slot is in exactly one standing, and `expected` is their sum. */
export type Counts = Record<Standing | "expected" | "recovered", number>;

export interface DayProgress extends Counts {
  nextAt: Date | null;
  /** The newest run that failed or is blocked. */
  troubleId: number | null;
}

/** Expected against actual, for one pipeline and partition. */
export interface Cell extends DayProgress {
  pipeline: string;
  partition: string;
  timed: number;
  seconds: number;
}

const SUMMED = [...STORED, ...UNPLANNED, "expected", "recovered"] as const;
const NO_COUNTS = Object.fromEntries(SUMMED.map((name) => [name, 0])) as Counts;

function noProgress(): DayProgress {
  return { ...NO_COUNTS, nextAt: null, troubleId: null };
}

export function halfHourOf(time: Date): Date {
  return new Date(Math.floor(time.getTime() / HALF_HOUR) * HALF_HOUR);
}

export async function cellsIn(
  sql: Sql,
  catalog: Catalog,
  scope: ReportScope,
  span: Span,
  now: Date,
): Promise<Cell[]> {
  const cells = new Map<string, Cell & { adHoc: number }>();
  for (const row of await countsByPartition(sql, scope, span)) {
    const expected = STORED.reduce((sum, state) => sum + row[state], 0);
    const cell = Object.assign(row, { expected, overdue: 0, paused: 0, toCome: 0, nextAt: null });
    cells.set(`${row.pipeline} ${row.partition}`, cell);
  }
  for (const { pipeline, partition, slots, due, nextAt } of expectationsIn(catalog, scope, span, now)) {
    const key = `${pipeline} ${partition}`;
    const cell =
      cells.get(key) ?? Object.assign(noProgress(), { pipeline, partition, adHoc: 0, timed: 0, seconds: 0 });
    const planned = cell.expected - cell.adHoc;
    const unplanned = Math.max(0, slots - planned);
    const behind = Math.max(0, due - planned);
    const isPaused = behind > 0 && pauseAt(catalog, { pipeline, partition }, now);
    cell[isPaused ? "paused" : "overdue"] = behind;
    cell.toCome = unplanned - behind;
    cell.expected += unplanned;
    cell.nextAt = cell.toCome > 0 ? nextAt : null;
    cells.set(key, cell);
  }
  return [...cells.values()];
}

export function sumOf(parts: DayProgress[]): DayProgress {
  const sum = noProgress();
  for (const part of parts) {
    for (const name of SUMMED) sum[name] += part[name];
    if ((part.troubleId ?? 0) > (sum.troubleId ?? 0)) sum.troubleId = part.troubleId;
  }
  sum.nextAt = earliest(parts.map(({ nextAt }) => nextAt)) ?? null;
  return sum;
}

export function total<Field extends string>(rows: Record<Field, number>[], field: Field): number {
  return rows.reduce((sum, row) => sum + row[field], 0);
}

export function deadlineTotals(results: DeadlineTotals[]): DeadlineTotals {
  return { met: total(results, "met"), missed: total(results, "missed") };
}
