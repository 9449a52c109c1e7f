import { KM_PER_DEGREE, type Point } from "../places.ts";

/** GeoJSON order: longitude, then latitude. */
export type Position = [number, number];

export interface MultiPolygon {
  type: "MultiPolygon";
  /** Polygons, each an outer ring and then its holes. */
  coordinates: Position[][][];
}

/** Trip ends that fell in one small square. */
export interface Spot extends Point {
  count: number;
}

function ringAreaKm2(ring: Position[]): number {
  let sum = 0;
  for (let index = 1; index < ring.length; index++) {
    const [[lngA, latA], [lngB, latB]] = [ring[index - 1]!, ring[index]!];
    sum += ((lngB - lngA) * (Math.sin((latA * Math.PI) / 180) + Math.sin((latB * Math.PI) / 180))) / 2;
  }
  return (Math.abs(sum) * KM_PER_DEGREE ** 2 * 180) / Math.PI;
}

export function areaKm2({ coordinates }: MultiPolygon): number {
  return coordinates
    .flatMap((rings) => rings.map((ring, index) => (index === 0 ? 1 : -1) * ringAreaKm2(ring)))
    .reduce((sum, area) => sum + area, 0);
}

interface Edge {
  polygon: number;
  from: Position;
  to: Position;
}

const BANDS = 1024;

/** A point-in-polygon test that looks only at the edges near the point's latitude. */
export function containsTest({ coordinates }: MultiPolygon): (point: Point) => boolean {
  const edges = coordinates.flatMap((rings, polygon) =>
    rings.flatMap((ring) => ring.slice(1).map((to, index): Edge => ({ polygon, from: ring[index]!, to }))),
  );
  const south = edges.reduce((least, { to }) => Math.min(least, to[1]), 90);
  const north = edges.reduce((most, { to }) => Math.max(most, to[1]), -90);
  const bandOf = (lat: number): number => Math.floor(((lat - south) / (north - south || 1)) * BANDS);
  const bands: Edge[][] = [];
  for (const edge of edges) {
    const [low, high] = [
      bandOf(Math.min(edge.from[1], edge.to[1])),
      bandOf(Math.max(edge.from[1], edge.to[1])),
    ];
    for (let band = low; band <= high; band++) (bands[band] ??= []).push(edge);
  }
  return ({ lat, lng }) => {
    // Counted by polygon, since the zones of an uploaded boundary may overlap.
    const inside = new Set<number>();
    for (const { polygon, from, to } of bands[bandOf(lat)] ?? []) {
      if (from[1] > lat === to[1] > lat) continue;
      const crossing = from[0] + ((lat - from[1]) / (to[1] - from[1])) * (to[0] - from[0]);
      if (crossing > lng && !inside.delete(polygon)) inside.add(polygon);
    }
    return inside.size > 0;
  };
}

export const totalCount = (spots: Spot[]): number => spots.reduce((sum, { count }) => sum + count, 0);

/** The share of trip ends inside the boundary, or null if there are none at all. */
export function coverage(boundary: MultiPolygon, spots: Spot[]): number | null {
  return spots.length === 0 ? null : totalCount(spots.filter(containsTest(boundary))) / totalCount(spots);
}

/** The value that half of the weight lies at or below, for a share of 0.5. */
export function weightedQuantile<Item extends { count: number }>(
  items: Item[],
  valueOf: (item: Item) => number,
  share: number,
): number {
  const sorted = items.toSorted((a, b) => valueOf(a) - valueOf(b));
  let remaining = share * sorted.reduce((sum, { count }) => sum + count, 0);
  return valueOf(sorted.find(({ count }) => (remaining -= count) <= 0) ?? sorted.at(-1)!);
}
