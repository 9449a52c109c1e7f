import { tzOffset } from "@date-fns/tz/tzOffset";
import { DAY, MINUTE } from "../clock.ts";
import { didYouMean } from "../text/suggest.ts";
import { dateOfDay, dayNumber } from "./dates.ts";

// A wall time is what a clock in the zone shows, held as the epoch milliseconds of that reading in UTC.

// Intl lists these zones under names that their cities have since dropped.
const RENAMED = [
  "America/Argentina/Buenos_Aires",
  "America/Indiana/Indianapolis",
  "America/Kentucky/Louisville",
  "America/Nuuk",
  "Asia/Ho_Chi_Minh",
  "Asia/Kathmandu",
  "Asia/Kolkata",
  "Asia/Yangon",
  "Europe/Kyiv",
];

function intlName(zone: string): string | undefined {
  try {
    return new Intl.DateTimeFormat("en", { timeZone: zone }).resolvedOptions().timeZone;
  } catch {
    return undefined;
  }
}

let names: string[] | undefined;

/** Every zone, under its current name. */
export function zoneNames(): readonly string[] {
  if (!names) {
    const current = new Map(RENAMED.map((name) => [intlName(name), name]));
    names = ["UTC", ...Intl.supportedValuesOf("timeZone").map((name) => current.get(name) ?? name)];
  }
  return names;
}

const accepted = new Set(["UTC"]);

/** A region zone or UTC. Abbreviations are not: `EST` ignores summer time, and `IST` means three things. */
export function isZone(name: string): boolean {
  if (accepted.has(name)) return true;
  if (!name.includes("/") || !intlName(name)) return false;
  accepted.add(name);
  return true;
}

/** The zone that a person means, in any letter case, by its full name or by its city alone. */
export function findZone(typed: string): string | undefined {
  const wanted = typed.trim().replace(/\s+/g, "_").toLowerCase();
  if (["utc", "gmt", "z", "etc/utc"].includes(wanted)) return "UTC";
  const matches = zoneNames().filter((name) => `/${name.toLowerCase()}`.endsWith(`/${wanted}`));
  if (matches.length === 1) return matches[0];
  return isZone(typed.trim()) ? typed.trim() : undefined;
}

/** What to tell someone whose zone `findZone` did not know. */
export function zoneProblem(typed: string): string {
  const suggestion = typed.length > 4 ? didYouMean(typed, zoneNames()) : "";
  return `"${typed}" is not a time zone.${suggestion || " Use a region, such as America/New_York, or UTC."}`;
}

const midnightOffsets = new Map<string, Map<number, number>>();

function askOffset(instant: number, zone: string): number {
  return Math.round(tzOffset(zone, new Date(instant)) * MINUTE);
}

function midnightOffset(day: number, zone: string): number {
  let offsets = midnightOffsets.get(zone);
  if (!offsets || offsets.size > 4000) midnightOffsets.set(zone, (offsets = new Map()));
  let offset = offsets.get(day);
  if (offset === undefined) offsets.set(day, (offset = askOffset(day * DAY, zone)));
  return offset;
}

/** Asking Intl is slow, so it is asked once a day, and for each instant only on a day when the clocks change. */
function offsetAt(instant: number, zone: string): number {
  if (zone === "UTC") return 0;
  const day = Math.floor(instant / DAY);
  const offset = midnightOffset(day, zone);
  return offset === midnightOffset(day + 1, zone) ? offset : askOffset(instant, zone);
}

export function toWall(instant: number, zone: string): number {
  return instant + offsetAt(instant, zone);
}

/** When the clocks show this: never in a gap, twice in a repeated hour. */
export function occurrences(wall: number, zone: string): number[] {
  const before = offsetAt(wall - DAY, zone);
  const after = offsetAt(wall + DAY, zone);
  if (before === after) return [wall - before];
  return [wall - before, wall - after].filter((instant) => toWall(instant, zone) === wall);
}

/** A repeated time at its first occurrence, a missing time moved forward by the gap. */
export function fromWall(wall: number, zone: string): number {
  return occurrences(wall, zone)[0] ?? wall - offsetAt(wall - DAY, zone);
}

export function dateIn(instant: Date, zone: string): string {
  return dateOfDay(Math.floor(toWall(instant.getTime(), zone) / DAY));
}

/** As `HH:MM`. */
export function timeIn(instant: Date, zone: string): string {
  return new Date(toWall(instant.getTime(), zone)).toISOString().slice(11, 16);
}

/** Milliseconds from midnight to `HH:MM` or `HH:MM:SS`. */
export function sinceMidnight(time: string): number {
  return Date.parse(`1970-01-01T${time}Z`);
}

/** The instant of a local date and time. */
export function instantAt(date: string, time: string, zone: string): Date {
  return new Date(fromWall(dayNumber(date) * DAY + sinceMidnight(time), zone));
}

export function startOfDate(date: string, zone: string): Date {
  return new Date(fromWall(dayNumber(date) * DAY, zone));
}
