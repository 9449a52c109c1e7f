import { z } from "zod";
import { DAY } from "../../model/clock.ts";
import type { Settings } from "../../model/settings.ts";
import { didYouMean } from "../../model/text/suggest.ts";
import type { JobTypes } from "../compile/compile-job.ts";
import { checkEscalation, pagerDutyConnection } from "./escalation-schema.ts";
import * as field from "./fields.ts";
import { check, checkEachKey } from "./issues.ts";
import { type ReportProblem, within } from "../source.ts";
import type { ExtensionDefinitions } from "../project.ts";
import { calendarSchema } from "./calendar-schema.ts";
import { teamSchema } from "./pipeline-schema.ts";
import { alertRuleSchema, checkAlertRules } from "./alert-rule-schema.ts";

const places = field.wholeNumber(1, 1_000_000);

const varName = z
  .string()
  .regex(
    /^[A-Za-z_][\w-]{0,99}$/,
    "A name starts with a letter, then has letters, digits, dashes and underscores.",
  );

/** Anything else that looks like a reference would be handed to tasks as it is written. */
function holdsReference(value: unknown): boolean {
  if (typeof value !== "object" || value === null) return false;
  return "env" in value || Object.keys(value).join() === "file" || Object.values(value).some(holdsReference);
}

const fromEnv = z.strictObject({ env: z.string().min(1), default: field.json.optional() });

const variable = field.json.refine(
  (value) => !holdsReference(value) || fromEnv.safeParse(value).success,
  'A variable is a plain value, or as a whole { env: NAME } with an optional "default". Secrets go in a connection or a task\'s "env".',
);

const coreSettings = z.strictObject({
  project: field.name.optional().describe('The name under which this folder is deployed; "main" by default'),
  setup: z
    .string()
    .regex(/\S/, "The script is empty.")
    .optional()
    .describe("A script that each worker runs in a deployed release, before its first task"),
  admins: field.people
    .default([])
    .describe("People and groups, by email, @handle or id, who may do anything"),
  operators: field.people.default([]).describe("May change any run, pool or partition"),
  viewers: field.people.default([]).describe("Guests and outsiders who may look and subscribe"),
  channels: z
    .strictObject({ alerts: field.channel.optional(), digest: field.channel.optional() })
    .default({}),
  digest: z
    .strictObject({ at: field.timeOfDay.default("09:00"), timezone: field.zone.default("UTC") })
    .prefault({}),
  slack: z
    .strictObject({
      // Slack allows a command 32 characters, and the longest takes 14 with its hyphen.
      suffix: z
        .string()
        .regex(
          /^[a-z0-9][a-z0-9-]{0,17}$/,
          'Use up to 18 lower-case letters, digits and hyphens, such as "staging".',
        )
        .optional()
        .describe('With "staging", the commands are /rerun-staging and so on'),
    })
    .default({}),
  email: z.strictObject({ from: z.string().min(1).optional() }).default({}),
  teams: z
    .record(z.string().min(1), teamSchema)
    .default({})
    .describe("Owners, channel and escalation for each pipeline of a team"),
  alertRules: z.array(alertRuleSchema).default([]).describe("Whose each outside alert is, and what it holds"),
  pools: z.record(field.name, places).default({}).describe("Places shared by tasks of any pipeline"),
  runAs: z
    .record(field.osUser, field.listOf(field.name))
    .default({})
    .describe("For each user of the workers' machines, the projects whose scripts may run as it"),
  vars: z
    .record(varName, variable)
    .default({})
    .describe("Values for {{ vars.name }}. They are never redacted"),
  // These two are taken out and read before the rest is checked.
  defaults: z.unknown().optional(),
  environments: z.unknown().optional(),
  calendars: z.record(field.name, calendarSchema).default({}).describe("Open and closed days, for schedules"),
  connections: z
    .record(field.name, z.object({ type: z.string() }).catchall(field.json))
    .default({})
    .describe("Named endpoints for job types, with secrets by reference"),
  retention: z
    .strictObject({
      runs: field.positiveDuration.default(400 * DAY).describe("How long run details and logs stay"),
      intraday: field.positiveDuration
        .default(7 * DAY)
        .describe("The same, for intraday runs that succeeded"),
      logs: field.positiveDuration
        .default(30 * DAY)
        .describe("How long a log over 1 MiB stays whole; then its start and end stay"),
    })
    .prefault({}),
});

/** Each extension adds its keys, and a switch under its own name. */
export async function settingsSchemaWith(extensions: ExtensionDefinitions[]): Promise<z.ZodObject> {
  let schema: z.ZodObject = coreSettings;
  for (const extension of extensions) {
    const { name } = extension;
    const isOn = field.flag.default(true).describe(`With false, Signalbox runs without ${name}`);
    schema = schema.extend({ [name]: isOn, ...(await extension.settings()) });
  }
  return schema;
}

export function connectionSchemas(jobTypes: JobTypes): Map<string, z.ZodType> {
  const ofJobs = [...jobTypes.values()].flatMap((type) => Object.entries(type.connections ?? {}));
  return new Map([["pagerduty", pagerDutyConnection], ...ofJobs]);
}

/** A key with a mistake in it keeps its default. */
export function compileSettings(
  settingsSchema: z.ZodType,
  written: unknown,
  jobTypes: JobTypes,
  report: ReportProblem,
): Settings {
  const settings = checkEachKey(settingsSchema, written, report) as Settings;
  for (const [name, { escalate }] of Object.entries(settings.teams))
    checkEscalation(escalate, settings, within(report, "teams", name));
  const schemas = connectionSchemas(jobTypes);
  for (const [name, connection] of Object.entries(settings.connections)) {
    const here = within(report, "connections", name);
    const schema = schemas.get(connection.type);
    if (schema) {
      check(schema, connection, here);
    } else {
      const hint =
        didYouMean(connection.type, schemas.keys()) || ` The types are ${[...schemas.keys()].join(", ")}.`;
      here(["type"], `There is no connection type "${connection.type}".${hint}`);
    }
    for (const key of ["password", "token", "secretAccessKey", "routingKey", "webhookSecret"]) {
      if (typeof connection[key] !== "string") continue;
      here([key], "It is written in clear text. Refer to it instead: { env: NAME }.", "warning");
    }
  }
  checkAlertRules(settings, report);
  return settings;
}
