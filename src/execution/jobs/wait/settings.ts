import { z } from "zod";
import {
  duration,
  listOf,
  name,
  oneOf,
  positiveDuration,
  text,
  wholeNumber,
} from "../../../definitions/schemas/fields.ts";
import { parseInstant } from "../../../model/calendar/typed-dates.ts";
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

const after = z
  .strictObject({
    pipeline: name,
    task: name.optional().describe("Only this task of it, whatever becomes of the rest"),
    partition: text.optional().describe("Only this key of it"),
    offset: wholeNumber(-1000, 0).optional().describe("Moves the window back: -1 is the period before"),
    last: wholeNumber(1, 1000).optional().describe("Widens the window to this many periods"),
    at: z
      .string()
      .refine((written) => parseInstant(written, "UTC"), "Give a date, or a time such as 2027-03-05T06:00")
      .optional()
      .describe("In place of the window: the one run whose period holds this date or time"),
    onFailure: oneOf(["block", "fail"]).optional().describe("fail: the attempt fails when that run does"),
  })
  .refine(
    ({ at, offset, last }) => at === undefined || (offset ?? last) === undefined,
    '"at" replaces the window, so it cannot go with "offset" or "last"',
  );

const options = z
  .strictObject({
    until: time.optional(),
    script: scriptJob.schema.optional().describe("Until it succeeds"),
    sql: sqlJob.schema.optional().describe("Until its check holds; all-true by default"),
    http: httpSchema.optional().describe("Until it answers with a success"),
    after: z.union([name, after]).optional().describe("Until another pipeline has succeeded for this period"),
    idle: listOf(text).optional().describe("Until no other run of these is running: pipelines, or tag:name"),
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
    ({ until, script, sql, http, after, idle }) =>
      [until, script, sql, http, after, idle].filter(Boolean).length === 1,
    "Give one of until, script, sql, http, after and idle",
  )
  .refine(({ idle }) => idle?.length !== 0, "idle needs a pipeline or a tag")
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
export type AfterOptions = z.infer<typeof after>;
