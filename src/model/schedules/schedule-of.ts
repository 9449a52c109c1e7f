import { addDays, coarser } from "../calendar/dates.ts";
import {
  businessDayRule,
  cronRule,
  datedIn,
  everyRule,
  firingsOf,
  followingRule,
  periodRule,
  timesRule,
} from "../calendar/rule.ts";
import { parseInstant, parseTime } from "../calendar/typed-dates.ts";
import { dateIn, isZone, sinceMidnight, startOfDate, toWall, zoneProblem } from "../calendar/zones.ts";
import type { World, Catalog } from "../catalog.ts";
import type { Json } from "../json.ts";
import type { Partition } from "../partition.ts";
import type { Pipeline, Schedule } from "../pipeline.ts";
import type { Rule } from "../slot.ts";
import type { OpenDays } from "../calendar/open-days.ts";
import { DAY, later } from "../clock.ts";

type Definitions = Pick<World, "pipelines"> & Partial<Catalog>;

export type Timing = Pick<Pipeline, "schedule" | "period" | "start" | "openDays">;

/** A rule, null for an ad hoc pipeline, or the reason why a slotted one has no rule. */
type Derived = Rule | null | string;

/** When the pipeline's slots fall for that partition. Null if it is ad hoc, or has a `ruleProblem`. */
export function ruleOf(
  pipeline: Pipeline,
  partition: Partition | undefined,
  world: Definitions,
): Rule | null {
  const derived = derive(pipeline, partition, world, new Map());
  return typeof derived === "string" ? null : derived;
}

/** Why a slotted pipeline has no slots for that partition. */
export function ruleProblem(
  pipeline: Pipeline,
  partition: Partition | undefined,
  world: Definitions,
): string | undefined {
  const derived = derive(pipeline, partition, world, new Map());
  return typeof derived === "string" ? derived : undefined;
}

export function isSlotted(pipeline: Pipeline, pipelines: World["pipelines"]): boolean {
  const lineage = new Set([pipeline]);
  for (const each of lineage) {
    if (each.schedule || each.period) return true;
    for (const parent of parentsOf(each, pipelines)) lineage.add(parent);
  }
  return false;
}

/** The pipelines that get one run for each ad hoc run of this one that succeeds. */
export function followersOf(catalog: Catalog, name: string): Pipeline[] {
  return catalog.dependantsOf(name).filter((pipeline) => !isSlotted(pipeline, catalog.pipelines));
}

/** The pipeline's own `start`, if it names one. */
export function startOf(pipeline: Pipeline, zone: string): Date | undefined {
  return pipeline.start === undefined ? undefined : parseInstant(pipeline.start, zone);
}

/** The first instant that lies past the pipeline's `end`. A date alone takes in that whole day. */
export function endOf({ end }: Pick<Pipeline, "end">, zone: string): Date | undefined {
  if (end === undefined) return undefined;
  const last = parseInstant(end, zone)!;
  return /^[\d-]+$/.test(end) ? startOfDate(addDays(dateIn(last, zone), 1), zone) : later(last, 1);
}

/** Without the pipeline itself, when it depends on its own past. */
export function parentsOf(pipeline: Pipeline, pipelines: World["pipelines"]): Pipeline[] {
  return pipeline.after.flatMap(({ pipeline: name }) =>
    name === pipeline.name ? [] : (pipelines.get(name) ?? []),
  );
}

/** The rule of a schedule that needs no partition's values. */
export function scheduleRule(
  { period, start, openDays }: Timing,
  schedule: Exclude<Schedule, { value: string }>,
  zone: string,
): Rule {
  const cadence = period === "hour" ? undefined : period;
  if ("cron" in schedule) return onlyOn(openDays, cronRule(schedule.cron, zone, cadence));
  if ("businessDay" in schedule)
    return onlyOn(
      openDays,
      businessDayRule(schedule.businessDay, schedule.at ?? "00:00", cadence ?? "month", zone),
    );
  const begins = wallOf(start!, zone);
  const first = schedule.at ? Math.floor(begins / DAY) * DAY + sinceMidnight(schedule.at) : begins;
  return onlyOn(openDays, { ...everyRule(schedule.every, first, zone), ...(cadence && { cadence }) });
}

