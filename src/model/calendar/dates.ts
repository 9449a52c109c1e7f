import { DAY } from "../clock.ts";
import { type Cadence, MONTHS_IN } from "../slot.ts";

// Calendar dates are `YYYY-MM-DD` strings, which belong to no zone and sort as text.

export type LongCadence = Exclude<Cadence, "intraday">;

/** Days since 1970. */
export function dayNumber(date: string): number {
  return Date.parse(date) / DAY;
}

export function dateOfDay(day: number): string {
  return new Date(day * DAY).toISOString().slice(0, 10);
}

/** A real date written as `YYYY-MM-DD`, from 1900 to 2999. */
export function isDate(text: string): boolean {
  return (
    /^(19|2\d)\d\d-\d\d-\d\d$/.test(text) && !Number.isNaN(Date.parse(text)) && addDays(text, 0) === text
  );
}

export function addDays(date: string, days: number): string {
  return dateOfDay(dayNumber(date) + days);
}

/** Sunday is 0. */
export function weekdayOf(date: string): number {
  return new Date(date).getUTCDay();
}

/** The first date of the period (a week starts on Monday) that lies `steps` periods from the one holding `date`. */
export function firstDateOf(cadence: LongCadence, date: string, steps = 0): string {
  if (cadence === "day") return steps === 0 ? date : addDays(date, steps);
  if (cadence === "week") return addDays(date, steps * 7 - ((weekdayOf(date) + 6) % 7));
  const day = new Date(date);
  const months = MONTHS_IN[cadence];
  const month = (Math.floor(day.getUTCMonth() / months) + steps) * months;
  return dateOfDay(Date.UTC(day.getUTCFullYear(), month, 1) / DAY);
}

/** The most days that one period takes. */
export function daysIn(cadence: Cadence): number {
  if (cadence === "week") return 7;
  return cadence === "intraday" || cadence === "day" ? 1 : 31 * MONTHS_IN[cadence];
}

const FINEST_FIRST = ["intraday", "day", "week", ...Object.keys(MONTHS_IN)];

export function coarser<C extends Cadence>(one: C, other: C): C {
  return FINEST_FIRST.indexOf(one) >= FINEST_FIRST.indexOf(other) ? one : other;
}
