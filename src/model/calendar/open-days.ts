import { dateOfDay, dayNumber, firstDateOf, type LongCadence } from "./dates.ts";

/** A calendar with its holidays worked out. Calendars with the same open days serialise equally. */
export type OpenDays = {
  /** Rising; Sunday is 0. */
  weekend: number[];
  /**
   * The closed weekdays and the open weekend days. Every partition's timetable holds a copy, so they are packed: each
   * is its distance in days from the one before, in base 36.
   */
  exceptions: string;
};

export const MONDAY_TO_FRIDAY: OpenDays = { weekend: [0, 6], exceptions: "" };

/** Holidays are worked out for these years, whatever today's date, so that a definition always means the same. */
export const HOLIDAY_YEARS = { first: 2000, last: 2075 };

// Day 0, in 1970, was a Thursday.
const weekdayOfDay = (day: number): number => (((day + 4) % 7) + 7) % 7;

/** A date in `open` is open, whatever else applies to it. */
export function openDaysOf(weekend: number[], closed: string[], open: string[]): OpenDays {
  const inWeekend = (date: string): boolean => weekend.includes(weekdayOfDay(dayNumber(date)));
  const dates = [
    ...closed.filter((date) => !inWeekend(date) && !open.includes(date)),
    ...open.filter(inWeekend),
  ];
  const days = [...new Set(dates)].sort().map(dayNumber);
  return {
    weekend: [...new Set(weekend)].sort((a, b) => a - b),
    exceptions: days.map((day, index) => (day - (days[index - 1] ?? 0)).toString(36)).join(" "),
  };
}

export function exceptionsOf({ exceptions }: OpenDays): number[] {
  let day = 0;
  return exceptions ? exceptions.split(" ").map((gap) => (day += parseInt(gap, 36))) : [];
}

/** Makes a test of days, which are counted from 1970. */
export function isOpenIn(calendar: OpenDays): (day: number) => boolean {
  const exceptions = new Set(exceptionsOf(calendar));
  return (day) => calendar.weekend.includes(weekdayOfDay(day)) === exceptions.has(day);
}

/** Makes a test for the nth open day of each period, where -1 is the last. A period with too few has none. */
export function isBusinessDay(
  nth: number,
  cadence: LongCadence,
  calendar: OpenDays,
): (day: number) => boolean {
  const isOpen = isOpenIn(calendar);
  let period = { first: 0, end: 0, chosen: undefined as number | undefined };
  return (day) => {
    if (day < period.first || day >= period.end) {
      const first = dayNumber(firstDateOf(cadence, dateOfDay(day)));
      const end = dayNumber(firstDateOf(cadence, dateOfDay(day), 1));
      const open = Array.from({ length: end - first }, (_, index) => first + index).filter(isOpen);
      period = { first, end, chosen: open.at(nth > 0 ? nth - 1 : nth) };
    }
    return day === period.chosen;
  };
}
