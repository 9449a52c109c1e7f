import { z } from "zod";
import { parseDuration } from "../../model/calendar/typed-dates.ts";
import { DAY, SECOND } from "../../model/clock.ts";
import { LIMITS } from "../../model/limits.ts";
import type { TaskDefinition } from "../../model/pipeline.ts";
import * as field from "./fields.ts";

function parseRate(written: string): TaskDefinition["rate"] {
  const [, count, window = ""] = /^(\d{1,9}) ?(?:\/|per |an? |every ) ?(.+)$/i.exec(written.trim()) ?? [];
  const [starts, per] = [Number(count), parseDuration(/^\d/.test(window) ? window : `1${window}`)];
  return per && per <= DAY && starts >= 1 && starts <= LIMITS.rateStarts ? { starts, per } : undefined;
}

const rate = field.readAs(
  parseRate,
  (written) =>
    `"${written}" is not a rate. Write it like 10/s or 30/min, with at most ${LIMITS.rateStarts} starts in at most a day.`,
);

const variableName = z
  .string()
  .regex(/^[A-Za-z_]\w*$/, "A variable's name has letters, digits and underscores.");

/** A task's keys, apart from its job. */
export const taskSchema = z.object({
  label: z.string().min(1).max(200).optional().describe("Its name in Slack"),
  needs: field.listOf(field.text).default([]).describe("Tasks that must finish first"),
  inputs: z
    .record(z.string(), field.text)
    .default({})
    .describe("Input name to the task whose output it carries"),
  env: z.record(variableName, field.json).default({}),
  if: field.oneOf(["success", "always", "failure"]).default("success"),
  retries: field.wholeNumber(0, 1000).default(0),
  retryDelay: field.duration.default(10 * SECOND).describe("The first back-off; it doubles at each retry"),
  timeout: field.positiveDuration.optional().describe("For one attempt"),
  idempotent: field.flag.default(false).describe("Restart after a lost worker without using a retry"),
  concurrency: field.wholeNumber(1, 1_000_000).optional().describe("At once, across all runs"),
  concurrencyKey: z
    .string()
    .min(1)
    .optional()
    .describe("A template: concurrency and rate apply to each value"),
  pool: field.text.optional().describe("A pool in signalbox.yml"),
  poolSlots: field.wholeNumber(1, 1_000_000).default(1),
  rate: rate.optional().describe("Starts, such as 10/s or 30/min"),
  queue: field.name.default("default").describe("Which workers may take it"),
  sla: field.sla.optional(),
  observe: field.flag.optional().describe("Track a job that is started elsewhere"),
});
