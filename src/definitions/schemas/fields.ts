import { z } from "zod";
import { parseDuration, parseTime } from "../../model/calendar/typed-dates.ts";
import { findZone, zoneProblem } from "../../model/calendar/zones.ts";
import { DAY } from "../../model/clock.ts";
import { messageOf } from "../../model/errors.ts";
import type { Json } from "../../model/json.ts";
import type { Sla } from "../../model/pipeline.ts";
import { SLACK_ID, SLACK_NAME } from "../../model/slack-names.ts";

// The kinds of value that definitions and settings are made of, each as people write it.

/** Text that a reader turns into a value, or into a complaint when it throws or returns undefined. */
export function readAs<Value>(
  read: (text: string) => Value | undefined,
  complain: (text: string) => string,
): z.ZodType<Value, string | number> {
  return z.union([z.string(), z.number()]).transform((written, context) => {
    try {
      const value = read(String(written));
      if (value !== undefined) return value;
      context.addIssue({ code: "custom", message: complain(String(written)) });
    } catch (error) {
      context.addIssue({ code: "custom", message: messageOf(error) });
    }
    return z.NEVER;
  });
}

export const text = z.union([z.string().min(1), z.number().transform(String)]);

export const json = z.unknown() as z.ZodType<Json, Json>;

const NAME_RULE =
  "A name has letters, digits, dots, dashes and underscores, and starts with a letter or digit.";
export const name = text.pipe(
  z
    .string()
    .max(100)
    .regex(/^[A-Za-z0-9][\w.-]*$/, NAME_RULE),
);

export const osUser = z
  .string()
  .regex(/^[A-Za-z_][\w.-]{0,31}$/, "Give a user's name on the worker's machine, such as www-data.");

const FLAGS = new Map(
  Object.entries({ true: true, yes: true, on: true, 1: true, false: false, no: false, off: false, 0: false }),
);

export function parseFlag(typed: string): boolean | undefined {
  return FLAGS.get(typed.trim().toLowerCase());
}

export const flag = z.union([
  z.boolean(),
  readAs(parseFlag, (typed) => `"${typed}" is neither true nor false.`),
]);

export function wholeNumber(least: number, most: number): z.ZodType<number, number> {
  const unquote = (value: unknown): unknown =>
    typeof value === "string" && /^[+-]?\d+$/.test(value) ? Number(value) : value;
  return z.preprocess(unquote, z.int().min(least).max(most)) as z.ZodType<number, number>;
}

export function oneOf<const Values extends readonly [string, ...string[]]>(
  values: Values,
): z.ZodType<Values[number], Values[number]> {
  const lower = (value: unknown): unknown => (typeof value === "string" ? value.trim().toLowerCase() : value);
  return z.preprocess(lower, z.enum(values)) as unknown as z.ZodType<Values[number], Values[number]>;
}

/** A list, or its one item alone. */
export function listOf<Item, Written>(
  item: z.ZodType<Item, Written>,
): z.ZodType<Item[], Written | readonly Written[]> {
  return z.union([z.array(item), item.transform((one) => [one])]);
}

function durationProblem(typed: string): string {
  return /^\d+$/.test(typed)
    ? `${typed} needs a unit, such as ${typed}s or ${typed}m.`
    : `"${typed}" is not a duration. Write it like 30s, 15m, 1h30m or 2d.`;
}

export const duration = readAs(parseDuration, durationProblem);

export const positiveDuration = duration.refine(
  (milliseconds) => milliseconds > 0,
  "It must be longer than 0.",
);

export const timeOfDay = readAs(
  parseTime,
  (typed) => `"${typed}" is not a time of day. Write it like "09:00".`,
);

export const zone = readAs(findZone, zoneProblem);

function parseSla(typed: string): Sla | undefined {
  const [at, within] = [parseTime(typed), parseDuration(typed)];
  if (at) return { at };
  // A yearly run that waits for its whole year is due more than a year after its slot.
  return within && within <= 2 * 366 * DAY ? { within } : undefined;
}

export const sla = readAs(
  parseSla,
  (typed) =>
    `"${typed}" is not a deadline. Give a time of day, such as "06:00", or a duration up to two years, such as 90m.`,
);

export const channel = z
  .string()
  .regex(/^#?[^\s#]+$/, 'Give a channel\'s id, such as C0123ABC, or its name, such as "#ops".');

export const PERSON_HINT =
  "Use an email address, a person's or group's \"@handle\" in quotes, or a Slack id such as U0123ABC.";

export const PERSON = new RegExp(`${SLACK_ID.source}|${SLACK_NAME.source}`);

/** People and user groups. */
export const people = listOf(z.string().regex(PERSON, PERSON_HINT));
