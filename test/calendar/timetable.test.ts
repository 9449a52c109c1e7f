import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { deadlineAfter } from "../../src/model/calendar/deadlines.ts";
import { cronRule, timesRule } from "../../src/model/calendar/rule.ts";
import {
  nextSlot,
  previousPeriod,
  previousSlot,
  slotHolding,
  slotsBetween,
  slotsOnDates,
  steadyTimetable,
} from "../../src/model/calendar/timetable.ts";
import { dateIn, findZone } from "../../src/model/calendar/zones.ts";
import { DAY, HOUR, later, MINUTE } from "../../src/model/clock.ts";
import type { Rule, Timetable } from "../../src/model/slot.ts";

const at = (time: string) => new Date(`${time}Z`);
const utc = (cron: string) => cronRule(cron, "UTC");

function edited(first: Rule | null, ...edits: [string, Rule | null][]): Timetable {
  const eras = edits.map(([time, rule]) => ({ from: +at(time), rule }));
  return { start: new Date(0), eras: [{ from: 0, rule: first }, ...eras] };
}

function listed(timetable: Timetable, from: string, to: string) {
  return [...slotsBetween(timetable, at(from), at(to))].map(
    (slot) => `${slot.key} ${slot.at.toISOString().slice(5, 16)}`,
  );
}

describe("periods", () => {
  test("a run's date is its slot's local date, with no shift by one interval", () => {
    const timetable = steadyTimetable(cronRule("0 2 * * *", "Asia/Kolkata"));
    const slot = nextSlot(timetable, at("2027-03-04T12:00"))!;
    expect(slot).toMatchObject({ at: at("2027-03-04T20:30"), date: "2027-03-05", key: "D2027-03-05" });
    expect(slot.period).toEqual({
      date: "2027-03-05",
      start: at("2027-03-04T18:30"),
      end: at("2027-03-05T18:30"),
    });
    expect(previousPeriod(timetable, slot)).toMatchObject({ date: "2027-03-04", end: slot.period.start });
  });

  test("weeks start on Monday, and months on the first", () => {
    expect(nextSlot(steadyTimetable(utc("0 8 * * 0")), at("2027-03-02T00:00"))).toMatchObject({
      key: "W2027-03-01",
      date: "2027-03-07",
    });
    const monthly = steadyTimetable(utc("0 8 31 * *"));
    const slot = nextSlot(monthly, at("2027-02-02T00:00"))!;
    expect(slot.key).toBe("M2027-03");
    expect(previousPeriod(monthly, slot).date).toBe("2027-02-01");
  });

  test("an intraday period runs from one slot to the next", () => {
    const timetable = steadyTimetable(utc("0 6,14 * * *"));
    const slot = slotHolding(timetable, at("2027-03-05T03:00"))!;
    expect(slot.period).toEqual({
      date: "2027-03-04",
      start: at("2027-03-04T14:00"),
      end: at("2027-03-05T06:00"),
    });
    expect(previousPeriod(timetable, slot).start).toEqual(at("2027-03-04T06:00"));
  });

  test("a day is held by its slot before that slot comes, and by none if the schedule leaves it out", () => {
    const weekdays = steadyTimetable(utc("0 9 * * 1-5"));
    expect(slotHolding(weekdays, at("2027-03-05T01:00"))?.at).toEqual(at("2027-03-05T09:00"));
    expect(slotHolding(weekdays, at("2027-03-06T10:00"))).toBeUndefined();
  });

  test("a slot before a shift stays before it on the night the clocks go forward", () => {
    const timetable = steadyTimetable(timesRule(["03:00"], 45 * MINUTE, "America/New_York"));
    expect(listed(timetable, "2027-03-14T00:00", "2027-03-15T00:00")).toEqual(["D2027-03-14 03-14T06:15"]);
  });
});

describe("schedule edits", () => {
  const days = (timetable: Timetable) => listed(timetable, "2027-03-04T00:00", "2027-03-07T00:00");

  test("moving a run later does not run today twice", () => {
    expect(days(edited(utc("0 2 * * *"), ["2027-03-05T05:00", utc("0 10 * * *")]))).toEqual([
      "D2027-03-04 03-04T02:00",
      "D2027-03-05 03-05T02:00",
      "D2027-03-06 03-06T10:00",
    ]);
  });

  test("moving a run to a time that has passed runs today at once, and a second edit adds nothing", () => {
    const timetable = edited(
      utc("0 10 * * *"),
      ["2027-03-05T05:00", utc("0 2 * * *")],
      ["2027-03-05T06:00", utc("0 12 * * *")],
    );
    expect(days(timetable)).toEqual([
      "D2027-03-04 03-04T10:00",
      "D2027-03-05 03-05T05:00",
      "D2027-03-06 03-06T12:00",
    ]);
  });

  test("a first schedule strands nothing, and a removed one leaves its past slots", () => {
    const timetable = edited(null, ["2027-03-04T05:00", utc("0 2 * * *")], ["2027-03-05T05:00", null]);
    expect(days(timetable)).toEqual(["D2027-03-05 03-05T02:00"]);
    expect(nextSlot(timetable, at("2027-03-05T02:00"))).toBeUndefined();
  });

  test("moving east across midnight loses neither day", () => {
    const [west, east] = [
      cronRule("0 23 * * *", "America/Los_Angeles"),
      cronRule("0 2 * * *", "Asia/Kolkata"),
    ];
    const keys = days(edited(west, ["2027-03-05T04:00", east])).map((slot) => slot.slice(0, 11));
    expect(keys).toEqual(["D2027-03-03", "D2027-03-04", "D2027-03-05", "D2027-03-06", "D2027-03-07"]);
  });
});

