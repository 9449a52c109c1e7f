import { z } from "zod";
import { parseDate, parseDuration, parseInstant } from "../../model/calendar/typed-dates.ts";
import { DAY, SECOND } from "../../model/clock.ts";
import { PRIORITIES, type TaskDefinition } from "../../model/pipeline.ts";
import { escalationStep } from "./escalation-schema.ts";
import * as field from "./fields.ts";
import { LIMITS } from "../../model/limits.ts";
import { scheduleSchema } from "./schedule-schema.ts";

/** A date needs its year, since a definition must mean the same whenever it is read. */
function readStart(written: string): string | undefined {
  if (parseInstant(written, "UTC")) return written.trim();
  return /\b\d{4}\b/.test(written) && !/ago/i.test(written) ? parseDate(written, "2000-01-01") : undefined;
}

const start = field.readAs(
  readStart,
  (written) => `"${written}" is not a date. Write it like 2027-03-05 or 2027-03-05T06:00.`,
);

const dependency = z.union([
  field.name.transform((pipeline) => ({ pipeline, offset: 0, last: 1 })),
  z
    .strictObject({
      pipeline: field.name,
      offset: field
        .wholeNumber(-1000, 0)
        .default(0)
        .describe("Moves the window back: -1 is the period before"),
      last: field.wholeNumber(1, 1000).default(1).describe("Widens the window to this many periods"),
      fresh: field.duration
        .optional()
        .describe("Any success whose slot is at most this long before ours will do"),
      since: field
        .oneOf(["previous"])
        .optional()
        .describe("Every parent run since this pipeline's previous slot"),
      task: field.name.optional().describe("Only this task of the parent, whatever becomes of the rest"),
      partition: field.text.optional().describe("Only this key of the parent"),
      only: field.oneOf(["first", "last"]).optional().describe("Only this run of the window"),
      timeout: field.positiveDuration.optional().describe("The run fails if it has waited this long for it"),
      onFailure: field
        .oneOf(["block", "fail"])
        .optional()
        .describe("fail: the run fails when this parent does"),
    })
    .refine(
      ({ fresh, only }) => fresh === undefined || only === undefined,
      '"fresh" replaces the window, so it cannot go with "only".',
    )
    .refine(
      ({ fresh, offset, last, since }) => fresh === undefined || (offset === 0 && last === 1 && !since),
      '"fresh" replaces the window, so it cannot go with "offset" or "last", nor with "since".',
    ),
]);

const emails = field.listOf(z.string().regex(/^[^\s@,;<>]+@[^\s@,;<>]+$/, "It is not one email address."));

const alerts = z.strictObject({
  channel: field.channel.optional(),
  email: emails.default([]),
  escalate: field.listOf(escalationStep).default([]),
});

export const teamSchema = alerts.extend({ owners: field.people.default([]) });

const pattern = field.readAs(
  (written) => (new RegExp(written, "u"), written),
  (written) => `"${written}" is not a regular expression.`,
);

const param = z
  .strictObject({
    type: field
      .oneOf(["string", "number", "integer", "boolean", "date", "choice", "secret", "json"])
      .optional(),
    required: field.flag.optional().describe("True unless it has a default"),
    default: field.json.optional(),
    choices: z.array(field.text).min(1).optional(),
    pattern: pattern.optional().describe("A regular expression that the text must match"),
    label: z.string().min(1).optional(),
    description: z.string().optional(),
  })
  .transform(({ type, required, ...rest }) => ({
    type: type ?? (rest.choices ? ("choice" as const) : ("string" as const)),
    required: required ?? rest.default === undefined,
    ...rest,
  }));

const paramName = z
  .string()
  .regex(
    /^[A-Za-z][\w-]{0,99}$/,
    "A name starts with a letter, then has letters, digits, dashes and underscores.",
  );

