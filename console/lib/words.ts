import type { Counts } from "../../src/model/console.ts";
import { durationText } from "../../src/model/text/words.ts";
import { now } from "./api.ts";

export { count, plural } from "../../src/model/text/words.ts";

export const ZONE = Intl.DateTimeFormat().resolvedOptions().timeZone;

const formats = new Map<string, Intl.DateTimeFormat>();

function format(time: number | string, options: Intl.DateTimeFormatOptions, locale = "en-GB"): string {
  const key = locale + JSON.stringify(options);
  if (!formats.has(key)) formats.set(key, new Intl.DateTimeFormat(locale, options));
  return formats.get(key)!.format(new Date(time));
}

/** A calendar date is printed as it is, so that no zone can shift it. */
export const dateText = (
  date: string,
  options: Intl.DateTimeFormatOptions = { day: "numeric", month: "short" },
): string => format(date, { ...options, timeZone: "UTC" });

export const longDate = (date: string): string =>
  dateText(date, { weekday: "long", day: "numeric", month: "long" });
export const dateAt = (time: number): string => format(time, { dateStyle: "short" }, "sv-SE");
export const clock = (time: number, timeZone = ZONE): string =>
  format(time, { timeStyle: "short", timeZone });

export const moment = (time: number): string =>
  `${format(time, { day: "numeric", month: "short" })} ${clock(time)}`;

export const duration = (milliseconds: number): string =>
  milliseconds > 0 && milliseconds < 1000 ? `${Math.round(milliseconds)} ms` : durationText(milliseconds);

/** For an axis, where rounding to minutes would give two ticks the same name. */
export function elapsed(milliseconds: number): string {
  const seconds = Math.round(milliseconds / 1000);
  if (seconds < 60 || seconds >= 3600) return duration(milliseconds);
  return `${Math.floor(seconds / 60)} min${seconds % 60 ? ` ${seconds % 60} s` : ""}`;
}

export function ago(time: number): string {
  const past = now() - time;
  if (Math.abs(past) < 60_000) return past >= 0 ? "just now" : "in under a minute";
  const text = elapsed(Math.floor(Math.abs(past) / 60_000) * 60_000);
  return past > 0 ? `${text} ago` : `in ${text}`;
}

/** So far, if it has not ended. */
export function took({
  startedAt,
  finishedAt,
}: {
  startedAt: number | null;
  finishedAt: number | null;
}): string {
  return startedAt === null ? "" : duration(Math.max(0, (finishedAt ?? now()) - startedAt));
}

export const capital = (text: string): string => text.charAt(0).toUpperCase() + text.slice(1);

export const stateWord = (state: string): string => (state === "none" ? "no run" : state.replace("_", " "));

export function countsText(counts: Counts | Record<string, number>): string {
  const parts = Object.entries(counts).map(([state, runs]) =>
    state === "paused" ? state : `${runs < 1000 ? runs : runs.toLocaleString("en")} ${stateWord(state)}`,
  );
  return parts.join(", ") || "no run";
}
