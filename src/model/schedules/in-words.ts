import { DAY, HOUR, MINUTE } from "../clock.ts";
import type { Dependency, Pipeline, Schedule } from "../pipeline.ts";
import { durationText, plural } from "../text/words.ts";

function ordinal(count: number): string {
  const endings: Record<string, string> = { one: "st", two: "nd", few: "rd" };
  return count + (endings[new Intl.PluralRules("en", { type: "ordinal" }).select(count)] ?? "th");
}

const UNITS = Object.entries({ week: 7 * DAY, day: DAY, hour: HOUR, minute: MINUTE });

function intervalText(every: number): string {
  const [unit, length] = UNITS.find(([, each]) => every % each === 0)!;
  return every === length ? unit : plural(every / length, unit);
}

export function openDaysText({ calendar }: Schedule): string {
  return calendar ? ` on open days (${calendar})` : "";
}

/** When its slots fall, such as "the last business day of each month at 18:00". Empty with no `schedule`. */
export function scheduleText({ schedule, period, start }: Pipeline): string {
  if (!schedule) return "";
  const { calendar } = schedule;
  const at = "at" in schedule ? ` at ${schedule.at}` : "";
  if ("businessDay" in schedule) {
    const { businessDay: nth } = schedule;
    const which = nth > 0 ? ordinal(nth) : nth === -1 ? "last" : `${ordinal(-nth)} last`;
    return `the ${which} business day${calendar ? ` (${calendar})` : ""} of each ${period ?? "month"}${at}`;
  }
  const days = openDaysText(schedule);
  if ("cron" in schedule) return schedule.cron + days;
  if ("every" in schedule) return `every ${intervalText(schedule.every)} from ${start}${at}${days}`;
  return `at each partition's ${schedule.value}${days}`;
}

/** The parent's name, with the task or key if only that is needed. */
export function parentInWords({
  pipeline,
  task,
  partition,
}: Pick<Dependency, "pipeline" | "task" | "partition">): string {
  const only = [partition, task && `task ${task}`].filter(Boolean).join(", ");
  return only ? `${pipeline} (${only})` : pipeline;
}

/** How a dependency differs from the plain one, such as "task load, previous period". Empty if it does not. */
export function dependencyText({
  offset,
  last,
  fresh,
  since,
  task,
  partition,
  only,
  timeout,
  onFailure,
}: Dependency): string {
  return [
    task !== undefined && `task ${task}`,
    partition !== undefined && `only ${partition}`,
    fresh !== undefined && `fresh ${durationText(fresh)}`,
    since && "since previous run",
    offset !== 0 && (offset === -1 ? "previous period" : `offset ${offset}`),
    last > 1 && `last ${last}`,
    onFailure === "fail" && "fails with it",
    only && `only its ${only} run`,
    timeout !== undefined && `timeout ${durationText(timeout)}`,
  ]
    .filter(Boolean)
    .join(", ");
}

/** All that decides when it runs, such as "0 2 * * * Europe/Berlin, after ingest". */
export function timingText(pipeline: Pipeline): string {
  const { period, timezone, start, end, partitions, after, schedule } = pipeline;
  const parents = after.map((parent) => {
    const how = dependencyText(parent);
    return how ? `${parent.pipeline} (${how})` : parent.pipeline;
  });
  const parts = [
    [scheduleText(pipeline), period && `every ${period}`, timezone].filter(Boolean).join(" "),
    start && !(schedule && "every" in schedule) && `from ${start}`,
    end && `to ${end}`,
    partitions && `for each ${partitions}`,
    parents.length > 0 && `after ${parents.join(" and ")}`,
  ];
  return parts.filter(Boolean).join(", ") || "only when asked";
}