/** A pipeline's own keys. `name` and `tasks` are checked apart, so that one mistake does not hide another. */
export const pipelineSchema = z.strictObject({
  name: z.unknown().optional(),
  formerly: field
    .listOf(field.name)
    .optional()
    .describe("Earlier names, whose history, pauses, subscriptions and dependants it keeps"),
  description: z.string().optional(),
  team: field.text.optional(),
  tags: field
    .listOf(field.name)
    .transform((tags) => [...new Set(tags)])
    .optional()
    .describe("Each works as tag:name wherever team:name does"),
  owners: field.people
    .default([])
    .describe("People and groups, by email, @handle or id; they may change its runs"),
  runbook: z
    .string()
    .regex(/^https?:\/\/\S+$/, "It must be a URL.")
    .optional(),
  schedule: scheduleSchema
    .optional()
    .describe("Five-field cron, a business day, an interval, or times from each partition"),
  period: field
    .oneOf(["hour", "day", "week", "month", "quarter", "year"])
    .optional()
    .describe("One slot at the start of each"),
  timezone: field.zone.optional().describe("A region, such as Asia/Kolkata; UTC by default"),
  start: start.optional().describe("No earlier slot runs unless someone asks for it"),
  end: start
    .optional()
    .describe("No later slot runs unless someone asks for it. A date takes in its whole day"),
  catchup: field.oneOf(["all", "latest", "none"]).default("all").describe("Which missed slots run"),
  partitions: field.name.optional().describe("A partition set, such as region: one run for each key"),
  after: field
    .listOf(dependency)
    .default([])
    .describe("Pipelines whose runs for the same period must succeed first"),
  on: field.listOf(field.text).default([]).describe("Events that each start a run"),
  sla: field.sla.optional().describe('A deadline: a time of day such as "06:00", or a duration such as 90m'),
  timeout: field.positiveDuration.optional().describe("For a whole run, from its start"),
  priority: field.oneOf(PRIORITIES).default("normal"),
  maxActiveRuns: field
    .wholeNumber(1, 1_000_000)
    .optional()
    .describe("For each partition; 1 if slotted, 16 if ad hoc"),
  onOverlap: field
    .oneOf(["wait", "skip", "warn"])
    .optional()
    .describe("skip: a slot does not run while earlier runs are going. warn also tells people"),
  cursor: field.name.optional().describe('The task whose output later runs read as "cursor"'),
  warnings: field
    .oneOf(["daily", "each"])
    .optional()
    .describe("How often people hear of one task's warnings"),
  onUpstreamRerun: field.oneOf(["auto", "ask", "stale"]).default("auto"),
  alerts: alerts.prefault({}),
  subject: z
    .string()
    .min(1)
    .optional()
    .describe(
      "A template: what an ad hoc run is about. A later success with the same value recovers its failure",
    ),
  progress: field.channel.optional().describe("A channel that gets a progress message for every run"),
  params: z.record(paramName, param).default({}),
  // These two are merged in before the rest is checked.
  defaults: z.unknown().optional(),
  environments: z.unknown().optional(),
  tasks: z.unknown().optional(),
});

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
  when: z
    .union([z.string().trim(), z.boolean()])
    .optional()
    .describe("A template. False, null, zero or empty skips the task"),
  otherwise: field
    .oneOf(["skip-task", "skip-run"])
    .optional()
    .describe('skip-run: if "when" does not hold, the run has nothing to do'),
  forEach: z
    .union([z.string().trim(), z.array(field.json)])
    .optional()
    .describe('A list, or a template that gives one: the task runs for each "item"'),
  follows: field.text
    .optional()
    .describe("A map: this task runs for each of its items, as soon as that item has ended"),
  cleansUp: field
    .listOf(field.text)
    .optional()
    .describe("Set-up tasks; this one runs whenever one of them ran"),
  onFailure: field.oneOf(["fail", "warn"]).optional().describe("warn: the run goes on, and can succeed"),
  onRetry: field.oneOf(["ignore", "warn"]).optional().describe("warn: tell the alert channel of a retry"),
  onPrint: field.oneOf(["ignore", "warn"]).optional().describe("warn: send people whatever it prints"),
  owners: field.people.optional().describe("Told of this task's trouble, beside the pipeline's owners"),
  alerts: z
    .strictObject({ channel: field.channel.optional(), email: emails.optional() })
    .optional()
    .describe("For this task's trouble, in place of the pipeline's"),
  retries: field.wholeNumber(0, 1000).default(0),
  retryDelay: field.duration.default(10 * SECOND).describe("The first back-off; it doubles at each retry"),
  maxRetryDelay: field.duration.optional().describe("Where the doubling stops; an hour by default"),
  retryBackoff: field
    .oneOf(["exponential", "linear", "fixed"])
    .optional()
    .describe("How the wait grows; it doubles by default"),
  retryJitter: field
    .oneOf(["some", "none", "full"])
    .optional()
    .describe("some adds up to a fifth, and full waits anything from nothing to the whole"),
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

/** What `defaults` may give to every task. A job's settings, such as `sql: { connection }`, may stand beside these. */
export const taskDefaults = z.strictObject(
  taskSchema.omit({ label: true, needs: true, inputs: true, follows: true, observe: true }).shape,
);

/** What `defaults` in `signalbox.yml` may give to every pipeline. */
export const pipelineDefaults = pipelineSchema.omit({
  name: true,
  formerly: true,
  after: true,
  cursor: true,
  defaults: true,
  environments: true,
});
