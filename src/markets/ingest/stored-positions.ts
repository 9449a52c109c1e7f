import type { Sql } from "../../storage/database.ts";
import type { Market } from "../market.ts";
import type { Point } from "../places.ts";
import { locate } from "../whereabouts.ts";

const SAMPLE_SIZE = 2_000;

/** Where the newest trips ended: enough to tell where a market is. */
export function latestTripEnds(sql: Sql, marketId: number): Promise<Point[]> {
  return sql.query<Point>(
    `select end_lat as lat, end_lng as lng from mds_trips where market_id = $1 and end_lat is not null
     order by hour desc limit ${SAMPLE_SIZE}`,
    [marketId],
  );
}

/** Once it can be told whether unchecked hours were swapped, they lose their mark, and are read again if they were. */
export async function settleUncheckedHours(sql: Sql, market: Market, now: Date): Promise<void> {
  const unchecked = "market_id = $1 and deviations ? 'unchecked_coordinates'";
  const ends = await sql.query<Point>(
    `select end_lat as lat, end_lng as lng from mds_trips
     where market_id = $1 and end_lat is not null
       and hour in (select hour from mds_hours where ${unchecked} and kind = 'trips' order by hour desc limit 24)
     limit ${SAMPLE_SIZE}`,
    [market.id],
  );
  const located = locate(ends, market);
  if (!located || located.unchecked) return;
  await sql.query(
    `update mds_hours set deviations = deviations - 'unchecked_coordinates', next_read_at = coalesce($2, next_read_at)
     where ${unchecked}`,
    [market.id, located.swaps ? now : null],
  );
}
