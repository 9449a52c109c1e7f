import { slotsBetween } from "../model/calendar/timetable.ts";
import { startOfDate } from "../model/calendar/zones.ts";
import type { World } from "../model/catalog.ts";
import { HOUR, MINUTE } from "../model/clock.ts";
import type { Slot, Timetable } from "../model/slot.ts";
import { type ReportScope, partitionsIn, type Span } from "../model/report-scope.ts";

/** What the calendar says one pipeline and partition should run in a span. */
export interface Expectation {
  pipeline: string;
  partition: string;
  slots: number;
  /** Those that should have a run by now. */
  due: number;
  /** Those after now. */
  ahead: number;
  nextAt: Date | null;
}

/** A slot this young is still being planned. */
const GRACE = MINUTE;
const MOST_SPANS_REMEMBERED = 12;

/** By span, then by schedule: a thousand partitions have only a few schedules between them. */
const remembered = new Map<string, Map<string, number[]>>();
const scheduleKeys = new WeakMap<Timetable, string>();

function slotsIn(timetable: Timetable, span: Span): Slot[] {
  if (!("date" in span)) return [...slotsBetween(timetable, span.from, span.until)];
  const zones = timetable.eras.flatMap(({ rule }) => rule?.zone ?? []);
  const midnights = zones.map((zone) => startOfDate(span.date, zone).getTime());
  if (midnights.length === 0) return [];
  // The margin is for a day that the clocks lengthen, and a slot that they push across midnight.
  const [from, to] = [Math.min(...midnights) - 3 * HOUR, Math.max(...midnights) + 27 * HOUR];
  return [...slotsBetween(timetable, new Date(from), new Date(to))].filter(({ date }) => date === span.date);
}

function instantsIn(span: Span): (timetable: Timetable) => number[] {
  const spanKey = JSON.stringify(span);
  const known = remembered.get(spanKey) ?? new Map<string, number[]>();
  // The least recently used goes first.
  remembered.delete(spanKey);
  remembered.set(spanKey, known);
  if (remembered.size > MOST_SPANS_REMEMBERED) remembered.delete(remembered.keys().next().value!);
  return (timetable) => {
    // When the first era began makes no difference to its slots.
    const key =
      scheduleKeys.get(timetable) ??
      JSON.stringify(timetable.eras.map((era, index) => (index === 0 ? era.rule : era)));
    scheduleKeys.set(timetable, key);
    const instants = known.get(key) ?? slotsIn(timetable, span).map(({ at }) => at.getTime());
    known.set(key, instants);
    return instants;
  };
}

/** How many of the sorted instants come before the time. */
function countBefore(instants: number[], time: number): number {
  let [low, high] = [0, instants.length];
  while (low < high) {
    const middle = (low + high) >> 1;
    if (instants[middle]! < time) low = middle + 1;
    else high = middle;
  }
  return low;
}

export function* expectationsIn(
  world: World,
  scope: ReportScope,
  span: Span,
  now: Date,
): Iterable<Expectation> {
  const instantsOf = instantsIn(span);
  for (const { pipeline, partition, retiredAt } of partitionsIn(world, scope)) {
    const timetable = world.timetableOf(pipeline, partition);
    if (!timetable) continue;
    const instants = instantsOf(timetable);
    const first = countBefore(instants, timetable.start.getTime());
    const end = countBefore(instants, retiredAt?.getTime() ?? Infinity);
    if (end <= first) continue;
    const firstAfter = (time: number): number =>
      Math.min(end, Math.max(first, countBefore(instants, time + 1)));
    const next = firstAfter(now.getTime());
    yield {
      pipeline,
      partition,
      slots: end - first,
      due: firstAfter(now.getTime() - GRACE) - first,
      ahead: end - next,
      nextAt: next < end ? new Date(instants[next]!) : null,
    };
  }
}
