import { plural } from "../../../blocks/words.ts";
import { HOUR } from "../../model/clock.ts";
import type { Sql } from "../../platform/storage/database.ts";
import { type Deviation, DEVIATION_WORDS, type DeviationCounts } from "../mds/hour-records.ts";
import type { RecordKind } from "../mds/versions.ts";
import { type GapKind, PUBLICATION_LAG } from "./read-schedule.ts";

/** Consecutive hours that are missing for the same reason. */
export interface GapRange {
  from: Date;
  to: Date;
  kinds: RecordKind[];
  reason: GapKind;
  /** Null once it has been given up. */
  nextTryAt: Date | null;
}

export interface DataTotals {
  trips: number;
  events: number;
  rejected: number;
  /** Hours that lack trips or events, not counting those too recent to be expected. */
  gapHours: number;
}

export interface DataReport extends DataTotals {
  deviations: DeviationCounts;
  /** The newest, at most `GAP_RANGES_LISTED`. */
  gaps: GapRange[];
}

const GAP_RANGES_LISTED = 100;

/** Hours that start before this should have been published. */
export const expectedBefore = (now: Date): Date => new Date(now.getTime() - PUBLICATION_LAG - HOUR);

export async function loadTotals(sql: Sql, marketId: number, now: Date): Promise<DataTotals> {
  const [totals] = await sql.query<DataTotals>(
    `select coalesce(sum(added) filter (where kind = 'trips'), 0) as trips,
       coalesce(sum(added) filter (where kind = 'events'), 0) as events,
       coalesce(sum(rejected), 0) as rejected,
       count(distinct hour) filter (where state = 'gap' and hour <= $2) as gap_hours
     from mds_hours where market_id = $1`,
    [marketId, expectedBefore(now)],
  );
  return totals!;
}

export async function loadDataReport(sql: Sql, marketId: number, now: Date): Promise<DataReport> {
  const deviations = await sql.query<{ key: string; count: number }>(
    `select key, sum(value::integer) as count from mds_hours, jsonb_each(deviations)
     where market_id = $1 group by key order by count desc`,
    [marketId],
  );
  const gaps = await sql.query<GapRange>(
    `select min(hour) as "from", max(hour) + interval '1 hour' as "to", kinds, reason, min(next_read_at) as next_try_at
     from (
       select hour, gap as reason, array_agg(kind order by kind desc) as kinds, min(next_read_at) as next_read_at,
         hour - interval '1 hour' * row_number() over (partition by gap, array_agg(kind order by kind desc) order by hour) as run
       from mds_hours where market_id = $1 and state = 'gap' and hour <= $2 group by hour, gap
     ) as hours group by run, kinds, reason order by 1 desc limit ${GAP_RANGES_LISTED}`,
    [marketId, expectedBefore(now)],
  );
  return {
    ...(await loadTotals(sql, marketId, now)),
    deviations: Object.fromEntries(deviations.map(({ key, count }) => [key, count])),
    gaps,
  };
}

export function describeDeviations(deviations: DeviationCounts): string[] {
  return Object.entries(deviations).map(
    ([kind, records]) => `${plural(records, "record")} ${DEVIATION_WORDS[kind as Deviation]}`,
  );
}

export const UNCHECKED_POSITIONS = "Latitude and longitude could not be checked for a swap.";

/** Those of these markets that hold records whose positions could not be checked. */
export async function marketsUnchecked(sql: Sql, keys: string[]): Promise<string[]> {
  const markets = await sql.query<{ name: string }>(
    `select name from markets where key = any($1)
       and exists (select from mds_hours where market_id = markets.id and deviations ? 'unchecked_coordinates')
     order by name`,
    [keys],
  );
  return markets.map(({ name }) => name);
}

export const GAP_WORDS: Record<GapKind, string> = {
  not_ready: "not published yet",
  not_found: "not found (404)",
  refused: "refused by the feed",
  wrong_hour: "answered with another day",
  failed: "the feed failed",
};
