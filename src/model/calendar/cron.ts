import { createRequire } from "node:module";
import type * as CronParser from "cron-parser";
import { DAY, HOUR, MINUTE } from "../clock.ts";
import { messageOf, Refusal } from "../errors.ts";
import { type Cadence, MONTHS_IN } from "../slot.ts";

/** A cron expression's fields, expanded. It knows wall times only: zones come later. */
export interface Cron {
  /** Milliseconds from midnight, rising. */
  times: number[];
  allHours: boolean;
  cadence: Cadence;
  /** Both day fields are restricted, so a day that matches either one fires. */
  eitherDay: boolean;
  firesOn: (day: number) => boolean;
}

/** The longest wait between two firings: a fifth Monday in February can take 40 years. */
export const LONGEST_GAP_DAYS = 41 * 366;

const SHORTHANDS = new Map([
  ["@hourly", "0 * * * *"],
  ["@daily", "0 0 * * *"],
  ["@weekly", "0 0 * * 0"],
  ["@monthly", "0 0 1 * *"],
  ["@quarterly", "0 0 1 */3 *"],
  ["@yearly", "0 0 1 1 *"],
  ["@annually", "0 0 1 1 *"],
]);

const parsed = new Map<string, Cron>();

/** One spelling for each expression, so that tidying a file is no schedule edit. */
export function normalCron(text: string): string {
  const tidy = text.trim().replace(/\s+/g, " ");
  return SHORTHANDS.get(tidy.toLowerCase()) ?? tidy.toUpperCase();
}

/** Throws a `Refusal` that says what is wrong with it. */
export function parseCron(text: string): Cron {
  let cron = parsed.get(text);
  if (!cron) parsed.set(text, (cron = expand(text)));
  return cron;
}

function expand(text: string): Cron {
  const expression = normalCron(text);
  const fields = readFields(text, expression);
  const { hour, minute, month, dayOfMonth, dayOfWeek } = fields;
  const [, , dayText = "", , weekdayText = ""] = expression.split(" ");
  const byDay = !["*", "?"].includes(dayText);
  const byWeekday = !["*", "?"].includes(weekdayText);
  const months = new Set<number>(month.values);
  const days = new Set<number | string>(dayOfMonth.values);
  const weekdays = new Set(dayOfWeek.values.map((value) => String(value).replace("7", "0")));

  function firesOn(day: number): boolean {
    const date = new Date(day * DAY);
    if (!months.has(date.getUTCMonth() + 1)) return false;
    if (!byDay && !byWeekday) return true;
    const lastWithin = (span: number): boolean => new Date((day + span) * DAY).getUTCDate() <= span;
    if (byDay && (days.has(date.getUTCDate()) || (days.has("L") && lastWithin(1)))) return true;
    if (!byWeekday) return false;
    if (weekdays.has(`${date.getUTCDay()}L`) && lastWithin(7)) return true;
    const week = Math.ceil(date.getUTCDate() / 7);
    return weekdays.has(String(date.getUTCDay())) && (!dayOfWeek.nthDay || dayOfWeek.nthDay === week);
  }

  let day = 0;
  while (day < LONGEST_GAP_DAYS && !firesOn(day)) day++;
  if (day === LONGEST_GAP_DAYS) throw new Refusal("invalid", `"${text}" never fires: no month has that day.`);

  const times = hour.values.flatMap((h) => minute.values.map((m) => h * HOUR + m * MINUTE));
  let cadence: Cadence = "day";
  if (times.length > 1) cadence = "intraday";
  else if (byDay && !byWeekday && days.size === 1) cadence = "month";
  else if (byWeekday && !byDay && weekdays.size === 1) cadence = /[#L]/.test(weekdayText) ? "month" : "week";
  if (cadence === "month") cadence = monthsCadence([...months]);
  return { times, allHours: hour.values.length === 24, cadence, eitherDay: byDay && byWeekday, firesOn };
}

/** The period of which each holds exactly one of these months (from 1), such as the quarter for 2, 5, 8 and 11. */
function monthsCadence(months: number[]): Cadence {
  const fitting = Object.entries(MONTHS_IN).find(
    ([, length]) =>
      months.length * length === 12 &&
      new Set(months.map((month) => Math.ceil(month / length))).size === months.length,
  );
  return (fitting?.[0] as Cadence | undefined) ?? "month";
}

function readFields(text: string, expression: string): CronParser.CronFieldCollection {
  const problem = shapeProblem(text, expression);
  if (problem) throw new Refusal("invalid", problem);
  // Loaded here, since it brings a date library that the command line would otherwise wait for.
  const { CronExpressionParser } = createRequire(import.meta.url)("cron-parser") as typeof CronParser;
  try {
    return CronExpressionParser.parse(expression).fields;
  } catch (error) {
    const cause = messageOf(error).replace(
      /^Invalid explicit day of month.*/,
      "those months have no such day",
    );
    throw new Refusal("invalid", `"${text}" is not a cron schedule: ${cause}.`);
  }
}

/** What cron-parser would accept, and read in a way that nobody meant. */
function shapeProblem(text: string, expression: string): string | undefined {
  const five = 'five fields (minute, hour, day of month, month, weekday), such as "0 2 * * *"';
  if (expression === "") return `The schedule is empty. It needs ${five}.`;
  if (expression.length > 500) return "The schedule is longer than 500 characters.";
  const count = expression.split(" ").length;
  if (count === 1) return `"${text}" is not a schedule. Use ${[...SHORTHANDS.keys()].join(", ")} or ${five}.`;
  if (count < 5) return `"${text}" has ${count} fields. A schedule has ${five}.`;
  if (count > 5) return `"${text}" has ${count} fields. A schedule has no seconds or years, only ${five}.`;
  if (/\bH\b/.test(expression)) return `"${text}" uses H, which picks a time at random. Name the time.`;
  if (/[ ,]L(,\S*)?$/.test(expression)) return `"${text}" has L with no weekday. The last Friday is 5L.`;
  return undefined;
}
