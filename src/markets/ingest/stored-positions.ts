import type { Sql } from "../../platform/storage/database.ts";
import type { Market } from "../market.ts";
import type { Repair } from "../mds/fields.ts";
import type { Point } from "../places.ts";
import { locate } from "../whereabouts.ts";

const SAMPLE_SIZE = 2_000;
const IN_DOUBT: Repair[] = ["unchecked_coordinates", "swapped_coordinates"];

/** Where the newest trips ended: enough to tell where a market is. */
export function latestTripEnds(sql: Sql, marketId: number): Promise<Point[]> {
  return sql.query<Point>(
    `select end_lat as lat, end_lng as lng from mds_trips where market_id = $1 and end_lat is not null
     order by hour desc limit ${SAMPLE_SIZE}`,
    [marketId],
  );
}

/**
 * Judges the hours whose positions were unchecked or swapped by what is known of the market now. If they are stored the
 * wrong way round they become due again, and this returns true.
 */
export async function reviewStoredPositions(sql: Sql, market: Market, now: Date): Promise<boolean> {
  const ends = await sql.query<Point>(
    `select end_lat as lat, end_lng as lng from mds_trips
     where market_id = $1 and end_lat is not null and hour = any(array(
       select hour from mds_hours where market_id = $1 and kind = 'trips' and deviations ?| $2::text[] order by hour desc limit 24))
     limit ${SAMPLE_SIZE}`,
    [market.id, IN_DOUBT],
  );
  const located = locate(ends, market);
  if (!located || located.unchecked) return false;
  await sql.query(
    `update mds_hours set deviations = deviations - $2::text[], next_read_at = coalesce($3, next_read_at)
     where market_id = $1 and deviations ?| $2::text[]`,
    [market.id, ...(located.swaps ? [IN_DOUBT, now] : [["unchecked_coordinates"], null])],
  );
  return located.swaps;
}
