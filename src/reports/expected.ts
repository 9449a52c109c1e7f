import { slotsBetween, slotsOnDates } from "../calendar/timetable.ts";
import type { World } from "../model/catalog.ts";
import { MINUTE } from "../model/clock.ts";
import type { Timetable } from "../model/slot.ts";
import { type Scope, subjectsIn } from "./scope.ts";

/** The runs dated one day, or those whose slot or trigger lies in `[from, until)`. Runs are counted by the half hour. */
export type Span = { date: string } | { from: Date; until: Date };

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
const MOST_REMEMBERED = 20_000;

const remembered = new Map<string, number[]>();
const keys = new WeakMap<Timetable, string>();

/** A thousand markets have only a few schedules between them, so each is worked out once. */
function instantsOf(timetable: Timetable, span: Span, spanKey: string): number[] {
  let key = keys.get(timetable);
  // When the first era began makes no difference to its slots.
  key ??= JSON.stringify(timetable.eras.map((era, index) => (index === 0 ? era.rule : era)));
  keys.set(timetable, key);
  let instants = remembered.get(key + spanKey);
  if (!instants) {
    const slots =
      "date" in span
        ? slotsOnDates(timetable, span.date, span.date)
        : slotsBetween(timetable, span.from, span.until);
    instants = Array.from(slots, ({ at }) => at.getTime());
    if (remembered.size >= MOST_REMEMBERED) remembered.clear();
    remembered.set(key + spanKey, instants);
  }
  return instants;
}

export function* expectationsIn(world: World, scope: Scope, span: Span, now: Date): Iterable<Expectation> {
  const spanKey = JSON.stringify(span);
  const nowTime = now.getTime();
  for (const { pipeline, partition, retiredAt } of subjectsIn(world, scope)) {
    const timetable = world.timetableOf(pipeline, partition);
    if (!timetable) continue;
    const [start, end] = [timetable.start.getTime(), retiredAt?.getTime() ?? Infinity];
    const expectation: Expectation = { pipeline, partition, slots: 0, due: 0, ahead: 0, nextAt: null };
    for (const instant of instantsOf(timetable, span, spanKey)) {
      if (instant < start || instant >= end) continue;
      expectation.slots++;
      if (instant <= nowTime - GRACE) expectation.due++;
      else if (instant > nowTime && expectation.ahead++ === 0) expectation.nextAt = new Date(instant);
    }
    if (expectation.slots > 0) yield expectation;
  }
}
