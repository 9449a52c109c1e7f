import fc from "fast-check";
import { expect, test } from "vitest";
import { addDays } from "../../src/model/calendar/dates.ts";
import { HOUR, MINUTE } from "../../src/model/clock.ts";
import { periodNamed } from "../../src/operations/reports/report.ts";
import { editionsAround, isTooLate } from "../../src/reports/editions.ts";

const CLOCK_CHANGES = [
  ["America/New_York", "2027-03-14"],
  ["America/New_York", "2027-11-07"],
  ["Australia/Lord_Howe", "2027-10-03"],
  ["America/Santiago", "2027-09-05"],
  ["America/Nuuk", "2027-03-27"],
  ["Asia/Kathmandu", "2027-03-05"],
] as const;

test("each local date has one digest, whatever the time of day and the clock change", () => {
  const times = fc.constantFrom("00:00", "00:30", "01:30", "02:15", "02:30", "09:00", "23:30", "23:59");
  fc.assert(
    fc.property(fc.constantFrom(...CLOCK_CHANGES), times, ([zone, date], at) => {
      const dates: string[] = [];
      for (
        let time = Date.parse(date) - 48 * HOUR;
        time < Date.parse(date) + 72 * HOUR;
        time += 20 * MINUTE
      ) {
        const now = new Date(time);
        const { latest, next } = editionsAround("digest", at, zone, now);
        expect(latest.dueAt <= now && now < next.dueAt).toBe(true);
        if (latest.date === dates.at(-1)) continue;
        if (dates.length > 0) expect(isTooLate("digest", latest, zone, now)).toBe(false);
        dates.push(latest.date);
      }
      expect(dates.length).toBeGreaterThanOrEqual(5);
      expect(dates).toEqual(dates.map((_, index) => addDays(dates[0]!, index)));
    }),
    { seed: 4, numRuns: 80 },
  );
});

test("reports fall due on Mondays and on the 1st, at the digest's time", () => {
  const now = new Date("2027-03-01T03:00:00Z");
  for (const [kind, before] of [
    ["week", "2027-02-22"],
    ["month", "2027-02-01"],
  ] as const) {
    const { latest, next } = editionsAround(kind, "09:00", "Asia/Kolkata", now);
    expect([latest.date, next.dueAt.toISOString()]).toEqual([before, "2027-03-01T03:30:00.000Z"]);
  }
});

test.each([
  ["", "week", "2027-03-01"],
  ["Weekly", "week", "2027-03-01"],
  ["last week", "week", "2027-02-22"],
  ["this month", "month", "2027-03-01"],
  ["LAST  MONTH", "month", "2027-02-01"],
  ["feb", "month", "2027-02-01"],
  ["June", "month", "2026-06-01"],
  ["December 2026", "month", "2026-12-01"],
  ["month 2027-01", "month", "2027-01-01"],
  ["week of 5 Feb", "week", "2027-02-05"],
  ["month yesterday", "month", "2027-03-04"],
  ["yesterday", "week", "2027-03-04"],
])("a report for %j is of the %s that holds %s", (typed, period, date) => {
  expect(periodNamed(typed, "2027-03-05")).toEqual({ period, date });
});

test("other words name no period", () => {
  expect(["fortnight", "week analytics"].map((typed) => periodNamed(typed, "2027-03-05"))).toEqual([
    undefined,
    undefined,
  ]);
});
