import fc from "fast-check";
import { expect, test } from "vitest";
import { isDate } from "../../src/model/calendar/dates.ts";
import {
  parseDate,
  parseDateRange,
  parseDuration,
  parseMoment,
  parseTime,
  takeWhen,
} from "../../src/model/calendar/typed-dates.ts";
import { Refusal } from "../../src/model/errors.ts";

const FRIDAY = "2027-03-05";

test.each([
  ["Today", "2027-03-05"],
  ["yesterday", "2027-03-04"],
  ["3 days ago", "2027-03-02"],
  ["mon", "2027-03-01"],
  ["Friday", "2027-03-05"],
  ["last fri", "2027-02-26"],
  ["next tues", "2027-03-09"],
  ["4 Mar", "2027-03-04"],
  ["4mar", "2027-03-04"],
  ["March 4th, 2026", "2026-03-04"],
  ["Thu 4 Mar", "2027-03-04"],
  ["04-Mar-27", "2027-03-04"],
  ["30 Dec", "2026-12-30"],
  ["2027/3/4", "2027-03-04"],
  ["2027‑03‑04", "2027-03-04"],
  ["25/02", "2027-02-25"],
  ["02/25/2027", "2027-02-25"],
  ["03/03", "2027-03-03"],
  ["market", undefined],
  ["march", undefined],
  ["monthly", undefined],
  ["15", undefined],
])("%s is the date %s", (typed, date) => {
  expect(parseDate(typed, FRIDAY)).toBe(date);
});

test("a date that could be two gets a question, and one that does not exist is refused", () => {
  expect(() => parseDate("03/05", FRIDAY)).toThrow("Is 03/05 3 May or 5 Mar?");
  expect(() => parseDate("03.05.2027", FRIDAY)).toThrow("3 May or 5 Mar");
  expect(() => parseDate("2027-02-30", FRIDAY)).toThrow("no such date");
  expect(() => parseDateRange("5 Mar to 1 Mar", FRIDAY)).toThrow("before it begins");
});

test.each([
  ["1 Mar to 3 Mar", "03-01", "03-03"],
  ["1-3 Mar", "03-01", "03-03"],
  ["Mar 1-3", "03-01", "03-03"],
  ["1–3 March 2027", "03-01", "03-03"],
  ["1 Mar–3 Mar", "03-01", "03-03"],
  ["2027-03-01..2027-03-03", "03-01", "03-03"],
  ["2027-03-01–2027-03-03", "03-01", "03-03"],
  ["2027–03–01", "03-01", "03-01"],
  ["from mon to wed", "03-01", "03-03"],
  ["sat-tue", "02-27", "03-02"],
  ["last week", "02-22", "02-28"],
  ["this month", "03-01", "03-05"],
  ["last 3 days", "03-02", "03-04"],
])("%s is the range %s to %s", (typed, from, to) => {
  expect(parseDateRange(typed, FRIDAY)).toEqual({ from: `2027-${from}`, to: `2027-${to}` });
});

test.each([
  ["yesterday 03:00 downstream", { date: "2027-03-04", time: "03:00", rest: ["downstream"] }],
  ["acme-louisville on 4 Mar at 3 pm", { date: "2027-03-04", time: "15:00", rest: ["acme-louisville"] }],
  ["4 Mar 3 pm", { date: "2027-03-04", time: "15:00", rest: [] }],
  ["2027-03-04T23:00", { date: "2027-03-04", time: "23:00", rest: [] }],
  ["1 Mar to 3 Mar downstream", { date: "2027-03-01", to: "2027-03-03", rest: ["downstream"] }],
  ["load from extract", { rest: ["load", "from", "extract"] }],
])("the date and time are picked out of %j", (typed, when) => {
  expect(takeWhen(typed.split(" "), FRIDAY)).toEqual(when);
});

test.each([
  ["2h", "2027-03-05T14:00Z"],
  ["in 3 days", "2027-03-08T12:00Z"],
  ["18:00", "2027-03-05T17:00Z"],
  ["9am", "2027-03-06T08:00Z"],
  ["tomorrow 6am", "2027-03-06T05:00Z"],
  ["mon", "2027-03-07T23:00Z"],
  ["fri 9am", "2027-03-12T08:00Z"],
  ["2027-03-09T10:00:00+05:30", "2027-03-09T04:30Z"],
])("at one o'clock on a Friday in Berlin, %s is %s", (typed, time) => {
  expect(parseMoment(typed, new Date("2027-03-05T12:00Z"), "Europe/Berlin")).toEqual(new Date(time));
});

test("times and durations are read as people write them, and never guessed at", () => {
  expect(["6:00", "06:00:00", "6 AM", "12am", "6.30pm", "noon"].map(parseTime)).toEqual([
    "06:00",
    "06:00",
    "06:00",
    "00:00",
    "18:30",
    "12:00",
  ]);
  expect(["6", "24:00", "6.30", "13pm"].map(parseTime)).toEqual([undefined, undefined, undefined, undefined]);
  expect(["90s", "1h30m", "1.5 Hours", "an hour", "2 days, 1 hr"].map(parseDuration)).toEqual([
    90_000, 5_400_000, 5_400_000, 3_600_000, 176_400_000,
  ]);
  expect(["5", "5 bananas", "-5m", "1 month", "1,5h"].map(parseDuration)).toEqual(Array(5).fill(undefined));
});

test("any words give real dates, nothing, or a refusal", () => {
  const piece = fc.constantFrom(
    ..."0 1 5 13 31 00 2027 0000 9999 mar feb mon last days ago to .. - / . : T pm week".split(" "),
    " ",
    " ",
    " ",
  );
  fc.assert(
    fc.property(fc.oneof(fc.string({ unit: piece }), fc.string({ unit: "binary" })), (text) => {
      try {
        const { date = FRIDAY, to = FRIDAY } = takeWhen(text.split(" "), FRIDAY);
        return (
          isDate(date) &&
          isDate(to) &&
          !Number.isNaN(Number(parseMoment(text, new Date(FRIDAY), "Asia/Tokyo") ?? 0))
        );
      } catch (error) {
        return error instanceof Refusal;
      }
    }),
    { seed: 6, numRuns: 10_000 },
  );
});
