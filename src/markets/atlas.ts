import { createRequire } from "node:module";
import type { CityData } from "city-timezones";
import { groupedBy } from "../model/group-by.ts";
import { slug } from "./key.ts";
import { distanceKm, moved, type Point } from "./places.ts";

// Both libraries are offline, and are loaded at their first use: most processes never need them.
const require = createRequire(import.meta.url);

/** About 7,300 towns: every large one, and enough small ones to say where a point is. */
const towns = (): CityData[] => (require("city-timezones") as typeof import("city-timezones")).cityMapping;

/** At sea, a zone such as Etc/GMT+3. */
export function zoneAt({ lat, lng }: Point): string {
  return (require("@photostructure/tz-lookup") as typeof import("@photostructure/tz-lookup"))(lat, lng);
}

/** The map of zones is coarse, so a border or a coast can be this far from where it is drawn. */
const BORDER_KM = 20;

/** The zones on land that a point may lie in, the likeliest first. None at sea or in Antarctica. */
export function zonesAround(point: Point): string[] {
  if (Math.abs(point.lat) > 80 || Math.abs(point.lng) > 180) return [];
  const ring = Array.from({ length: 8 }, (_, index) => moved(point, BORDER_KM, (index * Math.PI) / 4));
  const zones = new Set([point, ...ring.filter(({ lng }) => Math.abs(lng) <= 180)].map(zoneAt));
  // Xinjiang keeps both its own time and Beijing's.
  if (zones.has("Asia/Urumqi")) zones.add("Asia/Shanghai");
  return [...zones].filter((zone) => !/^(Etc|Antarctica)\//.test(zone));
}

let byName: Map<string, CityData[]> | undefined;

/** Largest first, in any letter case and with or without accents. */
export function townsNamed(name: string): Point[] {
  byName ??= groupedBy(towns(), ({ city }) => slug(city));
  return (byName.get(slug(name)) ?? [])
    .toSorted((a, b) => b.pop - a.pop)
    .map(({ lat, lng }) => ({ lat, lng }));
}

/** Within this distance a point is named after the largest town, so that a suburb does not stand for its city. */
const NEAR_KM = 25;

/** A second opinion on the map of zones, which strays far from some borders. */
export function zonesOfTownsNear(point: Point): string[] {
  return towns().flatMap((town) => (distanceKm(town, point) <= NEAR_KM && town.timezone) || []);
}

/** Such as "near Madrid, Spain" or "80 km from Malindi, Kenya". */
export function describePosition(point: Point): string {
  const all = towns().map((town) => ({ town, km: distanceKm(town, point) }));
  const [largest] = all.filter(({ km }) => km <= NEAR_KM).sort((a, b) => b.town.pop - a.town.pop);
  const { town, km } = largest ?? all.reduce((a, b) => (b.km < a.km ? b : a));
  const name = `${town.city}, ${town.iso2 === "US" ? `${town.province}, USA` : town.country}`;
  return largest ? `near ${name}` : `${Math.round(km)} km from ${name}`;
}
