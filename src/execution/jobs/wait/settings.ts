import { z } from "zod";
import { duration, positiveDuration, wholeNumber } from "../../../definitions/schemas/fields.ts";
import { SECOND } from "../../../model/clock.ts";
import { endOfWait, ON_TIMEOUT } from "../../../model/runs/wait.ts";
import { httpSchema, statusFields } from "../http/settings.ts";
import { scriptJob } from "../script.ts";
import { sqlJob } from "../sql/sql.ts";

const NOT_A_TIME =
  'Give a duration such as 10m, a time of day such as "06:00", or one such as 2027-03-05T06:00';

const time = z
  .string({ error: NOT_A_TIME })
  .refine((text) => endOfWait(text, new Date(0), { slot: null, zone: "UTC" }), NOT_A_TIME);

const options = z
  .strictObject({
    until: time.optional(),
    script: scriptJob.schema.optional().describe("Until it succeeds"),
    sql: sqlJob.schema.optional().describe("Until its check holds; all-true by default"),
    http: httpSchema.optional().describe("Until it answers with a success"),
    reply: z.strictObject(statusFields).optional().describe("What the JSON of an http reply must say"),
    notYet: z
      .array(wholeNumber(1, 599))
      .optional()
      .describe('The only exit codes or HTTP statuses that mean "not yet"'),
    every: duration
      .refine((length) => length >= SECOND, "It must be at least 1s")
      .optional()
      .describe("From the end of one check to the next; 1m by default"),
    checkTimeout: positiveDuration.optional().describe("For one check; 5m by default"),
    maxErrors: wholeNumber(1, 1_000_000)
      .optional()
      .describe("It fails once this many checks in a row get no answer; 5 by default"),
    onTimeout: z.enum(ON_TIMEOUT).optional().describe("When the task's timeout passes"),
  })
  .refine(
    ({ until, script, sql, http }) => [until, script, sql, http].filter(Boolean).length === 1,
    "Give one of until, script, sql and http",
  )
  .refine(
    ({ until, every, checkTimeout, maxErrors }) => !until || !(every ?? checkTimeout ?? maxErrors),
    "A wait for a time makes no checks, so it takes no every, checkTimeout or maxErrors",
  )
  .refine(({ reply, http }) => !reply || http, "reply needs http")
  .refine(({ notYet, script, http }) => !notYet || script || http, "notYet needs script or http")
  .refine(
    ({ http }) => typeof http !== "object" || !(http.poll ?? http.callback),
    "A wait repeats its request by itself. In place of poll or callback, put reply beside http",
  );

export const waitSchema = z.union([time, options]);

export type WaitSettings = z.infer<typeof waitSchema>;
export type WaitOptions = z.infer<typeof options>;
