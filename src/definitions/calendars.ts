import type Holidays from "date-holidays";
import { dateOfDay } from "../model/calendar/dates.ts";
import { HOLIDAY_YEARS, type OpenDays, openDaysOf } from "../model/calendar/open-days.ts";
import { DAY } from "../model/clock.ts";
import type { Calendar } from "../model/settings.ts";
import { type ReportProblem, within } from "./source.ts";

// Public holidays come from date-holidays (https://github.com/commenthol/date-holidays). Its data is by commenthol and
// contributors, draws on Wikipedia, and is under CC BY-SA 4.0.

/** By name. Holidays take a while to work out, so that waits until a pipeline asks. */
export type Calendars = ReadonlyMap<string, () => OpenDays>;

/** A calendar with a mistake is reported and left out. */
export async function loadCalendars(
  written: Record<string, Calendar>,
  report: ReportProblem,
): Promise<Calendars> {
  const calendars = new Map<string, () => OpenDays>();
  for (const [name, { country, region, weekend, closed, open }] of Object.entries(written)) {
    const holidays = country
      ? await findHolidays(country, region, within(report, "calendars", name))
      : () => [];
    let days: OpenDays | undefined;
    if (holidays) calendars.set(name, () => (days ??= openDaysOf(weekend, [...holidays(), ...closed], open)));
  }
  return calendars;
}

const datesByPlace = new Map<string, string[]>();

async function findHolidays(
  country: string,
  region: string | undefined,
  report: ReportProblem,
): Promise<(() => string[]) | undefined> {
  // Imported, not required: its CommonJS build fails on the Chinese calendar.
  const { default: Library } = await import("date-holidays");
  const index = new Library();
  const countries = index.getCountries("en");
  if (!Object.hasOwn(countries, country)) {
    const meant = codeOf(country === "UK" ? "UNITED KINGDOM" : country, countries);
    const hint = meant ? `Did you mean ${meant}?` : "Use a two-letter country code, such as US or DE.";
    report(["country"], `No holidays are known for "${country}". ${hint}`);
    return undefined;
  }
  const states = index.getStates(country, "en") ?? {};
  const state = Object.keys(states).find((code) =>
    [code, `${country}-${code}`].some((form) => form.toUpperCase() === region),
  );
  if (region && !state) {
    const [meant, all] = [codeOf(region, states), Object.keys(states).join(", ")];
    const hint = meant ? `Did you mean ${meant}?` : all ? `Its regions are ${all}.` : 'Leave "region" out.';
    report(["region"], `No holidays are known for "${region}" in ${country}. ${hint}`);
    return undefined;
  }
  return () => {
    const place = `${country} ${state}`;
    if (!datesByPlace.has(place))
      datesByPlace.set(
        place,
        datesOf(new Library({ country, state }, { types: ["public"], timezone: "UTC" })),
      );
    return datesByPlace.get(place)!;
  };
}

function codeOf(name: string, names: Record<string, string>): string | undefined {
  return Object.keys(names).find((code) => names[code]!.toUpperCase().startsWith(name));
}

/** A holiday may last days, start on the evening before or take only an afternoon. It closes each day whose noon it covers. */
function datesOf(holidays: Holidays): string[] {
  const dates: string[] = [];
  for (let year = HOLIDAY_YEARS.first; year <= HOLIDAY_YEARS.last; year++) {
    for (const { start, end } of holidays.getHolidays(year)) {
      for (let day = Math.round(+start / DAY); (day + 0.5) * DAY < +end; day++) dates.push(dateOfDay(day));
    }
  }
  return dates;
}
