import { z } from "zod";
import type { Database } from "../../platform/storage/database.ts";
import { describePosition } from "../atlas.ts";
import { hasWholeHistory, type Market } from "../market.ts";
import { middleOf } from "../places.ts";
import { loadSquares, pointsInSquares, SQUARES_PER_DEGREE } from "../tables/records.ts";
import {
  areaKm2,
  coverage,
  type MultiPolygon,
  nearEdgeTest,
  type Position,
  type Spot,
  totalCount,
} from "./geometry.ts";

export const boundaryFacts = z.object({
  source: z.enum(["derived", "uploaded"]),
  provisional: z.boolean().describe("Derived from a part of the history; replaced once all of it is read"),
  areaKm2: z.number(),
  parts: z.number(),
  place: z.string().describe('Where on Earth it is, such as "near Madrid, Spain"'),
  /** The share of trip ends inside it when it was made; null if there were none. */
  coverage: z.number().nullable(),
  updatedAt: z.date(),
});

export type BoundaryFacts = z.output<typeof boundaryFacts>;

export interface Boundary extends BoundaryFacts {
  geometry: MultiPolygon;
  dots: Position[];
}

const DOTS = 3_000;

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
  const points = await pointsInSquares(db, marketId, indexes("lat"), indexes("lng"));
  return [...squares.filter((square) => !cut.has(square)), ...points];
}

export function placeOf({ coordinates }: MultiPolygon): string {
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
  shape: Pick<Boundary, "geometry" | "source" | "provisional" | "updatedAt">,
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
export async function boundaryFromTrips(
  db: Database,
  market: Pick<Market, "id" | "readUntil" | "historyFrom">,
  now: Date,
): Promise<Boundary | null> {
  const squares = await loadSquares(db, market.id);
  const { deriveBoundary } = await import("./derive.ts");
  const geometry = deriveBoundary(squares);
  const facts = { source: "derived", provisional: !hasWholeHistory(market), updatedAt: now } as const;
  return geometry && measureBoundary(db, market.id, { geometry, ...facts }, squares);
}

export function describeSize({ areaKm2, parts, coverage }: Omit<BoundaryFacts, "updatedAt">): string {
  const area = `${areaKm2.toFixed(1)} km²${parts > 1 ? ` in ${parts} parts` : ""}`;
  // Rounded down, so that 100% means all.
  return coverage === null ? area : `${area}, covering ${Math.floor(coverage * 1000) / 10}% of trip ends`;
}

export const describePlace = ({ place, provisional }: Omit<BoundaryFacts, "updatedAt">): string =>
  provisional ? `provisional, ${place}` : place;

export const describeBoundary = (facts: Omit<BoundaryFacts, "updatedAt">): string =>
  `${describePlace(facts)} · ${describeSize(facts)}`;
