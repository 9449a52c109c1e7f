import { addDays, coarser, firstDateOf, type LongCadence } from "../calendar/dates.ts";
import {
  currentSlotOf,
  periodOf,
  plannedSlot,
  previousSlot,
  ruleAt,
  slotsBetween,
  slotsOnDates,
  steadyTimetable,
  withoutGaps,
} from "../calendar/timetable.ts";
import { dateIn, startOfDate, toWall } from "../calendar/zones.ts";
import type { World } from "../catalog.ts";
import { HOUR, later } from "../clock.ts";
import { LIMITS } from "../limits.ts";
import { isClosedTo, type Partition, runsFor } from "../partition.ts";
import type { Dependency, Pipeline } from "../pipeline.ts";
import { FRESH, type PlannedEdge, type Slot, type Timetable } from "../slot.ts";

interface Child {
  slot: Slot;
  timetable: Timetable | undefined;
  /** An empty window falls back on the parent's latest earlier run. */
  fallsBack: boolean;
}

/** The parent runs that one run needs. It stops at one more than `LIMITS.parentsOfRun`. */
export function edgesOf(pipeline: Pipeline, partition: string, slot: Slot, world: World): PlannedEdge[] {
  const own = world.timetableOf(pipeline.name, partition);
  const timetable = own && withoutGaps(own);
  const child = { slot, timetable, fallsBack: !timetable || !isCalledOff(timetable, slot) };
  const edges = new Map<string, PlannedEdge>();
  const keysOf = (set: string): Partition[] =>
    world.partitionsOf(set).filter((key) => !isClosedTo(key, pipeline.name));
  for (const dependency of pipeline.after) {
    const set = world.pipelines.get(dependency.pipeline)?.partitions;
    const found =
      set !== undefined && pipeline.partitions === undefined && dependency.partition === undefined
        ? edgesOfEveryKey(dependency, keysOf(set), child, world)
        : edgesOfKey(dependency, set === undefined ? "" : (dependency.partition ?? partition), child, world);
    for (const edge of found) {
      const id = `${edge.pipeline}\n${edge.partition}\n${edge.key}`;
      // One edge holds all that is needed of a run, and the whole run takes in any of its tasks.
      const tasks = edges.has(id) ? edges.get(id)!.tasks : [];
      const { task } = dependency;
      edges.set(id, task && tasks ? { ...edge, tasks: [...new Set([...tasks, task])] } : edge);
      if (edges.size > LIMITS.parentsOfRun) return [...edges.values()];
    }
  }
  return [...edges.values()];
}

/** For each key of each parent: the run whose period holds the instant or, if none does, the one before. */
export function edgesAt(pipeline: Pipeline, partition: string, at: Date, world: World): PlannedEdge[] {
  return pipeline.after.flatMap(({ pipeline: name, partition: only }) => {
    const set = world.pipelines.get(name)?.partitions;
    const keys =
      set === undefined
        ? [""]
        : only !== undefined || partition !== ""
          ? [only ?? partition]
          : world.partitionsOf(set).flatMap((key) => (runsFor(key, pipeline.name) ? [key.key] : []));
    return keys.flatMap((key) => {
      const timetable = world.timetableOf(name, key);
      const slot = timetable && currentSlotOf(withoutGaps(timetable), at);
      if (!slot) return [];
      const optional = !plannedSlot(timetable, slot);
      return [{ pipeline: name, partition: key, key: slot.key, slot: slot.at, optional }];
    });
  });
}

/**
 * A follower's slot is at the start of its period, before its parents'. If an edit in between, such as closing that
 * day, has taken their slots away, it has nothing new to read.
 */
function isCalledOff(timetable: Timetable, slot: Slot): boolean {
  const rule = ruleAt(timetable, later(slot.period.end, -1));
  if (!rule?.parents || rule === ruleAt(timetable, later(slot.at, -1)) || rule.cadence !== slot.cadence)
    return false;
  return plannedSlot(steadyTimetable(rule), slot) === undefined;
}

