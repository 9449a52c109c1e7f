import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { openDaysOf } from "../../src/model/calendar/open-days.ts";
import { parseShift, shiftDate, shiftInstant } from "../../src/model/calendar/shift.ts";
import {
  previousSlot,
  slotsBetween,
  slotsOnDates,
  steadyTimetable,
} from "../../src/model/calendar/timetable.ts";
import { DAY, MINUTE } from "../../src/model/clock.ts";
import { ruleOf } from "../../src/model/schedules/schedule-of.ts";

// The expected values come from Intl and from counting, with none of the calendar's own code.

const ZONES = ["UTC", "America/New_York", "Europe/Berlin", "Asia/Kolkata", "Australia/Lord_Howe"];
const formats = new Map(
  ZONES.map((timeZone) => [
    timeZone,
    new Intl.DateTimeFormat("sv", { timeZone, dateStyle: "short", timeStyle: "short" }),
  ]),
);
const local = (time: number | Date, zone: string) => formats.get(zone)!.format(time);
const dateAt = (index: number) => new Date(Date.UTC(2027, 0, 1 + index)).toISOString().slice(0, 10);
const YEAR = Array.from({ length: 365 }, (_, index) => dateAt(index));

const zone = fc.constantFrom(...ZONES);
const dates = fc.array(fc.constantFrom(...YEAR), { maxLength: 60, size: "max" });
const calendar = fc.record({
  weekend: fc.subarray([0, 1, 2, 3, 4, 5, 6], { maxLength: 4 }),
  closed: dates,
  open: dates,
});
const isOpen = ({ weekend, closed, open }, date: string) =>
  open.includes(date) || !(closed.includes(date) || weekend.includes(new Date(date).getUTCDay()));
const compiled = ({ weekend, closed, open }) => openDaysOf(weekend, closed, open);

function timetableOf(fields: object, parent?: object) {
  const pipelines = new Map(parent && [["parent", { name: "parent", after: [], ...parent } as any]]);
  return steadyTimetable(ruleOf({ name: "own", after: [], ...fields } as any, undefined, { pipelines })!);
}
const inYear = (timetable) => [...slotsOnDates(timetable, YEAR[0]!, YEAR.at(-1)!)];
const holds = (property) => fc.assert(property, { seed: 19, numRuns: 25 });

