import type { Slot, Timetable } from "../slot.ts";
import { slotHolding } from "./timetable.ts";

// A timetable has a gap for each time that its pipeline was removed or ad hoc, or its partition retired.

const filled = new WeakMap<Timetable, Timetable>();

/** The timetable as it would be had each rule stayed in force until the next. The same object if it has no gap. */
export function withoutGaps(timetable: Timetable): Timetable {
  if (timetable.eras.every(({ rule }) => rule)) return timetable;
  if (!filled.has(timetable)) {
    // Copies, because how an era opens is remembered by its identity, and depends on those before it.
    const eras = timetable.eras.filter(({ rule }) => rule).map((era) => ({ ...era }));
    filled.set(timetable, { ...timetable, eras });
  }
  return filled.get(timetable)!;
}

/** The slot that the schedule runs by itself for the same period. None before the start, or in a gap. */
export function plannedSlot(timetable: Timetable, { key, cadence, period }: Slot): Slot | undefined {
  // A period's middle stays inside it when the zone changes.
  const inside = cadence === "intraday" ? period.start : new Date((+period.start + +period.end) / 2);
  const slot = slotHolding(timetable, inside);
  return slot?.key === key && slot.at >= timetable.start ? slot : undefined;
}
