import { hash } from "node:crypto";
import { HOUR } from "../../model/clock.ts";
import type { Point } from "../places.ts";
import {
  type FieldContext,
  readLocation,
  readNumber,
  readText,
  readTexts,
  readTime,
  sentLocation,
} from "./fields.ts";

interface VehicleRecord {
  /** Unique within a market and kind. */
  key: string;
  providerId: string | null;
  deviceId: string | null;
  vehicleType: string | null;
  /** The time that decides its hour: a trip's end, an event's own. */
  time: number;
}

export interface Trip extends VehicleRecord {
  tripId: string;
  tripType: string | null;
  startTime: number | null;
  start: Point | null;
  end: Point | null;
  durationSeconds: number | null;
  distanceMetres: number | null;
}

/** States and causes are in the words of MDS 1.x, whichever version the feed speaks. */
export interface VehicleEvent extends VehicleRecord {
  state: string | null;
  causes: string[];
  location: Point | null;
  batteryPercent: number | null;
  tripId: string | null;
}

/** Why a record could not be stored. */
export type Rejection = "not_a_record" | "no_id" | "no_time" | "wrong_hour";

export type RawRecord = Record<string, unknown>;

const MAX_TRIP_METRES = 1_000_000;
const MAX_TRIP_SECONDS = 30 * 86_400;

/** A UUID-sized digest keeps the index small whatever operators use as ids. */
const keyOf = (...parts: (string | number | null)[]): string => hash("sha1", parts.join("\n")).slice(0, 32);

const within = (value: number | null, most: number): number | null =>
  value !== null && value >= 0 && value <= most ? Math.round(value) : null;

export function readTrip(raw: RawRecord, context: FieldContext): Trip | Rejection {
  const tripId = readText(raw.trip_id);
  if (!tripId) return "no_id";
  const time = readTime(raw.end_time, context);
  if (time === null) return "no_time";

  const statedStart = readTime(raw.start_time, context);
  const startTime = statedStart !== null && statedStart <= time ? statedStart : null;
  if (startTime === null) context.note("unusable_start_time");
  const statedDistance = readNumber(raw.trip_distance ?? raw.distance);
  const distanceMetres = within(statedDistance, MAX_TRIP_METRES);
  if (distanceMetres === null && statedDistance !== null) context.note("impossible_distance");
  const providerId = readText(raw.provider_id);
  const deviceId = readText(raw.device_id);
  if (!deviceId) context.note("no_vehicle");
  const [first, last] = routeEnds(raw.route);
  return {
    key: keyOf(providerId, tripId),
    providerId,
    deviceId,
    vehicleType: readText(raw.vehicle_type),
    time,
    tripId,
    tripType: readTexts(raw.trip_type)[0] ?? null,
    startTime,
    start: readLocation(raw.start_location ?? first, context),
    end: readLocation(raw.end_location ?? last, context),
    durationSeconds: within(readNumber(raw.trip_duration ?? raw.duration), MAX_TRIP_SECONDS),
    distanceMetres,
  };
}

const POSITIONS_SAMPLED = 200;

/** Where some of these trips ended or events happened, with latitude and longitude as they were sent. */
export function sentPositions(raws: unknown[]): Point[] {
  const step = Math.ceil(raws.length / POSITIONS_SAMPLED);
  return (raws as (RawRecord | null)[])
    .filter((_, index) => index % step === 0)
    .flatMap(
      (raw) =>
        sentLocation(raw?.end_location ?? raw?.location ?? raw?.event_location ?? routeEnds(raw?.route)[1]) ??
        [],
    );
}

type RoutePoint = { properties?: { timestamp?: unknown } | null } | null;

function routeEnds(route: unknown): [unknown, unknown] {
  const features = (route as { features?: unknown } | null | undefined)?.features;
  if (!Array.isArray(features)) return [undefined, undefined];
  const timeOf = (point: RoutePoint): number => readNumber(point?.properties?.timestamp) ?? NaN;
  const points = (features as RoutePoint[]).toSorted((a, b) => timeOf(a) - timeOf(b) || 0);
  return [points[0], points.at(-1)];
}

const STATES_OF_0_4 = new Map([
  ["reserved", "on_trip"],
  ["unavailable", "non_operational"],
]);

const CAUSES_OF_0_4 = new Map([
  ["service_start", ["on_hours"]],
  ["service_end", ["off_hours"]],
  ["user_pick_up", ["trip_start"]],
  ["user_drop_off", ["trip_end"]],
  ["rebalance_drop_off", ["provider_drop_off"]],
  // From 1.0, "maintenance" with the state "available" means that the work is over.
  ["maintenance_drop_off", ["maintenance", "provider_drop_off"]],
  ["low_battery", ["battery_low"]],
]);

export function readEvent(raw: RawRecord, context: FieldContext): VehicleEvent | Rejection {
  const time = readTime(raw.event_time ?? raw.timestamp, context);
  if (time === null) return "no_time";
  const eventId = readText(raw.event_id);
  const deviceId = readText(raw.device_id);
  const vehicle = deviceId ?? readText(raw.vehicle_id);
  if (!eventId && !vehicle) return "no_id";
  if (!deviceId) context.note("no_vehicle");

  const oldState = readText(raw.event_type);
  const state = readText(raw.vehicle_state) ?? (oldState && (STATES_OF_0_4.get(oldState) ?? oldState));
  const causes = raw.event_types
    ? readTexts(raw.event_types)
    : readTexts(raw.event_type_reason).flatMap((reason) => CAUSES_OF_0_4.get(reason) ?? [reason]);
  if (causes.length === 0) context.note("no_cause");
  const providerId = readText(raw.provider_id);
  const batteryShare = readNumber(raw.battery_pct);
  // Before 2.0 events have no id, and one vehicle often has several at one instant.
  const identity = eventId ? keyOf(providerId, eventId) : keyOf(providerId, vehicle, time, state, ...causes);
  return {
    // Leading with the hour keeps an hour's events together in the index, however long the history.
    key:
      Math.floor(time / HOUR)
        .toString(16)
        .padStart(6, "0") + identity.slice(6),
    providerId,
    deviceId,
    vehicleType: readText(raw.vehicle_type),
    time,
    state,
    causes,
    location: readLocation(raw.location ?? raw.event_location, context),
    batteryPercent: within(batteryShare === null ? readNumber(raw.battery_percent) : batteryShare * 100, 100),
    tripId: readTexts(raw.trip_ids ?? raw.trip_id ?? raw.associated_trip)[0] ?? null,
  };
}