describe("on any calendar", () => {
  test("cron fires on exactly the open days, by the local date, whether read forwards or backwards", () =>
    holds(
      fc.property(calendar, zone, fc.constantFrom("00:00", "23:30"), (days, timezone, time) => {
        const cron = `${Number(time.slice(3))} ${Number(time.slice(0, 2))} * * *`;
        const timetable = timetableOf({ schedule: { cron }, timezone, openDays: compiled(days) });
        const slots = inYear(timetable);
        const expected = YEAR.filter((date) => isOpen(days, date)).map((date) => `${date} ${time}`);
        expect(slots.map(({ at }) => local(at, timezone))).toEqual(expected);
        expect(slots.slice(1).map(({ at }) => previousSlot(timetable, at)!.key)).toEqual(
          slots.slice(0, -1).map(({ key }) => key),
        );
      }),
    ));

  test("a business day is the one that counting each month's open days gives", () =>
    holds(
      fc.property(
        calendar,
        zone,
        fc.integer({ min: 1, max: 12 }),
        fc.boolean(),
        (days, timezone, count, fromEnd) => {
          const expected = Array.from({ length: 12 }, (_, month) => {
            const open = YEAR.filter((date) => Number(date.slice(5, 7)) === month + 1 && isOpen(days, date));
            return (fromEnd ? open.reverse() : open)[count - 1];
          }).flatMap((date) => (date ? `M${date.slice(0, 7)} ${date} 06:00` : []));
          const schedule = { businessDay: fromEnd ? -count : count, at: "06:00" };
          const slots = inYear(timetableOf({ schedule, timezone, openDays: compiled(days) }));
          expect(slots.map(({ at, key }) => `${key} ${local(at, timezone)}`)).toEqual(expected);
        },
      ),
    ));

  test("a follower has a slot on just the days that its parent has one", () =>
    holds(
      fc.property(
        calendar,
        zone,
        fc.constantFrom({ cron: "30 21 * * *" }, { every: 3 * DAY }),
        (days, timezone, schedule) => {
          const parent = { schedule, timezone, start: "2027-01-01", openDays: compiled(days) };
          const follower = timetableOf({ after: [{ pipeline: "parent", offset: 0, last: 1 }] }, parent);
          const expected = YEAR.filter(
            (date, index) => isOpen(days, date) && (schedule.cron || index % 3 === 0),
          );
          expect(inYear(follower).map(({ date }) => date)).toEqual(expected);
        },
      ),
    ));

  test("an interval of whole days keeps its time of day across clock changes", () =>
    holds(
      fc.property(zone, fc.integer({ min: 1, max: 30 }), fc.nat(40), (timezone, days, first) => {
        const fields = { schedule: { every: days * DAY, at: "06:00" }, timezone, start: dateAt(first) };
        const expected = YEAR.filter((_, index) => (index - first) % days === 0).map(
          (date) => `${date} 06:00`,
        );
        expect(inYear(timetableOf(fields)).map(({ at }) => local(at, timezone))).toEqual(expected);
      }),
    ));

  test("any other interval keeps its real length, and leaves out closed days without losing its count", () =>
    holds(
      fc.property(calendar, zone, fc.constantFrom(50, 90, 420, 1410, 2160), (days, timezone, minutes) => {
        const start = "2027-03-10T05:10Z";
        const [from, to] = [Date.parse(start), Date.parse("2027-04-07")];
        const expected: number[] = [];
        for (let time = from; time < to; time += minutes * MINUTE)
          if (isOpen(days, local(time, timezone).slice(0, 10))) expected.push(time);
        const timetable = timetableOf({
          schedule: { every: minutes * MINUTE },
          timezone,
          start,
          openDays: compiled(days),
        });
        expect([...slotsBetween(timetable, new Date(from), new Date(to))].map(({ at }) => +at)).toEqual(
          expected,
        );
      }),
    ));
});

test("a daily interval at a time that the clocks skip or repeat fires once", () => {
  const times = (at: string, from: string, to: string) => {
    const timetable = timetableOf({
      schedule: { every: DAY, at },
      timezone: "America/New_York",
      start: "2027-03-14",
    });
    return [...slotsOnDates(timetable, from, to)].map((slot) => local(slot.at, slot.zone).slice(8));
  };
  expect(times("02:30", "2027-03-13", "2027-03-15")).toEqual(["13 02:30", "14 03:30", "15 02:30"]);
  expect(times("01:30", "2027-11-06", "2027-11-08")).toEqual(["06 01:30", "07 01:30", "08 01:30"]);
});

test("moving the start by whole intervals is no schedule edit", () => {
  const from = (start: string) => timetableOf({ schedule: { every: 14 * DAY }, start }).eras;
  expect(from("2027-03-15")).toEqual(from("2027-03-01"));
  expect(from("2027-03-08")).not.toEqual(from("2027-03-01"));
});

describe("date arithmetic", () => {
  test.each([
    ["2027-03-05", "-7d", "2027-02-26"],
    ["2027-03-31", "-1mo", "2027-02-28"],
    ["2028-02-29", "1 year", "2029-02-28"],
    ["2027-01-15", "-1q", "2026-10-15"],
    ["2027-01-31", "+1mo1d", "2027-03-01"],
    ["2027-12-25", "2W", "2028-01-08"],
  ])("%s and %s make %s", (date, amount, expected) =>
    expect(shiftDate(date, parseShift(amount)!)).toBe(expected),
  );

  test("a day keeps the time of day across a clock change, and 24 hours do not", () => {
    const moved = (amount) =>
      local(shiftInstant(new Date("2027-03-14T16:00Z"), parseShift(amount)!, ZONES[1]!), ZONES[1]!);
    expect([moved("-1d"), moved("-24h")]).toEqual(["2027-03-13 12:00", "2027-03-13 11:00"]);
  });

  test.each(["7", "1M", "d", "1.5d", "--1d", "3 fortnights", ""])("%j is no amount", (typed) =>
    expect(parseShift(typed)).toBeUndefined(),
  );
});
