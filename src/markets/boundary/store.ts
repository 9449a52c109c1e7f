import { type Database, type Sql, sqlOn, withClient } from "../../storage/database.ts";
import { areaKm2, coverage, type MultiPolygon, type Position, type Spot, totalCount } from "./geometry.ts";

export interface BoundaryFacts {
  source: "derived" | "uploaded";
  areaKm2: number;
  parts: number;
  /** The share of trip ends inside it when it was made; null if there were none. */
  coverage: number | null;
  updatedAt: Date;
}

export interface Boundary extends BoundaryFacts {
  geometry: MultiPolygon;
  dots: Position[];
}

/** Squares of about 55 m: far finer than a boundary's cells, yet few enough to hold whatever the number of trips. */
const SQUARES_PER_DEGREE = 2_000;
const DOTS = 3_000;

/** Where riders' trips start and end. Moves by the operator's own staff go to warehouses, and are left out. */
export function loadTripEnds(db: Database, marketId: number): Promise<Spot[]> {
  // Millions of trips can take longer than ordinary statements are allowed.
  return withClient(db.pool, (client) =>
    sqlOn(client, 0).search<Spot>(
      `select y::float8 / ${SQUARES_PER_DEGREE} as lat, x::float8 / ${SQUARES_PER_DEGREE} as lng, count(*)
     from mds_trips, lateral (values
       ((start_lat * ${SQUARES_PER_DEGREE})::integer, (start_lng * ${SQUARES_PER_DEGREE})::integer),
       ((end_lat * ${SQUARES_PER_DEGREE})::integer, (end_lng * ${SQUARES_PER_DEGREE})::integer)) as ends (y, x)
     where market_id = $1 and y is not null and coalesce(trip_type, '') not in ('rebalance', 'maintenance')
     group by y, x`,
      [marketId],
    ),
  );
}

/** Every nth trip end, so that the dots are as dense as the trips. */
function thinned(spots: Spot[]): Position[] {
  const step = Math.max(1, totalCount(spots) / DOTS);
  let passed = 0;
  return spots
    .filter(({ count }) => Math.floor(passed / step) < Math.floor((passed += count) / step))
    .map(({ lat, lng }) => [lng, lat]);
}

export function measureBoundary(
  geometry: MultiPolygon,
  source: Boundary["source"],
  spots: Spot[],
  now: Date,
): Boundary {
  const facts = {
    areaKm2: areaKm2(geometry),
    parts: geometry.coordinates.length,
    coverage: coverage(geometry, spots),
  };
  return { geometry, source, ...facts, dots: thinned(spots), updatedAt: now };
}

/** Null if there are too few trips to tell. */
export async function boundaryFromTrips(db: Database, marketId: number, now: Date): Promise<Boundary | null> {
  const spots = await loadTripEnds(db, marketId);
  const { deriveBoundary } = await import("./derive.ts");
  const geometry = deriveBoundary(spots);
  return geometry && measureBoundary(geometry, "derived", spots, now);
}

export async function saveBoundary(sql: Sql, marketId: number, boundary: Boundary): Promise<void> {
  const { source, geometry, dots, parts, updatedAt } = boundary;
  await sql.query(
    `insert into boundaries (market_id, source, geometry, area_km2, parts, coverage, dots, updated_at)
     values ($1, $2, $3, $4, $5, $6, $7, $8)
     on conflict (market_id) do update set source = $2, geometry = $3, area_km2 = $4, parts = $5, coverage = $6,
       dots = $7, updated_at = $8`,
    [
      marketId,
      source,
      JSON.stringify(geometry),
      boundary.areaKm2,
      parts,
      boundary.coverage,
      JSON.stringify(dots),
      updatedAt,
    ],
  );
}

export async function loadBoundary(sql: Sql, marketId: number): Promise<Boundary | undefined> {
  const [boundary] = await sql.query<Boundary>(
    "select source, geometry, area_km2, parts, coverage, dots, updated_at from boundaries where market_id = $1",
    [marketId],
  );
  return boundary;
}

export function describeBoundary({ areaKm2, parts, coverage }: Omit<BoundaryFacts, "updatedAt">): string {
  const area = `${areaKm2.toFixed(1)} km²${parts > 1 ? ` in ${parts} parts` : ""}`;
  // Rounded down, so that 100% means all.
  return coverage === null ? area : `${area}, covering ${Math.floor(coverage * 1000) / 10}% of trip ends`;
}
