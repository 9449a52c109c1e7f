import { escapeXml, FONT } from "../../platform/pictures/svg.ts";
import type { MarketDetails } from "../market.ts";
import { KM_PER_DEGREE } from "../places.ts";
import type { Position } from "./geometry.ts";
import { type Boundary, describePlace, describeSize } from "./measure.ts";

const WIDTH = 900;
const MAP_HEIGHT = 600;
const FOOTER_HEIGHT = 80;
const MARGIN = 40;
const COLOURS = {
  ground: "#f7f8fa",
  area: "#1264a3",
  trip: "#1d1c1d",
  warehouse: "#e01e5a",
  spot: "#e8912d",
  text: "#454245",
};

interface Projection {
  pixelsPerKm: number;
  /** Null outside the picture. */
  at: (position: Position) => [number, number] | null;
}

function fitTo(positions: Position[]): Projection {
  const range = (axis: 0 | 1): [number, number] =>
    positions.reduce<[number, number]>(
      ([low, high], position) => [Math.min(low, position[axis]), Math.max(high, position[axis])],
      [180, -180],
    );
  const [[west, east], [south, north]] = [range(0), range(1)];
  const narrowing = Math.cos(((south + north) * Math.PI) / 360);
  const scale = Math.min(
    (WIDTH - 2 * MARGIN) / ((east - west) * narrowing),
    (MAP_HEIGHT - 2 * MARGIN) / (north - south),
    1e6,
  );
  return {
    pixelsPerKm: scale / KM_PER_DEGREE,
    at([lng, lat]) {
      const x = Math.round(WIDTH / 2 + (lng - (west + east) / 2) * narrowing * scale);
      const y = Math.round(MAP_HEIGHT / 2 - (lat - (south + north) / 2) * scale);
      return x >= 0 && x <= WIDTH && y >= 0 && y <= MAP_HEIGHT ? [x, y] : null;
    },
  };
}

const label = (x: number, y: number, text: string, size = 17, anchor = "start"): string =>
  `<text x="${x}" y="${y}" font-family="${FONT}" font-size="${size}" fill="${COLOURS.text}" text-anchor="${anchor}">${escapeXml(text)}</text>`;

const MARKS = {
  trip: (x: number, y: number): string =>
    `<circle cx="${x}" cy="${y}" r="3" fill="${COLOURS.trip}" opacity="0.6"/>`,
  spot: (x: number, y: number): string =>
    `<circle cx="${x}" cy="${y}" r="6" fill="${COLOURS.spot}" stroke="#fff" stroke-width="2"/>`,
  warehouse: (x: number, y: number): string =>
    `<rect x="${x - 8}" y="${y - 8}" width="16" height="16" fill="${COLOURS.warehouse}" stroke="#fff" stroke-width="2"/>`,
};

function scaleBar(pixelsPerKm: number): string {
  const km = [100, 50, 20, 10, 5, 2, 1, 0.5].find((length) => length * pixelsPerKm <= 180) ?? 0.1;
  const length = Math.round(km * pixelsPerKm);
  const bar = `<path d="M${WIDTH - 24} ${MAP_HEIGHT + 52}v8h${-length}v-8" fill="none" stroke="${COLOURS.text}" stroke-width="2"/>`;
  return bar + label(WIDTH - 24 - length / 2, MAP_HEIGHT + 46, `${km} km`, 16, "middle");
}

/** The boundary over a sample of the trips, with the market's warehouses and deployment spots. */
export function boundarySvg(boundary: Boundary, { warehouses, deploymentSpots }: MarketDetails): string {
  const rings = boundary.geometry.coordinates;
  const { at, pixelsPerKm } = fitTo(rings.flat(2));
  const pixels = (positions: Position[]): [number, number][] =>
    positions.map(at).filter((pixel) => pixel !== null);
  const areas = rings.map(
    (polygon) => `<path d="${polygon.map((ring) => `M${pixels(ring).join(" ")}z`).join("")}"/>`,
  );
  const places = (kind: "spot" | "warehouse", list: MarketDetails["warehouses"]): string[] =>
    pixels(list.map(({ lat, lng }) => [lng, lat])).map((pixel) => MARKS[kind](...pixel));
  const legend = [
    boundary.dots.length > 0 && (["trip", "trip ends"] as const),
    warehouses.length > 0 && (["warehouse", "warehouses"] as const),
    deploymentSpots.length > 0 && (["spot", "deployment spots"] as const),
  ].filter((entry) => entry !== false);
  return [
    `<svg xmlns="http://www.w3.org/2000/svg" width="${WIDTH}" height="${MAP_HEIGHT + FOOTER_HEIGHT}">`,
    `<rect width="100%" height="100%" fill="#fff"/><rect width="100%" height="${MAP_HEIGHT}" fill="${COLOURS.ground}"/>`,
    `<g fill="${COLOURS.area}" fill-opacity="0.14" fill-rule="evenodd" stroke="${COLOURS.area}" stroke-width="2.5" stroke-linejoin="round">${areas.join("")}</g>`,
    `<path d="${pixels(boundary.dots)
      .map((pixel) => `M${pixel.join()}h.1`)
      .join("")}" stroke="${COLOURS.trip}" stroke-opacity="0.5" stroke-width="3.5" stroke-linecap="round"/>`,
    ...places("spot", deploymentSpots),
    ...places("warehouse", warehouses),
    label(24, MAP_HEIGHT + 32, describeSize(boundary), 21),
    label(24, 30, describePlace(boundary), 24),
    ...legend.map(
      ([kind, text], index) =>
        MARKS[kind](32 + index * 150, MAP_HEIGHT + 56) + label(46 + index * 150, MAP_HEIGHT + 62, text),
    ),
    scaleBar(pixelsPerKm),
    "</svg>",
  ].join("");
}
