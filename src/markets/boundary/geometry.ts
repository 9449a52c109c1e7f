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

export function ringAreaKm2(ring: Position[]): number {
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

/** Finds the edges that come within `margin` degrees of a latitude, and a few more. */
function edgesByLatitude({ coordinates }: MultiPolygon, margin = 0): (lat: number) => Edge[] {
  const edges = coordinates.flatMap((rings, polygon) =>
    rings.flatMap((ring) => ring.slice(1).map((to, index): Edge => ({ polygon, from: ring[index]!, to }))),
  );
  const south = edges.reduce((least, { to }) => Math.min(least, to[1]), 90);
  const north = edges.reduce((most, { to }) => Math.max(most, to[1]), -90);
  const bandOf = (lat: number): number =>
    Math.floor(((lat - south + margin) / (north - south + 2 * margin || 1)) * BANDS);
  const bands: Edge[][] = [];
  for (const edge of edges) {
    const low = bandOf(Math.min(edge.from[1], edge.to[1]) - margin);
    const high = bandOf(Math.max(edge.from[1], edge.to[1]) + margin);
    for (let band = low; band <= high; band++) (bands[band] ??= []).push(edge);
  }
  return (lat) => bands[bandOf(lat)] ?? [];
}

/** Whether an edge runs through the square that reaches `margin` degrees each way from a point. */
export function nearEdgeTest(boundary: MultiPolygon, margin: number): (point: Point) => boolean {
  const edgesAt = edgesByLatitude(boundary, margin);
  return ({ lat, lng }) =>
    edgesAt(lat).some(({ from, to }) => {
      const [east, north] = [to[0] - from[0], to[1] - from[1]];
      return (
        Math.abs(from[0] + east / 2 - lng) <= Math.abs(east) / 2 + margin &&
        Math.abs(from[1] + north / 2 - lat) <= Math.abs(north) / 2 + margin &&
        Math.abs(east * (lat - from[1]) - north * (lng - from[0])) <=
          margin * (Math.abs(east) + Math.abs(north))
      );
    });
}

/** A point-in-polygon test that looks only at the edges near the point's latitude. */
export function containsTest(boundary: MultiPolygon): (point: Point) => boolean {
  const edgesAt = edgesByLatitude(boundary);
  return ({ lat, lng }) => {
    // Counted by polygon, since the zones of an uploaded boundary may overlap.
    const inside = new Set<number>();
    for (const { polygon, from, to } of edgesAt(lat)) {
      if (from[1] > lat === to[1] > lat) continue;
      const crossing = from[0] + ((lat - from[1]) / (to[1] - from[1])) * (to[0] - from[0]);
      if (crossing > lng && !inside.delete(polygon)) inside.add(polygon);
    }
    return inside.size > 0;
  };
}

export const totalCount = (items: { count: number }[]): number =>
  items.reduce((sum, { count }) => sum + count, 0);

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
  let remaining = share * totalCount(items);
  return valueOf(sorted.find(({ count }) => (remaining -= count) <= 0) ?? sorted.at(-1)!);
}
