import { DAY, later } from "../clock.ts";
import { Refusal } from "../errors.ts";
import { addDays, dayNumber, firstDateOf, isDate, type LongCadence, weekdayOf } from "./dates.ts";
import { deadlineAfter } from "./deadlines.ts";
import { dateIn, instantAt } from "./zones.ts";
import parse from "parse-duration";

// Each reader returns undefined for text that is not of its kind, and throws a `Refusal` for a date that is
// ambiguous or does not exist. `today` is the reader's own date.

/** Which way `mon` looks. `5 Mar` is always the nearest one. */
export type Direction = "past" | "future";

export interface DateRange {
  from: string;
  to: string;
}

const MONTHS = "january february march april may june july august september october november december".split(
  " ",
);
export const WEEKDAYS = "sunday monday tuesday wednesday thursday friday saturday".split(" ");
const NAMED_DAYS = new Map(
  Object.entries({ today: 0, yesterday: -1, yday: -1, "last night": -1, tomorrow: 1 }),
);

function indexIn(names: string[], word = ""): number {
  return word.length < 3 ? -1 : names.findIndex((name) => name.startsWith(word));
}

function tidy(typed: string): string {
  return typed
    .slice(0, 100)
    .toLowerCase()
    .replace(/[‐-―]/g, "-")
    .replace(/[,\s]+/g, " ")
    .trim();
}

/** `today`, `yesterday`, `3 days ago`, `mon`, `last fri`, `5 Mar`, `March 5th, 2027`, `2027-03-05` or `25/03`. */
export function parseDate(typed: string, today: string, direction: Direction = "past"): string | undefined {
  const text = tidy(typed);
  const daysAgo = /^(\d{1,4}) days? ago$/.exec(text)?.[1];
  const shift = daysAgo ? -Number(daysAgo) : NAMED_DAYS.get(text);
  if (shift !== undefined) return addDays(today, shift);
  return namedWeekday(text, today, direction) ?? writtenDate(text, today);
}

function namedWeekday(text: string, today: string, direction: Direction): string | undefined {
  const [, side, word] = /^(?:(last|next) )?([a-z]+)$/.exec(text) ?? [];
  const weekday = indexIn(WEEKDAYS, word);
  if (weekday < 0) return undefined;
  const ahead = (weekday - weekdayOf(today) + 7) % 7;
  if (side) return addDays(today, side === "next" ? ahead || 7 : ahead - 7);
  return addDays(today, direction === "future" || ahead === 0 ? ahead : ahead - 7);
}

function writtenDate(text: string, today: string): string | undefined {
  const parts = text.replace(/(\d)(st|nd|rd|th)\b( of)?/, "$1").match(/\d+|[^\d ./-]+/g) ?? [];
  if (parts.length > 2 && indexIn(WEEKDAYS, parts[0]) >= 0) parts.shift();
  const named = parts.findIndex((part) => indexIn(MONTHS, part) >= 0);
  const numbers = parts.filter((_, index) => index !== named);
  if (!numbers.every((part) => /^(\d\d?|\d{4})$/.test(part))) return undefined;
  const [first = "", second, third, ...more] = numbers;
  if (more.length > 0) return undefined;
  if (named >= 0) {
    const [day = "", year] = first.length === 4 ? [second, first] : [first, second];
    // In "5 Mar 12" the last number is more likely a count or an hour than a year.
    if (third || !/^\d\d?$/.test(day) || (year && year.length < 4 && text.includes(" "))) return undefined;
    return realDate(text, today, indexIn(MONTHS, parts[named]) + 1, Number(day), year);
  }
  if (text.includes(" ") || !second || second.length > 2) return undefined;
  if (first.length === 4)
    return third ? realDate(text, today, Number(second), Number(third), first) : undefined;
  const [one, other] = [Number(first), Number(second)];
  if (one > 12 || one === other) return realDate(text, today, other, one, third);
  if (other > 12) return realDate(text, today, one, other, third);
  const spell = (day: number, month: number): string =>
    `${day} ${MONTHS[month - 1]?.slice(0, 3).replace(/^./, (letter) => letter.toUpperCase())}`;
  if (one === 0 || other === 0) return undefined;
  const choice = `${spell(one, other)} or ${spell(other, one)}`;
  throw new Refusal("invalid", `Is ${text} ${choice}? Write the month's name, or the date as YYYY-MM-DD.`);
}

