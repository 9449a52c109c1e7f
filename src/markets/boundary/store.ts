import { type Database, type Sql, sqlOn, withClient } from "../../platform/storage/database.ts";
import { describePosition } from "../atlas.ts";
import { middleOf } from "../places.ts";
import {
  areaKm2,
  coverage,
  type MultiPolygon,
  nearEdgeTest,
  type Position,
  type Spot,
  totalCount,
} from "./geometry.ts";

export interface BoundaryFacts {
  source: "derived" | "uploaded";
  areaKm2: number;
  parts: number;
  /** Where on Earth it is, such as "near Madrid, Spain". */
  place: string;
  /** The share of trip ends inside it when it was made; null if there were none. */
  coverage: number | null;
  updatedAt: Date;
}

export interface Boundary extends BoundaryFacts {
  geometry: MultiPolygon;
  dots: Position[];
}

/** Squares of about 55 m: far finer than a boundary's cells, yet few enough to hold whatever the number of trips. */
export const SQUARES_PER_DEGREE = 2_000;
const DOTS = 3_000;

/** Where riders' trips start and end. Moves by the operator's own staff go to warehouses, and are left out. */
const TRIP_ENDS = `
  select lat, lng, (lat * ${SQUARES_PER_DEGREE})::integer as y, (lng * ${SQUARES_PER_DEGREE})::integer as x
  from mds_trips, lateral (values (start_lat, start_lng), (end_lat, end_lng)) as ends (lat, lng)
  where market_id = $1 and lat is not null and coalesce(trip_type, '') not in ('rebalance', 'maintenance')`;

/** Millions of trips can take longer than ordinary statements are allowed. */
const searchAtLength = (db: Database, text: string, values: unknown[]): Promise<Spot[]> =>
  withClient(db.pool, (client) => sqlOn(client, 0).search<Spot>(text, values));

function loadSquares(db: Database, marketId: number): Promise<Spot[]> {
  return searchAtLength(
    db,
    `select y::float8 / ${SQUARES_PER_DEGREE} as lat, x::float8 / ${SQUARES_PER_DEGREE} as lng, count(*)
     from (${TRIP_ENDS}) as ends group by y, x`,
    [marketId],
  );
}

/** A square that the edge runs through is replaced by the points in it, so that each is counted where it is. */
async function exactAtEdge(
  db: Database,
  marketId: number,
  geometry: MultiPolygon,
  squares: Spot[],
): Promise<Spot[]> {
  const cut = new Set(squares.filter(nearEdgeTest(geometry, 0.51 / SQUARES_PER_DEGREE)));
  if (cut.size === 0) return squares;
  const indexes = (axis: "lat" | "lng"): number[] =>
    [...cut].map((square) => Math.round(square[axis] * SQUARES_PER_DEGREE));
  const points = await searchAtLength(
    db,
    `select lat, lng, count(*) from (${TRIP_ENDS}) as ends
     where (y, x) in (select * from unnest($2::integer[], $3::integer[])) group by lat, lng`,
    [marketId, indexes("lat"), indexes("lng")],
  );
  return [...squares.filter((square) => !cut.has(square)), ...points];
}

function placeOf({ coordinates }: MultiPolygon): string {
  const corners = coordinates.flatMap(([outer = []]) => outer.slice(1).map(([lng, lat]) => ({ lat, lng })));
  return describePosition(middleOf(corners)!);
}

/** Every nth trip end, so that the dots are as dense as the trips. */
function thinned(spots: Spot[]): Position[] {
  const step = Math.max(1, totalCount(spots) / DOTS);
  let passed = 0;
  return spots
    .filter(({ count }) => Math.floor(passed / step) < Math.floor((passed += count) / step))
    .map(({ lat, lng }) => [lng, lat]);
}

/** `squares` saves reading the trips again. */
export async function measureBoundary(
  db: Database,
  marketId: number,
  shape: Pick<Boundary, "geometry" | "source" | "updatedAt">,
  squares?: Spot[],
): Promise<Boundary> {
  const { geometry } = shape;
  squares ??= await loadSquares(db, marketId);
  return {
    ...shape,
    areaKm2: areaKm2(geometry),
    parts: geometry.coordinates.length,
    place: placeOf(geometry),
    coverage: coverage(geometry, await exactAtEdge(db, marketId, geometry, squares)),
    dots: thinned(squares),
  };
}

/** Null if there are too few trips to tell. */
export async function boundaryFromTrips(db: Database, marketId: number, now: Date): Promise<Boundary | null> {
  const squares = await loadSquares(db, marketId);
  const { deriveBoundary } = await import("./derive.ts");
  const geometry = deriveBoundary(squares);
  return geometry && measureBoundary(db, marketId, { geometry, source: "derived", updatedAt: now }, squares);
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
  const [boundary] = await sql.query<Omit<Boundary, "place">>(
    "select source, geometry, area_km2, parts, coverage, dots, updated_at from boundaries where market_id = $1",
    [marketId],
  );
  return boundary && { ...boundary, place: placeOf(boundary.geometry) };
}

export function describeSize({ areaKm2, parts, coverage }: Omit<BoundaryFacts, "updatedAt">): string {
  const area = `${areaKm2.toFixed(1)} km²${parts > 1 ? ` in ${parts} parts` : ""}`;
  // Rounded down, so that 100% means all.
  return coverage === null ? area : `${area}, covering ${Math.floor(coverage * 1000) / 10}% of trip ends`;
}

export const describeBoundary = (facts: Omit<BoundaryFacts, "updatedAt">): string =>
  `${facts.place} · ${describeSize(facts)}`;
