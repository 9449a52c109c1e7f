export interface Point {
  lat: number;
  lng: number;
}

/** A warehouse or a deployment spot. */
export interface Place extends Point {
  name: string;
}

export const KM_PER_DEGREE = 111.2;

/** No part of one market lies farther than this from its centre. */
export const MARKET_RADIUS_KM = 200;

/** Treats the earth as flat, which is exact enough within a market and still large beyond one. */
export function distanceKm(a: Point, b: Point): number {
  const degreesEast = ((a.lng - b.lng + 540) % 360) - 180;
  const east = degreesEast * Math.cos(((a.lat + b.lat) * Math.PI) / 360);
  return Math.sqrt((a.lat - b.lat) ** 2 + east ** 2) * KM_PER_DEGREE;
}

/** The point so many kilometres away, to about a metre. The bearing is in radians from north. */
export function moved({ lat, lng }: Point, km: number, bearing: number): Point {
  const rounded = (degrees: number): number => Math.round(degrees * 1e5) / 1e5;
  return {
    lat: rounded(lat + (km * Math.cos(bearing)) / KM_PER_DEGREE),
    lng: rounded(lng + (km * Math.sin(bearing)) / (KM_PER_DEGREE * Math.cos((lat * Math.PI) / 180))),
  };
}

/** A point in the busiest region, since test data from another city can be as dense as the real thing. */
export function middleOf(points: (Point & { count?: number })[]): Point | undefined {
  const regions = new Map<string, Point & { count: number }>();
  for (const { lat, lng, count = 1 } of points) {
    const key = `${Math.round(lat)} ${Math.round(lng)}`;
    const sum = regions.get(key) ?? { lat: 0, lng: 0, count: 0 };
    regions.set(key, { lat: sum.lat + lat * count, lng: sum.lng + lng * count, count: sum.count + count });
  }
  const [busiest] = [...regions.values()].sort((a, b) => b.count - a.count);
  return busiest && { lat: busiest.lat / busiest.count, lng: busiest.lng / busiest.count };
}

export const swapped = ({ lat, lng }: Point): Point => ({ lat: lng, lng: lat });

// A whole number is a house number or half of a pair with decimal commas, never a usable coordinate.
const DEGREES = String.raw`([-+]?\d{1,3}(?:\.\d+|,\d+))°?`;
const COORDINATES = new RegExp(
  String.raw`(?<![^\s,;:(@|])${DEGREES}(?:\s{0,3}[,;/]\s{0,3}|\s{1,3})${DEGREES}\)?[^\S\n]{0,9}(?:$|[;|\n])`,
  "g",
);

/**
 * Reads "Main depot, 38.25, -85.75", one place a line or with `|` or `;` between them. The name is optional
 * and decimal commas work. Returns a sentence if any of the text is not a place.
 */
export function parsePlaces(text: string, noun: string): Place[] | string {
  const source = text.normalize("NFC").replaceAll("−", "-").trim();
  const places: Place[] = [];
  const lacksCoordinates = (entry: string): string =>
    `"${entry.split(/[\n|]/)[0]?.trim().slice(0, 60)}" needs a latitude and longitude, as in "Main depot, 38.25, -85.75".`;
  let consumed = 0;
  for (const match of source.matchAll(COORDINATES)) {
    const [whole, latText = "", lngText = ""] = match;
    const name = withoutSeparators(source.slice(consumed, match.index));
    if (/[\n|]/.test(name)) return lacksCoordinates(name);
    const lat = Number(latText.replace(",", "."));
    const lng = Number(lngText.replace(",", "."));
    if (Math.abs(lat) > 90 || Math.abs(lng) > 180 || (lat === 0 && lng === 0))
      return `${lat}, ${lng} is not a position. Give the latitude first, then the longitude.`;
    places.push({ name: name || `${noun} ${places.length + 1}`, lat, lng });
    consumed = match.index + whole.length;
  }
  const rest = withoutSeparators(source.slice(consumed));
  return rest ? lacksCoordinates(rest) : places;
}

function withoutSeparators(text: string): string {
  return /[^\s,;:(@|](?:.*[^\s,;:(@|])?/s.exec(text)?.[0] ?? "";
}

/** The inverse of `parsePlaces`. */
export function formatPlaces(places: Place[]): string {
  const degrees = (value: number): string => (Number.isInteger(value) ? value.toFixed(1) : String(value));
  return places.map(({ name, lat, lng }) => `${name}, ${degrees(lat)}, ${degrees(lng)}`).join("\n");
}
