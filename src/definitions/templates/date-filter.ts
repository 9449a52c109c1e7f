import { isDate } from "../../model/calendar/dates.ts";
import { parseShift, type Shift, shiftDate, shiftInstant } from "../../model/calendar/shift.ts";
import { parseInstant } from "../../model/calendar/typed-dates.ts";

export function readShift(amount: unknown): Shift {
  const shift = typeof amount === "string" ? parseShift(amount) : undefined;
  if (shift) return shift;
  throw new Error('add takes an amount with its unit, in quotes, such as "-7d", "2w", "-1mo", "1y" or "90m"');
}

/** The filter `add`. A date gives a date, and a time gives a time. */
export function addToDate(value: unknown, amount: unknown, zone: string): string | Date | null {
  const shift = readShift(amount);
  // An optional parameter that was left out stays so, for a `default` further on.
  if (value === null) return null;
  if (typeof value === "string" && isDate(value)) {
    if (shift.time === 0) return shiftDate(value, shift);
    throw new Error('a date has no time of day to add to. A month is "1mo"; for hours, start from slot');
  }
  const instant = typeof value === "string" ? parseInstant(value, zone) : value;
  if (instant instanceof Date) return shiftInstant(instant, shift, zone);
  throw new Error("add works on a date such as 2027-03-05, or on a time. For numbers, use plus");
}
