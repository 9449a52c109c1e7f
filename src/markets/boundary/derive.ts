import { cellsToMultiPolygon, gridDisk, latLngToCell } from "h3-js";
import { distanceKm, MARKET_RADIUS_KM } from "../places.ts";
import {
  areaKm2,
  type MultiPolygon,
  type Position,
  type Spot,
  totalCount,
  weightedQuantile,
} from "./geometry.ts";

/** Cells of about 0.1 km², 350 m from one centre to the next. */
const RESOLUTION = 9;
/** A stray trip has two ends. It takes a few trips near each other to make a place. */
const MIN_NEIGHBOURS = 3;
const MIN_ISLAND_ENDS = 8;
const MIN_ISLAND_SHARE = 0.0005;
/** Ground this much quieter than the typical trip end's is not served, unless that would cut too many trips. */
const QUIET_SHARE_OF_TYPICAL = 0.012;
const MOST_ENDS_CUT = 0.02;
/** Ends that all share one or two cells far from the rest are a depot or a default GPS fix, unless they are many. */
const MIN_ISLAND_CELLS = 3;
const MIN_SINGLE_PLACE_SHARE = 0.02;
/** A smaller hole is a block where no trip happened to end; a larger one is a lake or an airport. */
const MIN_HOLE_KM2 = 1;

type Counts = Map<string, number>;

/** The served area: where trip ends are dense, with small gaps closed. Null if there are too few trips to tell. */
export function deriveBoundary(spots: Spot[]): MultiPolygon | null {
  if (spots.length === 0) return null;
  const counts = countByCell(nearTheMiddle(spots));
  const total = totalCount(spots);
  // Fewer trips lie farther apart, so density is judged over more rings of cells.
  const reach = total < 5_000 ? 3 : total < 50_000 ? 2 : 1;
  const dense = denseCells(counts, reach);
  const closed = shrink(grow(dense, reach), reach === 1 ? 1 : reach - 1);
  const islands = connectedParts(closed).filter((cells) => isServed(cells, counts, total));
  if (islands.length === 0) return null;
  const polygons = cellsToMultiPolygon(islands.flat(), true).map((rings) =>
    rings.map((ring) => ring.map(rounded)),
  );
  const isLarge = (ring: Position[]): boolean =>
    areaKm2({ type: "MultiPolygon", coordinates: [[ring]] }) >= MIN_HOLE_KM2;
  return {
    type: "MultiPolygon",
    coordinates: polygons.map((rings) => rings.filter((ring, index) => index === 0 || isLarge(ring))),
  };
}

const rounded = ([lng, lat]: number[]): Position => [Number(lng!.toFixed(6)), Number(lat!.toFixed(6))];

/** Test data from another city can be as dense as the real thing. */
function nearTheMiddle(spots: Spot[]): Spot[] {
  const regions = new Map<string, Spot>();
  for (const spot of spots) {
    const key = `${Math.round(spot.lat)} ${Math.round(spot.lng)}`;
    regions.set(key, { ...spot, count: spot.count + (regions.get(key)?.count ?? 0) });
  }
  const busiest = [...regions.values()].reduce((a, b) => (b.count > a.count ? b : a));
  return spots.filter((spot) => distanceKm(spot, busiest) <= MARKET_RADIUS_KM);
}

function countByCell(spots: Spot[]): Counts {
  const counts: Counts = new Map();
  for (const { lat, lng, count } of spots) {
    const cell = latLngToCell(lat, lng, RESOLUTION);
    counts.set(cell, (counts.get(cell) ?? 0) + count);
  }
  return counts;
}

function denseCells(counts: Counts, reach: number): string[] {
  const cells = [...counts].map(([cell, count]) => ({
    cell,
    count,
    density: gridDisk(cell, reach).reduce((sum, near) => sum + (counts.get(near) ?? 0), 0),
  }));
  const quantile = (share: number): number => weightedQuantile(cells, ({ density }) => density, share);
  const threshold = Math.max(
    MIN_NEIGHBOURS,
    Math.min(quantile(0.5) * QUIET_SHARE_OF_TYPICAL, quantile(MOST_ENDS_CUT)),
  );
  return cells.filter(({ density }) => density >= threshold).map(({ cell }) => cell);
}

function grow(cells: string[], rings: number): Set<string> {
  return new Set(cells.flatMap((cell) => gridDisk(cell, rings)));
}

function shrink(cells: Set<string>, rings: number): Set<string> {
  return new Set([...cells].filter((cell) => gridDisk(cell, rings).every((near) => cells.has(near))));
}

function connectedParts(cells: Set<string>): string[][] {
  const unvisited = new Set(cells);
  const parts: string[][] = [];
  for (const start of unvisited) {
    unvisited.delete(start);
    const part = [start];
    for (const cell of part) part.push(...gridDisk(cell, 1).filter((near) => unvisited.delete(near)));
    parts.push(part);
  }
  return parts;
}

function isServed(island: string[], counts: Counts, total: number): boolean {
  const used = island.map((cell) => counts.get(cell) ?? 0).filter((count) => count > 0);
  const ends = used.reduce((sum, count) => sum + count, 0);
  const share = used.length < MIN_ISLAND_CELLS ? MIN_SINGLE_PLACE_SHARE : MIN_ISLAND_SHARE;
  return ends >= Math.max(MIN_ISLAND_ENDS, total * share);
}
