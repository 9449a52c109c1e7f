import { hash } from "node:crypto";
import { townsNamed } from "../../src/markets/atlas.ts";
import { slug } from "../../src/markets/key.ts";
import { moved, type Point } from "../../src/markets/places.ts";
import { HOUR } from "../../src/model/clock.ts";

export interface SampleTrip {
  id: string;
  vehicle: number;
  startTime: number;
  endTime: number;
  start: Point;
  end: Point;
}

export interface SampleEvent {
  id: string;
  vehicle: number;
  time: number;
  cause:
    | "trip_start"
    | "trip_end"
    | "battery_low"
    | "maintenance"
    | "maintenance_pick_up"
    | "provider_drop_off";
  location: Point;
  tripId?: string;
}

export type Random = () => number;

/** Numbers in [0, 1) that are the same for the same seed, so that an hour reads the same every time. */
export function seededRandom(seed: string): Random {
  let state = Number.parseInt(hash("sha1", seed).slice(0, 8), 16) || 1;
  return () => {
    state ^= state << 13;
    state ^= state >>> 17;
    state ^= state << 5;
    return (state >>> 0) / 2 ** 32;
  };
}

/** Makes well-formed UUIDs that differ by seed and by number. */
export function uuidSeries(seed: string): (index: number) => string {
  const hex = hash("sha1", seed);
  const prefix = `${hex.slice(0, 8)}-${hex.slice(8, 12)}-4${hex.slice(12, 15)}-8${hex.slice(15, 18)}-`;
  return (index) => prefix + index.toString(16).padStart(12, "0");
}

const KNOWN_CENTRES = new Map<string, Point>(
  Object.entries({
    louisville: { lat: 38.245, lng: -85.75 },
    austin: { lat: 30.27, lng: -97.74 },
    portland: { lat: 45.52, lng: -122.67 },
    paris: { lat: 48.86, lng: 2.35 },
    berlin: { lat: 52.52, lng: 13.4 },
    lisbon: { lat: 38.74, lng: -9.15 },
    bengaluru: { lat: 12.97, lng: 77.59 },
    "sao-paulo": { lat: -23.55, lng: -46.63 },
    "san-jose": { lat: 9.93, lng: -84.08 },
    koln: { lat: 50.94, lng: 6.96 },
    [slug("東京")]: { lat: 35.68, lng: 139.75 },
    [slug("大阪")]: { lat: 34.69, lng: 135.5 },
  }),
);

export interface District {
  centre: Point;
  radiusKm: number;
}

/** A centre, three neighbourhoods that touch it and a campus that does not. An unknown city lies in America/New_York. */
export function districtsOf(city: string): District[] {
  const random = seededRandom(city);
  const centre = KNOWN_CENTRES.get(city) ??
    townsNamed(city)[0] ?? { lat: 37 + random() * 4, lng: -83 + random() * 5 };
  const around = (km: number, radiusKm: number): District => ({
    centre: moved(centre, km, random() * 2 * Math.PI),
    radiusKm,
  });
  return [{ centre, radiusKm: 2.2 }, around(2.4, 1.4), around(2.6, 1.2), around(2.2, 1.5), around(8.5, 1)];
}

/** Busiest in the middle of the district and never outside it. */
export function pointIn({ centre, radiusKm }: District, random: Random): Point {
  return moved(centre, radiusKm * Math.sqrt(1 - Math.sqrt(random())), random() * 2 * Math.PI);
}

const FLEET_SIZE = 400;

/** The trips that end in one hour. The count follows the time of day and averages `perHour`. */
export function generateTrips(city: string, hour: number, perHour: number): SampleTrip[] {
  const districts = districtsOf(city);
  const random = seededRandom(`${city} ${hour}`);
  const uuid = uuidSeries(`${city} ${hour}`);
  const anyDistrict = (): District => districts[Math.floor(random() ** 1.5 * districts.length)] as District;
  const localHour = hour / HOUR + (districts[0]?.centre.lng ?? 0) / 15;
  const count = Math.round(perHour * (1 + 0.7 * Math.cos(((localHour - 16) * Math.PI) / 12)));
  return Array.from({ length: count }, (_, index) => {
    const from = anyDistrict();
    const endTime = hour + Math.floor(random() * HOUR);
    return {
      id: uuid(index),
      vehicle: Math.floor(random() * FLEET_SIZE),
      startTime: endTime - 1000 * Math.round(120 + random() * 1200),
      endTime,
      start: pointIn(from, random),
      end: pointIn(random() < 0.7 ? from : anyDistrict(), random),
    };
  });
}

const UPKEEP = ["battery_low", "maintenance", "maintenance_pick_up", "provider_drop_off"] as const;

/** A start and an end for each trip, and upkeep after one trip in five. */
export function eventsOf(trips: SampleTrip[]): SampleEvent[] {
  const events: SampleEvent[] = [];
  for (const [index, { id, vehicle, startTime, endTime, start, end }] of trips.entries()) {
    const idWith = (digit: number): string => `${id.slice(0, 24)}${digit}${id.slice(25)}`;
    events.push(
      { id: idWith(1), vehicle, time: startTime, cause: "trip_start", location: start, tripId: id },
      { id: idWith(2), vehicle, time: endTime, cause: "trip_end", location: end, tripId: id },
    );
    const cause = UPKEEP[index % 20];
    if (cause) events.push({ id: idWith(3), vehicle, time: endTime, cause, location: end });
  }
  return events;
}
