import { parseCron } from "../../../model/calendar/cron.ts";
import { Refusal } from "../../../model/errors.ts";

const SHORTHANDS: Record<string, string> = { "@midnight": "@daily", "@every_minute": "* * * * *" };

interface Field {
  name: string;
  least: number;
  most: number;
  words?: string[];
}

const FIELDS: Field[] = [
  { name: "minute", least: 0, most: 59 },
  { name: "hour", least: 0, most: 23 },
  { name: "day of the month", least: 1, most: 31 },
  { name: "month", least: 1, most: 12, words: "jan feb mar apr may jun jul aug sep oct nov dec".split(" ") },
  { name: "weekday", least: 0, most: 7, words: "sun mon tue wed thu fri sat".split(" ") },
];

/** As cron reads a field, with any repeats. Undefined for what cron does not have, such as `L`. */
function valuesOf(text: string, { least, most, words }: Field): number[] | undefined {
  const numberOf = (word: string): number =>
    words?.includes(word) ? words.indexOf(word) + least : Number(word);
  const isWeekday = most === 7;
  const values: number[] = [];
  for (const part of text.split(",")) {
    const [, from, to, step] = /^(?:\*|(\w+)(?:-(\w+))?)(?:\/(\d*[1-9]\d*))?$/.exec(part) ?? [null, "?"];
    const first = from ? numberOf(from) : least;
    let last = to ? numberOf(to) : from && !step ? first : most;
    if (isWeekday && last === 0 && first > 0) last = 7;
    if (!(least <= first && first <= last && last <= most)) return undefined;
    for (let value = first; value <= last; value += Number(step ?? 1))
      values.push(isWeekday ? value % 7 : value);
  }
  return values;
}

const distinct = (values: number[]): number[] => [...new Set(values)].sort((a, b) => a - b);

/** A field that repeats a value, or ends on Sunday as in `fri-sun`, is spelled out. */
function plainField(text: string, field: Field): string {
  const values = valuesOf(text, field);
  if (!values || /^\*(\/\d+)?$/.test(text)) return text.replace(/^\*\/0*1$/, "*");
  const isOdd = distinct(values).length < values.length || /-(sun|0)\b/.test(text);
  return isOdd ? distinct(values).join(",") : text;
}

/** When one day field starts with `*`, cron wants both to match, where a schedule takes either. */
function matchingBoth(day: string, weekday: string): [string, string] {
  const days = distinct(valuesOf(day, FIELDS[2]!) ?? []);
  const weekdays = distinct(valuesOf(weekday, FIELDS[4]!) ?? []);
  if (days.length === 31) return ["*", weekday];
  if (weekdays.length === 7) return [day, "*"];
  const week = days.at(-1)! / 7;
  if (weekdays.length === 1 && days.length === 7 && Number.isInteger(week) && days[0] === week * 7 - 6)
    return ["*", `${weekdays[0]}#${week}`];
  throw new Refusal(
    "invalid",
    `Cron runs it only on days that match both "${day}" and "${weekday}", which a schedule cannot say. Schedule one of them, and test the other in "when".`,
  );
}

/** The schedule that fires when cron would. Throws a `Refusal` if there is none. */
export function scheduleOf(when: string, note: (text: string) => void): string {
  const lower = when.toLowerCase();
  if (lower.startsWith("@")) {
    const schedule = SHORTHANDS[lower] ?? lower;
    parseCron(schedule);
    return schedule;
  }
  const written = lower.split(/\s+/).map((text, index) => {
    const { name, least, words } = FIELDS[index]!;
    const fixed = text.replace(/(\w*)~\w*/g, (_range, from: string) => from || String(least));
    if (fixed !== text) note(`Cron picks the ${name} at random from ${text}. Here it is ${fixed}.`);
    return words ? fixed.replace(/([a-z]{3})[a-z]+/g, "$1") : fixed;
  });
  const fields = written.map((text, index) => plainField(text, FIELDS[index]!));
  const [day, weekday] = [fields[2]!, fields[4]!];
  const isStarred = [written[2]!, written[4]!].some((text) => text.startsWith("*"));
  if (isStarred && ![day, weekday].some((text) => text === "*" || text === "?"))
    [fields[2], fields[4]] = matchingBoth(day, weekday);
  const schedule = fields.join(" ");
  parseCron(schedule);
  return schedule;
}