function realDate(text: string, today: string, month: number, day: number, year?: string): string {
  const thisYear = Number(today.slice(0, 4));
  if (year?.length === 1) throw new Refusal("invalid", `Write the year of ${text} in full.`);
  const years = year ? [year.padStart(4, "20")] : [thisYear - 1, thisYear, thisYear + 1];
  const distance = (date: string): number => Math.abs(dayNumber(date) - dayNumber(today));
  const [nearest] = years
    .map((each) => [each, month, day].map((part) => String(part).padStart(2, "0")).join("-"))
    .filter(isDate)
    .sort((a, b) => distance(a) - distance(b));
  if (!nearest) throw new Refusal("invalid", `There is no such date as ${text}.`);
  return nearest;
}

// A dash joins two dates only where it cannot be part of one.
const BETWEEN_DATES =
  / ?\.{2,3} ?| (?:to|through|until|and|-) |(?<=^\d{4}-\d\d-\d\d)-|(?<=^[a-z]+|^[^-]* \w+)-(?=[^-]*[a-z][^-]*$)/;

/** One date, `1 Mar to 5 Mar`, `1-5 Mar`, `2027-03-01..2027-03-05`, `last week`, `this month` or `last 7 days`. Inclusive. */
export function parseDateRange(
  typed: string,
  today: string,
  direction: Direction = "past",
): DateRange | undefined {
  const text = tidy(typed).replace(/^(from|between) /, "");
  const [, days] = /^(?:last|past) (\d{1,4}) days?$/.exec(text) ?? [];
  if (days) return { from: addDays(today, -Number(days)), to: addDays(today, -1) };
  const [, side, cadence] = /^(last|this) (week|month)$/.exec(text) ?? [];
  if (cadence) {
    const from = firstDateOf(cadence as LongCadence, today, side === "last" ? -1 : 0);
    return { from, to: side === "last" ? addDays(firstDateOf(cadence as LongCadence, today), -1) : today };
  }
  const ends = text
    .replace(/^(\d\d?) ?(?:-|\.\.|to) ?(\d\d?) ([a-z]+(?: \d{4})?)$/, "$1 $3..$2 $3")
    .replace(/^([a-z]+) (\d\d?) ?(?:-|\.\.|to) ?(\d\d?)$/, "$1 $2..$1 $3")
    .split(BETWEEN_DATES);
  if (ends.length > 2) return undefined;
  const [first = "", last = first] = ends;
  const to = parseDate(last, today, direction);
  // `mon to fri` is the Monday before that Friday, whatever today is.
  const from =
    to &&
    (namedWeekday(first, /^\w+$/.test(first) ? to : today, "past") ?? parseDate(first, today, direction));
  if (!from || !to) return undefined;
  if (from > to) throw new Refusal("invalid", `The range ends (${to}) before it begins (${from}).`);
  return { from, to };
}

/** A date, or a date and time, as ISO 8601. It is read in `zone` unless it has an offset. */
export function parseInstant(typed: string, zone: string): Date | undefined {
  const [, date = "", time = "00:00", offset] =
    /^(\d{4}-\d\d-\d\d)(?:[T ](\d\d:\d\d(?::\d\d(?:\.\d+)?)?) ?(Z|[+-]\d\d:?\d\d)?)?$/i.exec(typed.trim()) ??
    [];
  const stated = new Date(`${date}T${time}${offset?.toUpperCase() ?? "Z"}`);
  if (!isDate(date) || Number.isNaN(stated.getTime())) return undefined;
  return offset ? stated : instantAt(date, time, zone);
}

