import { z } from "zod";
import { isDate } from "../../model/calendar/dates.ts";
import * as field from "./fields.ts";
import { WEEKDAYS } from "../../model/calendar/typed-dates.ts";

const weekday = field.readAs(
  (typed) => {
    const start = typed.trim().toLowerCase();
    const index = WEEKDAYS.findIndex((name) => start.length >= 3 && name.startsWith(start));
    return index < 0 ? undefined : index;
  },
  (typed) => `"${typed}" is not a day of the week. Write the days like [fri, sat].`,
);

const dates = field.listOf(
  field.readAs(
    (typed) => (isDate(typed.trim()) ? typed.trim() : undefined),
    (typed) => `"${typed}" is not a date. Write it like 2027-03-26.`,
  ),
);

const code = field.text.transform((typed) => typed.trim().toUpperCase());

export const calendarSchema = z
  .strictObject({
    country: code.optional().describe("Closes its public holidays: a code such as US or DE"),
    region: code.optional().describe("A state or province of that country, such as NY"),
    weekend: field
      .listOf(weekday)
      .refine((days) => new Set(days).size < 7, "It leaves no day open, so its schedules would run out.")
      .prefault(["sat", "sun"])
      .describe("The days that are closed every week"),
    closed: dates.default([]).describe("More dates that are closed"),
    open: dates.default([]).describe("Dates that are open despite the weekend or a holiday"),
  })
  .superRefine(({ country, region, closed, open }, context) => {
    const refuse = (key: string, message: string): void =>
      context.addIssue({ code: "custom", path: [key], message });
    if (region && !country) refuse("region", 'It needs a "country".');
    const both = open.find((date) => closed.includes(date));
    if (both) refuse("open", `${both} is in "closed" too.`);
  });