describe("for any schedule, zone and history of edits", () => {
  const zone = fc.constantFrom(
    "UTC",
    "America/New_York",
    "America/Santiago",
    "America/Nuuk",
    "Australia/Lord_Howe",
    "Asia/Kolkata",
    "Africa/Cairo",
    "Pacific/Kiritimati",
    "Pacific/Pago_Pago",
  );
  const daily = fc.constantFrom("0 0 * * *", "30 2 * * *", "15 1 * * *", "30 23 * * *", "0 12 * * *");
  const cron = fc.oneof(
    daily,
    fc.constantFrom(
      "0 * * * *",
      "0,30 2,3 * * *",
      "0 */6 * * *",
      "0 9 * * 1-5",
      "30 2 * * 0",
      "0 4 * * 3",
      "0 0 1 * *",
      "0 5 L * *",
    ),
  );
  const rule = fc.oneof(
    { weight: 4, arbitrary: fc.tuple(cron, zone).map(([c, z]) => cronRule(c, z)) },
    fc
      .tuple(fc.subarray(["00:15", "03:00", "14:00"], { minLength: 1 }), zone)
      .map(([times, z]) => timesRule(times, 45 * MINUTE, z)),
  );
  // Each lies a few days before a clock change in one of the zones.
  const origin = fc
    .constantFrom("03-10", "03-24", "03-31", "04-26", "09-01", "09-29", "10-27", "11-03")
    .map((day) => new Date(`2027-${day}`));
  const history = (rules: fc.Arbitrary<Rule | null>) =>
    fc
      .tuple(origin, rules, fc.array(fc.tuple(fc.integer({ min: 1, max: 100 }), rules), { maxLength: 3 }))
      .map(([from, first, edits]) => {
        let time = +from;
        const eras = edits.map(([halfHours, next]) => ({
          from: (time += (halfHours * HOUR) / 2),
          rule: next,
        }));
        const timetable = { start: from, eras: [{ from: 0, rule: first }, ...eras] };
        return {
          timetable,
          slots: [...slotsBetween(timetable, later(from, -2 * DAY), later(from, 10 * DAY))],
        };
      });

  test("slots rise, no period comes twice, and the answer does not depend on when or which way you ask", () => {
    fc.assert(
      fc.property(
        history(fc.option(rule)),
        fc.double({ min: 0, max: 0.999, noNaN: true }),
        ({ timetable, slots }, part) => {
          expect(new Set(slots.map((slot) => slot.key)).size).toBe(slots.length);
          slots.slice(1).forEach((slot, index) => {
            const before = slots[index]!;
            const between = later(before.at, Math.floor((+slot.at - +before.at) * part));
            const found = [
              nextSlot(timetable, between)?.key,
              previousSlot(timetable, later(between, 1))?.key,
            ];
            if (slot.at <= before.at || found[0] !== slot.key || found[1] !== before.key)
              throw new Error(slot.key);
          });
        },
      ),
      { seed: 3, numRuns: 400 },
    );
  });

  test("a daily pipeline gets exactly one slot for each date", () => {
    fc.assert(
      fc.property(history(fc.tuple(daily, zone).map(([c, z]) => cronRule(c, z))), ({ timetable, slots }) => {
        const [first, last] = [slots[0]!.date, slots.at(-1)!.date];
        expect(slots.length).toBe((Date.parse(last) - Date.parse(first)) / DAY + 1);
        expect([...slotsOnDates(timetable, first, last)]).toEqual(slots);
      }),
      { seed: 4, numRuns: 400 },
    );
  });

  test("the local date agrees with Intl", () => {
    fc.assert(
      fc.property(origin, fc.integer({ min: 0, max: 10 * 48 }), zone, (from, halfHours, timeZone) => {
        const time = later(from, (halfHours * HOUR) / 2);
        expect(dateIn(time, timeZone)).toBe(time.toLocaleDateString("sv", { timeZone }));
      }),
      { seed: 5, numRuns: 500 },
    );
  });
});

test("a deadline is the first such local time after the slot, in winter and in summer", () => {
  const due = (from: string) => deadlineAfter({ at: "06:00" }, at(from), "Europe/Berlin");
  expect(due("2027-02-02T01:00")).toEqual(at("2027-02-02T05:00"));
  expect(due("2027-07-02T01:00")).toEqual(at("2027-07-02T04:00"));
  expect(due("2027-02-02T05:00")).toEqual(at("2027-02-03T05:00"));
  expect(deadlineAfter({ within: 90 * MINUTE }, at("2027-02-02T01:00"), "UTC")).toEqual(
    at("2027-02-02T02:30"),
  );
});

test.each([
  ["asia/kolkata", "Asia/Kolkata"],
  ["New York", "America/New_York"],
  ["louisville", "America/Kentucky/Louisville"],
  ["Asia/Calcutta", "Asia/Calcutta"],
  ["utc", "UTC"],
  ["EST", undefined],
  ["IST", undefined],
  ["+05:30", undefined],
  ["Mars/Base", undefined],
])("the zone %s is read as %s", (typed, zone) => {
  expect(findZone(typed)).toBe(zone);
});