/** A time to come: `now`, `2h`, `in 3 days`, `18:00`, `tomorrow 6am`, `mon` (its start) or ISO 8601. */
export function parseMoment(typed: string, now: Date, zone: string): Date | undefined {
  const text = tidy(typed).replace(/^(in|for|at|on) /, "");
  const span = text === "now" ? 0 : parseDuration(text);
  if (span !== undefined) return later(now, span);
  const exact = parseInstant(typed, zone);
  if (exact) return exact;
  const today = dateIn(now, zone);
  const { date, to, time, rest } = takeWhen(text.split(" "), today, "future");
  if (rest.length > 0 || to) return undefined;
  if (!date) return time ? deadlineAfter({ at: time }, now, zone) : undefined;
  const moment = instantAt(date, time ?? "00:00", zone);
  const meansNextWeek = moment <= now && text.split(" ").some((word) => indexIn(WEEKDAYS, word) >= 0);
  return meansNextWeek && date === today ? instantAt(addDays(date, 7), time ?? "00:00", zone) : moment;
}

export interface When {
  date?: string;
  /** The last date. Set only for a range of several dates. */
  to?: string;
  time?: string;
  /** "last night": the night that began on `date`. */
  night?: boolean;
  /** The words that were neither, in order. */
  rest: string[];
}

const LONGEST_PHRASE = 8;

/** Picks a date or range, and a time, out of a command's words. */
export function takeWhen(typed: string[], today: string, direction: Direction = "past"): When {
  const words = typed.flatMap(
    (word) => /^(\d{4}-\d\d-\d\d)T(\d\d:\d\d)(?::00)?$/i.exec(word)?.slice(1) ?? word,
  );
  const when: When = { rest: [] };
  const take = (phrase: string): boolean => {
    const time = when.time ? undefined : parseTime(phrase.replace(/^at /i, ""));
    if (time) return Boolean((when.time = time));
    const range = when.date ? undefined : parseDateRange(phrase.replace(/^on /i, ""), today, direction);
    if (range) Object.assign(when, { date: range.from }, range.to > range.from && { to: range.to });
    if (range && tidy(phrase) === "last night") when.night = true;
    return range !== undefined;
  };
  for (let index = 0; index < words.length;) {
    let length = Math.min(LONGEST_PHRASE, words.length - index);
    while (length > 0 && !take(words.slice(index, index + length).join(" "))) length--;
    if (length === 0) when.rest.push(words[index] ?? "");
    index += length || 1;
  }
  return when;
}

const UNIT = "ms|s|secs?|seconds?|m|mins?|minutes?|h|hrs?|hours?|d|days?|w|wks?|weeks?";
// parse-duration skips what it does not know, and takes a bare number for milliseconds.
const DURATION = new RegExp(`^(\\d+(\\.\\d+)? ?(${UNIT})(,? | and )?)+$`);
const LONGEST = 100 * 366 * DAY;

/** `90m`, `1h30m`, `2 days` or `an hour`, in milliseconds. */
export function parseDuration(typed: string): number | undefined {
  const text = typed.trim().toLowerCase().replace(/\s+/g, " ").replace(/^an? /, "1 ");
  if (text === "0") return 0;
  const milliseconds = text.length <= 60 && DURATION.test(text) ? parse(text) : null;
  return milliseconds === null || milliseconds > LONGEST ? undefined : Math.round(milliseconds);
}

const NAMED_TIMES = new Map([
  ["noon", "12:00"],
  ["midnight", "00:00"],
]);

/** `06:00`, `6:00`, `6am`, `6.30 pm` or `noon`, as `HH:MM`. */
export function parseTime(typed: string): string | undefined {
  const text = typed.trim().toLowerCase();
  const [, hours, separator, minutes = "00", half] =
    /^(\d\d?)(?:([:.])([0-5]\d)(?::00)?)?\s?(?:([ap])\.?m\.?)?$/.exec(text) ?? [];
  if (hours === undefined || (!half && separator !== ":")) return NAMED_TIMES.get(text);
  if (Number(hours) > (half ? 12 : 23)) return undefined;
  const hour = half ? (Number(hours) % 12) + (half === "p" ? 12 : 0) : Number(hours);
  return `${String(hour).padStart(2, "0")}:${minutes}`;
}
