import { DAY, HOUR, MINUTE, SECOND } from "../clock.ts";
import { addDays, dateOfDay, dayNumber, firstDateOf } from "./dates.ts";
import { fromWall, toWall } from "./zones.ts";

/** An amount to move a date or time by. Months and days follow the calendar; `time` is real milliseconds. */
export interface Shift {
  months: number;
  days: number;
  time: number;
}

const UNITS: [RegExp, keyof Shift, number][] = [
  [/^(y|years?)$/, "months", 12],
  [/^(q|quarters?)$/, "months", 3],
  [/^(mo|months?)$/, "months", 1],
  [/^(w|weeks?)$/, "days", 7],
  [/^(d|days?)$/, "days", 1],
  [/^(h|hours?)$/, "time", HOUR],
  [/^(m|mins?|minutes?)$/, "time", MINUTE],
  [/^(s|secs?|seconds?)$/, "time", SECOND],
];

/** `-7d`, `1mo`, `+2 weeks` or `-1h30m`, where the sign is for the whole. A capital M could be months or minutes. */
export function parseShift(typed: string): Shift | undefined {
  const text = typed.replace(/\s/g, "");
  if (!/^[+-]?(\d{1,6}[a-z]+)+$/i.test(text) || /\dM(?![a-z])/.test(text.replace(/MO|MIN/g, "x")))
    return undefined;
  const shift = { months: 0, days: 0, time: 0 };
  for (const [, count, word] of text.toLowerCase().matchAll(/(\d+)([a-z]+)/g)) {
    const unit = UNITS.find(([names]) => names.test(word!));
    if (!unit) return undefined;
    shift[unit[1]] += Number(count) * unit[2] * (text.startsWith("-") ? -1 : 1);
  }
  return shift;
}

/** Months first, and a day that the month lacks becomes its last: a month before 31 March is 28 February. */
export function shiftDate(date: string, { months, days }: Shift): string {
  const sameDay = addDays(firstDateOf("month", date, months), Number(date.slice(8)) - 1);
  const last = addDays(firstDateOf("month", date, months + 1), -1);
  return addDays(sameDay < last ? sameDay : last, days);
}

/** Months and days keep the zone's time of day across a clock change. */
export function shiftInstant(instant: Date, shift: Shift, zone: string): Date {
  if (shift.months === 0 && shift.days === 0) return new Date(+instant + shift.time);
  const wall = toWall(+instant, zone);
  const day = Math.floor(wall / DAY);
  const moved = dayNumber(shiftDate(dateOfDay(day), shift)) - day;
  return new Date(fromWall(wall + moved * DAY, zone) + shift.time);
}
