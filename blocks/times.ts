import { tz } from "@date-fns/tz";
import { format } from "date-fns/format";
import { DAY, HOUR, MINUTE, SECOND } from "../src/model/clock.ts";
import { md, type Mrkdwn } from "./text.ts";

export function duration(milliseconds: number): string {
  const length = Math.max(0, milliseconds);
  if (length < 9.95 * SECOND) return `${Number((length / SECOND).toFixed(1))} s`;
  if (length < 59.5 * SECOND) return `${Math.round(length / SECOND)} s`;
  const minutes = Math.round(length / MINUTE);
  if (minutes < 60) return `${minutes} min`;
  if (length < 2 * DAY) return withRest(Math.floor(minutes / 60), "h", minutes % 60, "min");
  const hours = Math.round(length / HOUR);
  return withRest(Math.floor(hours / 24), "days", hours % 24, "h");
}

function withRest(whole: number, unit: string, rest: number, restUnit: string): string {
  return rest ? `${whole} ${unit} ${rest} ${restUnit}` : `${whole} ${unit}`;
}

export function relative(instant: Date, now: Date): string {
  const ahead = instant.getTime() - now.getTime();
  if (Math.abs(ahead) < SECOND) return "just now";
  return ahead > 0 ? `in ${duration(ahead)}` : `${duration(-ahead)} ago`;
}

function formatIn(instant: Date, pattern: string, zone: string): string {
  return format(instant, pattern, { in: tz(zone) });
}

/** A calendar date is plain text, so that it cannot shift with the reader's zone. */
export function day(date: string): string {
  return formatIn(new Date(date), "d MMM", "UTC");
}

export function longDay(date: string): string {
  return formatIn(new Date(date), "EEEE d MMMM", "UTC");
}

export function wallTime(instant: Date, zone: string): string {
  return formatIn(instant, "HH:mm", zone);
}

function inReadersZone(instant: Date, tokens: string, fallback: string): Mrkdwn {
  return md`<!date^${Math.floor(instant.getTime() / SECOND)}^${tokens}|${fallback}>`;
}

/** Shown in the reader's own zone; `zone` is for clients that cannot do that. */
export function time(instant: Date, zone = "UTC"): Mrkdwn {
  return inReadersZone(instant, "{time}", `${wallTime(instant, zone)} ${zone}`);
}

export function dateTime(instant: Date, zone = "UTC"): Mrkdwn {
  const fallback = `${formatIn(instant, "d MMM HH:mm", zone)} ${zone}`;
  return inReadersZone(instant, "{date_short_pretty} {time}", fallback);
}
