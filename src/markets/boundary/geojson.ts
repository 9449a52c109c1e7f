import { z } from "zod";
import { messageOf, Refusal } from "../../model/errors.ts";
import type { Market } from "../market.ts";
import type { MultiPolygon, Position } from "./geometry.ts";
import type { Boundary } from "./measure.ts";

export const MAX_GEOJSON_BYTES = 2 * 2 ** 20;

const MOST_CROSSINGS = 1_000;

const ring = z.array(z.array(z.number()).min(2)).min(3);
const polygon = z.array(ring).min(1);

interface Node {
  type?: unknown;
  features?: unknown;
  geometries?: unknown;
  geometry?: unknown;
  coordinates?: unknown;
}

const invalid = (message: string): Refusal => new Refusal("invalid", message);

/** Reads every polygon of a GeoJSON geometry, feature or collection. Points and lines beside them are ignored. */
export function readGeoJson(bytes: Uint8Array): MultiPolygon {
  if (bytes.length > MAX_GEOJSON_BYTES)
    throw new Refusal(
      "too_large",
      `The file is larger than ${MAX_GEOJSON_BYTES / 2 ** 20} MB. Simplify the shape first.`,
    );
  const nodes: (Node | null | undefined)[] = [];
  try {
    nodes.push(JSON.parse(new TextDecoder().decode(bytes)));
  } catch (error) {
    throw invalid(
      `The file is not GeoJSON (${messageOf(error)}). A shapefile or KML must be converted first.`,
    );
  }
  const coordinates: Position[][][] = [];
  for (const node of nodes) {
    for (const child of [node?.features ?? node?.geometries ?? node?.geometry ?? []].flat())
      nodes.push(child as Node);
    if (node?.type !== "Polygon" && node?.type !== "MultiPolygon") continue;
    const polygons = z
      .array(polygon)
      .safeParse(node.type === "Polygon" ? [node.coordinates] : node.coordinates);
    if (!polygons.success)
      throw invalid(
        `A ${node.type} in the file is not made of rings of at least three [longitude, latitude] numbers.`,
      );
    for (const rings of polygons.data) coordinates.push(rings.map(closedRing));
  }
  if (coordinates.length === 0) throw invalid("The file has no Polygon or MultiPolygon.");
  if (averageCrossings(coordinates.flat()) > MOST_CROSSINGS)
    throw new Refusal("too_large", "The shape is too intricate. Simplify it first.");
  return { type: "MultiPolygon", coordinates };
}

/** How many edges a line from west to east meets, which is what testing a point against the shape costs. */
function averageCrossings(rings: Position[][]): number {
  let [south, north, climbed] = [90, -90, 0];
  for (const positions of rings)
    for (const [index, [, lat]] of positions.entries()) {
      [south, north] = [Math.min(south, lat), Math.max(north, lat)];
      climbed += Math.abs(lat - (positions[index - 1]?.[1] ?? lat));
    }
  return climbed / (north - south || 1);
}

function closedRing(points: number[][]): Position[] {
  const positions = points.map(([lng = 0, lat = 0]): Position => {
    if (Math.abs(lng) <= 180 && Math.abs(lat) <= 90) return [lng, lat];
    throw invalid(`[${lng}, ${lat}] is not a longitude and latitude. Export the file in WGS 84 (EPSG:4326).`);
  });
  return String(positions[0]) === String(positions.at(-1)) ? positions : [...positions, positions[0]!];
}

export function boundaryFeature({ key, name, operator }: Market, boundary: Boundary): object {
  const { source, provisional, areaKm2, coverage, geometry } = boundary;
  return {
    type: "Feature",
    properties: { market: key, name, operator, source, provisional, areaKm2, coverage },
    geometry,
  };
}
