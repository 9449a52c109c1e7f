import { cellsToMultiPolygon, cellToLatLng, gridDisk, latLngToCell } from "h3-js";
import { distanceKm, MARKET_RADIUS_KM, middleOf, type Point } from "../places.ts";
import {
  type MultiPolygon,
  type Position,
  ringAreaKm2,
  type Spot,
  totalCount,
  weightedQuantile,
} from "./geometry.ts";

// Every limit here is a distance or a share, so that more trips from the same places give the same shape.
// The exceptions are the FEWEST_ counts, which only keep chance from making a place.

/** Cells of about 0.1 km², 350 m from one centre to the next. */
const RESOLUTION = 9;
/** Rings of cells, about 1 km: density is judged over this distance, and gaps of twice this are closed. */
const REACH = 3;
const FEWEST_NEIGHBOURS = 3;
/** Among strays that touch every cell, a few land together by chance. */
const FEWEST_AT_STATION = { alone: 4, amongStrays: 20 };
const FEWEST_ON_ISLAND = 8;

/** Ground is served down to the density that leaves out this share of ends... */
const MOST_ENDS_CUT = 0.02;
/** ...kept between these shares of the typical end's density, whether strays are many or none. */
const QUIET_SHARE = { least: 0.002, most: 0.012 };

/** A station is a cell this many times busier than most cells around it, however quiet its neighbourhood is. */
const STATION_CONTRAST = 10;
const LEAST_STATION_SHARE_OF_TYPICAL = 0.002;
/** A place that is a ride away from another belongs to the service. One that is not may be a default GPS fix. */
const RIDE_KM = { least: 0.7, most: 8 };
const LEAST_ISLAND_SHARE = 0.0005;
const LEAST_ISLAND_CELLS = 4;
const LEAST_LONE_PLACE_SHARE = 0.02;
/** A smaller hole is a block where no trip happened to end; a larger one is a lake or an airport. */
const LEAST_HOLE_KM2 = 1;

interface Cell {
  id: string;
  count: number;
  /** The mean count of the cells within reach. */
  density: number;
  /** The ends within reach. */
  neighbours: number;
  standsOut: boolean;
}

/** The served area: dense ground and stations, with the gaps between them closed. Null if there are too few trips to tell. */
export function deriveBoundary(spots: Spot[]): MultiPolygon | null {
  const middle = middleOf(spots);
  if (!middle) return null;
  const cells = countByCell(spots.filter((spot) => distanceKm(spot, middle) <= MARKET_RADIUS_KM));
  const stations = stationsAmong(cells);
  const used = new Map([...denseAmong(cells), ...stations].map((cell) => [cell.id, cell]));
  const islands = connectedParts(shrink(grow([...used.keys()], REACH), REACH - 1));
  const served = servedAmong(islands, used, new Set(stations), totalCount(cells));
  return served.length === 0 ? null : outline(served.flat());
}

function countByCell(spots: Spot[]): Cell[] {
  const counts = new Map<string, number>();
  for (const { lat, lng, count } of spots) {
    const id = latLngToCell(lat, lng, RESOLUTION);
    counts.set(id, (counts.get(id) ?? 0) + count);
  }
  return [...counts].map(([id, count]) => {
    const around = gridDisk(id, REACH).map((near) => counts.get(near) ?? 0);
    const neighbours = around.reduce((sum, each) => sum + each, 0);
    const touched = (around.filter((each) => each > 0).length - 1) / around.length;
    const standsOut =
      count >= Math.max(FEWEST_AT_STATION.alone, touched * FEWEST_AT_STATION.amongStrays) &&
      around.filter((each) => each * STATION_CONTRAST <= count).length > around.length / 2;
    return { id, count, neighbours, density: neighbours / around.length, standsOut };
  });
}

function denseAmong(cells: Cell[]): Cell[] {
  const quantile = (share: number): number => weightedQuantile(cells, ({ density }) => density, share);
  const typical = quantile(0.5);
  const quiet = Math.min(
    Math.max(quantile(MOST_ENDS_CUT), typical * QUIET_SHARE.least),
    typical * QUIET_SHARE.most,
  );
  // A cell must have its own part of that density, or strays beside a busy edge would push the edge outwards.
  return cells.filter(
    ({ count, density, neighbours }) =>
      neighbours >= FEWEST_NEIGHBOURS && density >= quiet && count >= quiet / 2,
  );
}

function stationsAmong(cells: Cell[]): Cell[] {
  const typical = weightedQuantile(cells, ({ count }) => count, 0.5);
  return cells.filter(
    ({ count, standsOut }) => standsOut && count >= typical * LEAST_STATION_SHARE_OF_TYPICAL,
  );
}

function centreOf({ id }: Cell): Point {
  const [lat, lng] = cellToLatLng(id);
  return { lat, lng };
}

/** Islands that are districts or very busy, and then those with a station that is a ride away from them. */
function servedAmong(
  islands: string[][],
  used: Map<string, Cell>,
  stations: Set<Cell>,
  total: number,
): string[][] {
  const all = islands.map((ids) => {
    const cells = ids.flatMap((id) => used.get(id) ?? []);
    return {
      ids,
      cells,
      ends: totalCount(cells),
      points: cells.map(centreOf),
      docks: cells.filter((cell) => stations.has(cell)).map(centreOf),
    };
  });
  const isRide = (from: Point[], to: Point[]): boolean =>
    from.some((a) => to.some((b) => distanceKm(a, b) >= RIDE_KM.least && distanceKm(a, b) <= RIDE_KM.most));
  const docks = all.flatMap((island) => island.docks);
  const served = new Set(
    all.filter((island) => {
      const isSpread = island.cells.length >= LEAST_ISLAND_CELLS || isRide(island.docks, docks);
      return (
        island.ends >=
        Math.max(FEWEST_ON_ISLAND, total * (isSpread ? LEAST_ISLAND_SHARE : LEAST_LONE_PLACE_SHARE))
      );
    }),
  );
  for (const { points } of served)
    for (const island of all) if (!served.has(island) && isRide(island.docks, points)) served.add(island);
  return [...served].map(({ ids }) => ids);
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

const rounded = ([lng, lat]: number[]): Position => [Number(lng!.toFixed(6)), Number(lat!.toFixed(6))];

function outline(cells: string[]): MultiPolygon {
  const polygons = cellsToMultiPolygon(cells, true).map((rings) => rings.map((ring) => ring.map(rounded)));
  const isLarge = (ring: Position[]): boolean => ringAreaKm2(ring) >= LEAST_HOLE_KM2;
  return {
    type: "MultiPolygon",
    coordinates: polygons.map((rings) => rings.filter((ring, index) => index === 0 || isLarge(ring))),
  };
}
