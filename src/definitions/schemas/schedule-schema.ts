import { z } from "zod";
import { normalCron, parseCron } from "../../model/calendar/cron.ts";
import { DAY, MINUTE } from "../../model/clock.ts";
import { messageOf } from "../../model/errors.ts";
import type { Schedule } from "../../model/pipeline.ts";
import * as field from "./fields.ts";

const cron = z.string().transform((written, context) => {
  try {
    parseCron(written);
  } catch (error) {
    context.addIssue({ code: "custom", message: messageOf(error) });
  }
  return normalCron(written);
});

/** Each kind of schedule by its own key, with the other keys that it takes beside `calendar`. */
const KINDS: Record<string, string[]> = { cron: [], businessDay: ["at"], every: ["at"], value: ["before"] };

const inFull = z
  .strictObject({
    cron: cron.optional().describe("Five-field cron"),
    businessDay: field
      .wholeNumber(-366, 366)
      .refine((nth) => nth !== 0, "The first business day is 1, and the last is -1.")
      .optional()
      .describe("That open day of each month; -1 is the last"),
    every: field.duration
      .refine(
        (every) => every > 0 && every % MINUTE === 0 && every <= 366 * DAY,
        "It must be a whole number of minutes, from 1m to 366d.",
      )
      .optional()
      .describe('An interval counted from "start", such as 2w, 3d or 90m'),
    at: field.timeOfDay.optional().describe('The time of day, for "businessDay" and "every"'),
    value: z.string().min(1).optional().describe("The partition value that lists times of day"),
    before: field.duration.refine((before) => before < DAY, "It must be less than a day.").optional(),
    calendar: field.name.optional().describe("A calendar in signalbox.yml: slots fall only on its open days"),
  })
  .superRefine((written, context) => {
    const keys = Object.entries(written).flatMap(([key, value]) => (value === undefined ? [] : key));
    const kind = keys.find((key) => key in KINDS);
    if (!kind)
      return context.addIssue({
        code: "custom",
        message: 'It needs "cron", "businessDay", "every" or "value".',
      });
    for (const key of keys.filter((each) => ![kind, "calendar", ...KINDS[kind]!].includes(each)))
      context.addIssue({ code: "custom", path: [key], message: `It cannot go with "${kind}".` });
  })
  .transform(
    (written) => (written.value ? { ...written, before: written.before ?? 0 } : written) as Schedule,
  );

export const scheduleSchema = z.union([cron.transform((text): Schedule => ({ cron: text })), inFull]);
