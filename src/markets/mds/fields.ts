import { distanceKm, MARKET_RADIUS_KM, type Point, swapped } from "../places.ts";

/** Something wrong with a record that was stored all the same, repaired where possible. */
export type Repair =
  | "time_in_seconds"
  | "time_as_text"
  | "swapped_coordinates"
  | "unchecked_coordinates"
  | "no_location"
  | "far_from_market"
  | "impossible_distance"
  | "unusable_start_time"
  | "no_vehicle"
  | "no_cause"
  | "other_hour"
  | "duplicate";

export interface FieldContext {
  /** Where the market is, if that could be told. */
  centre: Point | null;
  note: (repair: Repair) => void;
}

const EARLIEST = Date.UTC(2010, 0);
const LATEST = Date.UTC(2200, 0);
const MAX_TEXT_LENGTH = 200;

/** Epoch milliseconds, or null if the value is no usable time. */
export function readTime(value: unknown, { note }: FieldContext): number | null {
  let time = typeof value === "number" ? value : NaN;
  if (typeof value === "string") {
    // Text without a zone would be read in this machine's own.
    time = /^\d{4}-.*(Z|[+-]\d\d:?\d\d)$/.test(value) ? Date.parse(value) : Number(value);
  }
  const inSeconds = time < 1e11;
  if (inSeconds) time *= 1000;
  if (!(time >= EARLIEST && time < LATEST)) return null;
  if (inSeconds) note("time_in_seconds");
  if (typeof value === "string") note("time_as_text");
  return Math.round(time);
}

export function readNumber(value: unknown): number | null {
  const number = typeof value === "string" && value.trim() !== "" ? Number(value) : value;
  return typeof number === "number" && Number.isFinite(number) ? number : null;
}

export function readText(value: unknown): string | null {
  if (typeof value === "number") return String(value);
  if (typeof value !== "string" || value === "" || value.length > MAX_TEXT_LENGTH) return null;
  // Postgres can store neither NUL nor half a surrogate pair.
  return /^[\x20-\x7e]*$/.test(value) ? value : value.replace(/[\p{Cc}\p{Cs}]/gu, "\ufffd");
}

/** MDS has both single values and lists in the same field, depending on the version and the operator. */
export function readTexts(value: unknown): string[] {
  return (Array.isArray(value) ? value : [value]).map(readText).filter((text) => text !== null);
}

interface Located {
  lat?: unknown;
  lng?: unknown;
  geometry?: { coordinates?: unknown[] | null } | null;
}

/** Nobody rents scooters beyond these latitudes, so a value past them is a longitude. */
const isInhabited = (lat: number): boolean => lat > -56 && lat < 72;

/** A 2.x `{lat, lng}` or an earlier GeoJSON point feature, as it was sent. 0,0 is a GPS without a fix. */
export function sentLocation(value: unknown): Point | null {
  const located = value as Located | null | undefined;
  const lat = readNumber(located?.lat ?? located?.geometry?.coordinates?.[1]);
  const lng = readNumber(located?.lng ?? located?.geometry?.coordinates?.[0]);
  if (lat === null || lng === null) return null;
  const [least, most] = [Math.min(Math.abs(lat), Math.abs(lng)), Math.max(Math.abs(lat), Math.abs(lng))];
  return most > 0.01 && most <= 180 && least <= 90 ? { lat, lng } : null;
}

export function readLocation(value: unknown, { centre, note }: FieldContext): Point | null {
  const given = sentLocation(value);
  if (given) {
    const { lat, lng } = given;
    const valid = Math.abs(lat) <= 90;
    if (valid && (centre ? distanceKm(given, centre) <= MARKET_RADIUS_KM : isInhabited(lat))) {
      if (!centre && isInhabited(lng)) note("unchecked_coordinates");
      return given;
    }
    if (
      Math.abs(lng) <= 90 &&
      (centre ? distanceKm(swapped(given), centre) <= MARKET_RADIUS_KM : isInhabited(lng))
    ) {
      note("swapped_coordinates");
      return swapped(given);
    }
    if (valid) {
      note("far_from_market");
      return given;
    }
  }
  note("no_location");
  return null;
}