/** With no offset it is taken as written, even if the clocks skipped that time on that day. */
function wallOf(start: string, zone: string): number {
  const instant = parseInstant(start, "UTC")!.getTime();
  return /[T ].*[Z+-]/i.test(start) ? toWall(instant, zone) : instant;
}

function onlyOn(calendar: OpenDays | undefined, rule: Rule): Rule {
  return calendar ? { ...rule, calendar } : rule;
}

function derive(
  pipeline: Pipeline,
  given: Partition | undefined,
  world: Definitions,
  known: Map<string, Derived>,
): Derived {
  const partition = pipeline.partitions === undefined ? undefined : given;
  const zone = partition?.timezone ?? pipeline.timezone;
  if (zone !== undefined && !isZone(zone)) return zoneProblem(zone);
  const { schedule, period } = pipeline;
  if (schedule && "value" in schedule) {
    const rule = ruleFromValue(pipeline.name, schedule, partition, zone ?? "UTC");
    return typeof rule === "string" ? rule : onlyOn(pipeline.openDays, rule);
  }
  if (schedule) return scheduleRule(pipeline, schedule, zone ?? "UTC");
  if (period) return periodRule(period, zone ?? "UTC");

  const parents: { rule: Rule; offset: number }[] = [];
  for (const { pipeline: name, offset, partition: only } of pipeline.after) {
    const parent = world.pipelines.get(name);
    if (!parent || name === pipeline.name) continue;
    const read = only === undefined ? partition : world.partition?.(parent.partitions ?? "", only);
    const key = `${parent.name}/${read?.set}/${read?.key}`;
    if (!known.has(key)) {
      // Marked first, so that a cycle left by a half-applied edit ends.
      known.set(key, null);
      known.set(key, derive(parent, read, world, known));
    }
    const rule = known.get(key);
    if (typeof rule === "string") return rule;
    if (rule) parents.push({ rule, offset });
  }
  return ruleFromParents(parents, zone);
}

function ruleFromParents(parents: { rule: Rule; offset: number }[], ownZone: string | undefined): Derived {
  const rules = parents.map(({ rule }) => rule);
  const zones = [...new Set(rules.map((rule) => rule.zone))];
  if (zones[0] === undefined) return null;
  if (ownZone === undefined && zones.length > 1) {
    return `Its parents are in different time zones (${zones.join(", ")}), so it must name its own "timezone".`;
  }
  const zone = ownZone ?? zones[0];
  const cadence = rules.map((rule) => rule.cadence).reduce(coarser);
  if (cadence !== "intraday") return followingRule(cadence, zone, parents);
  const sparsest = rules.reduce((best, rule) =>
    firingsOf(rule).perYear < firingsOf(best).perYear ? rule : best,
  );
  return datedIn(sparsest, zone);
}

function ruleFromValue(
  name: string,
  { value, before }: { value: string; before: number },
  partition: Partition | undefined,
  zone: string,
): Rule | string {
  if (!partition) {
    return `${name} takes its times from each partition, so a pipeline that is not partitioned needs its own "schedule" or "period" to follow it.`;
  }
  const written = partition.values[value] ?? [];
  const entries = typeof written === "string" ? written.split(/[,;]/) : [written].flat();
  if (entries.length === 0) return `${partition.key} has no "${value}", which ${name} takes its times from.`;
  const times = entries.flatMap((entry) => timeOf(entry) ?? []);
  if (times.length === entries.length) return timesRule(times, before, zone);
  return `"${value}" of ${partition.key} must be times of day, such as ["06:00", "14:00"].`;
}

/** An entry is a time, or an object with a `start`. */
function timeOf(entry: Json): string | undefined {
  const time = entry && typeof entry === "object" && "start" in entry ? entry.start : entry;
  return typeof time === "string" ? parseTime(time) : undefined;
}