function* edgesOfEveryKey(
  dependency: Dependency,
  partitions: readonly Partition[],
  child: Child,
  world: World,
): Iterable<PlannedEdge> {
  const tooEarly: PlannedEdge[] = [];
  let anyActive = false;
  for (const { key, createdAt, retiredAt } of partitions) {
    for (const edge of edgesOfKey(dependency, key, child, world)) {
      const time = edge.key === FRESH ? child.slot.at : edge.slot;
      if (retiredAt && retiredAt <= time) continue;
      // A `start` earlier than the key itself gives it runs from then on, and those count.
      if (time < createdAt && (edge.optional || edge.key === FRESH)) {
        if (!anyActive && tooEarly.length <= LIMITS.parentsOfRun) tooEarly.push({ ...edge, optional: true });
        continue;
      }
      anyActive = true;
      yield edge;
    }
  }
  // With nothing to read, the child must be skipped rather than succeed.
  if (!anyActive) yield* tooEarly.length > 0 ? tooEarly : [noRunOf(dependency, "", child)];
}

/** Stands for a parent that has no slots or no keys at all, which is like one that has not started. */
function noRunOf({ pipeline }: Dependency, partition: string, { slot }: Child): PlannedEdge {
  return { pipeline, partition, key: slot.key, slot: slot.at, optional: true };
}

function* edgesOfKey(
  dependency: Dependency,
  partition: string,
  child: Child,
  world: World,
): Iterable<PlannedEdge> {
  const { pipeline, fresh } = dependency;
  if (fresh !== undefined) {
    yield { pipeline, partition, key: FRESH, slot: later(child.slot.at, -fresh), optional: false };
    return;
  }
  const timetable = world.timetableOf(pipeline, partition);
  let none = true;
  if (timetable) {
    // Slots in a gap count as optional, like those before the start. Left out, an older run would be taken in their place.
    const whole = withoutGaps(timetable);
    for (const slot of parentSlots(dependency, whole, child)) {
      none = false;
      const planned = whole === timetable ? slot : plannedSlot(timetable, slot);
      const { key, at } = planned ?? slot;
      yield { pipeline, partition, key, slot: at, optional: !planned || at < timetable.start };
    }
  }
  if (none) yield noRunOf(dependency, partition, child);
}

function* parentSlots(dependency: Dependency, parent: Timetable, child: Child): Iterable<Slot> {
  const window = windowOf(dependency, parent, child);
  if (!window) return;
  let empty = true;
  let last: Slot | undefined;
  for (const slot of window.slots) {
    empty = false;
    if (dependency.only === "last") last = slot;
    else yield slot;
    if (dependency.only === "first") return;
  }
  if (last) yield last;
  const earlier = empty && child.fallsBack && previousSlot(parent, window.start);
  if (earlier) yield earlier;
}

interface Window {
  start: Date;
  slots: Iterable<Slot>;
}

function windowOf(
  { offset, last, since }: Dependency,
  parent: Timetable,
  { slot, timetable }: Child,
): Window | undefined {
  const rule = ruleAt(parent, slot.at);
  if (!rule) return undefined;
  const firstStep = offset - last + 1;

  if (!since && rule.cadence !== "intraday") {
    const cadence = coarser(rule.cadence, slot.cadence) as LongCadence;
    const date = slot.cadence === "intraday" ? dateIn(slot.at, rule.zone) : slot.date;
    const from = firstDateOf(cadence, date, firstStep);
    const to = addDays(firstDateOf(cadence, date, offset + 1), -1);
    return { start: startOfDate(from, rule.zone), slots: slotsOnDates(parent, from, to) };
  }

  if (!since && slot.cadence !== "intraday") {
    const { start } = periodOf(slot.cadence, slot.period.date, slot.zone, firstStep);
    const { end } = periodOf(slot.cadence, slot.period.date, slot.zone, offset);
    return { start, slots: slotsTouching(parent, start, end) };
  }

  const back = (from: Date, steps: number): Date => {
    let time = from;
    for (let step = 0; step < steps; step++)
      time = (timetable && previousSlot(timetable, time)?.at) ?? later(time, -1);
    return time;
  };
  const end = back(slot.at, -offset);
  const start = later(back(end, last), 1);
  return { start, slots: slotsBetween(parent, start, later(end, 1)) };
}

/** An hourly run stands for its clock hour, which may straddle midnight in a zone that is half an hour off. */
function* slotsTouching(parent: Timetable, start: Date, end: Date): Iterable<Slot> {
  for (const slot of slotsBetween(parent, later(start, -HOUR), later(end, HOUR))) {
    const at = slot.at.getTime();
    const hourly = slot.period.end.getTime() - at === HOUR;
    const from = hourly ? at - (toWall(at, slot.zone) % HOUR) : at;
    if (from < end.getTime() && from + (hourly ? HOUR : 1) > start.getTime()) yield slot;
  }
}
