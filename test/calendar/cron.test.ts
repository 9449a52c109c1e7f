import { readFileSync } from "node:fs";
import { CronExpressionParser } from "cron-parser";
import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { parseCron } from "../../src/model/calendar/cron.ts";
import { cronRule } from "../../src/model/calendar/rule.ts";
import { nextSlot, previousSlot, steadyTimetable } from "../../src/model/calendar/timetable.ts";
import { Refusal } from "../../src/model/errors.ts";

// The expected instants come from an independent implementation on Python's zoneinfo.
const cases: { cron: string; tz: string; after: string; prev: boolean; right: string[] }[] = JSON.parse(
  readFileSync(new URL("fixtures/cron-cases.json", import.meta.url), "utf8"),
);

function walk(cron: string, zone: string, from: Date, count: number, step = nextSlot) {
  const timetable = steadyTimetable(cronRule(cron, zone));
  let time = from;
  return Array.from({ length: count }, () => (time = step(timetable, time)!.at));
}

describe("clock changes and day fields", () => {
  test.each(cases)("$cron in $tz is right when asked at $after", ({ cron, tz, after, prev, right }) => {
    const found = walk(cron, tz, new Date(after), right.length, prev ? previousSlot : nextSlot);
    expect(found).toEqual(right.map((time) => new Date(time)));
  });

  test("in UTC, where it makes no mistakes, cron-parser agrees on every kind of field", () => {
    const fields = fc.tuple(
      fc.constantFrom("0", "*/20", "5,50", "10-12"),
      fc.constantFrom("*", "0", "23", "*/5", "6-9"),
      fc.constantFrom("*", "1", "28", "L", "1,15", "*/3"),
      fc.constantFrom("*", "feb", "1-6", "*/3"),
      fc.constantFrom("*", "0", "7", "mon-fri", "5-7", "1#1", "3#4", "5L", "sat,sun"),
    );
    fc.assert(
      fc.property(fields, fc.integer({ min: 1.7e12, max: 1.9e12 }), (parts, time) => {
        fc.pre(parts[2] === "*" || !parts[4].includes("#"));
        const cron = parts.join(" ");
        const theirs = CronExpressionParser.parse(cron, { currentDate: time, tz: "UTC" }).take(4);
        expect(walk(cron, "UTC", new Date(time), 4)).toEqual(theirs.map((date) => date.toDate()));
      }),
      { seed: 1, numRuns: 200 },
    );
  });
});

test.each([
  ["0 2 * * *", "day"],
  ["0 2 * * 1-5", "day"],
  ["0 2 1,15 * *", "day"],
  ["0 2 1 * 1", "day"],
  ["0 2 * * mon", "week"],
  ["0 2 * * 7", "week"],
  ["@weekly", "week"],
  ["0 2 5 * *", "month"],
  ["0 2 L * *", "month"],
  ["0 9 * * 1#1", "month"],
  ["0 9,17 * * 1", "intraday"],
  [" @Hourly ", "intraday"],
])("%s stands for a period of %s", (cron, cadence) => {
  expect(parseCron(cron).cadence).toBe(cadence);
});

test.each([
  ["", /empty/],
  ["5 4 * *", /has 4 fields/],
  ["0 0 12 ? * 2", /has 6 fields.*no seconds/],
  ["H * * * *", /at random/],
  ["0 0 30 2 *", /no such day/],
  ["0 0 31 2,4 *", /no such day/],
  ["0 22-2 * * *", /not a cron schedule.*range/],
  ["61 * * * *", /not a cron schedule.*61/],
  ["@reboot", /Use @hourly, @daily/],
  ["0 0 * * L", /no weekday/],
])("%j is refused with the reason", (cron, reason) => {
  expect(() => parseCron(cron)).toThrow(reason);
});

test("any text is either a schedule that fires or a refusal", () => {
  const piece = fc.constantFrom(..."* * * 0 1 5 7 31 60 / - , # L ? mon feb */2 1-5 W é".split(" "));
  const field = fc.array(piece, { minLength: 1, maxLength: 2 }).map((pieces) => pieces.join(""));
  const likely = fc.array(fc.oneof(field, fc.constant("*"), fc.constant("1")), {
    minLength: 5,
    maxLength: 5,
  });
  fc.assert(
    fc.property(
      fc.oneof(
        fc.string(),
        likely.map((fields) => fields.join(" ")),
      ),
      (text) => {
        try {
          parseCron(text);
        } catch (error) {
          return error instanceof Refusal;
        }
        return walk(text, "UTC", new Date(0), 1)[0]! > new Date(0);
      },
    ),
    { seed: 2, numRuns: 3000 },
  );
});
