import { nextSlot, previousSlot, slotsBetween } from "../../model/calendar/timetable.ts";
import type { Catalog } from "../../model/catalog.ts";
import { later, MINUTE } from "../../model/clock.ts";
import { pauseAt } from "../../model/pause.ts";
import type { Pipeline } from "../../model/pipeline.ts";
import type { Slot, Timetable } from "../../model/slot.ts";

export const MISSED_AFTER = 5 * MINUTE;

export interface DueSlots {
  /** Oldest first, each with what `catchup` makes of it. */
  slots: { slot: Slot; fate: "run" | "missed" | "paused" | "replaced" }[];
  /** Under `catchup: latest`: the slot that stands in for the missed ones. */
  latest?: Slot;
  /** The first slot left for another pass. */
  next: Slot | undefined;
}

export function wasPaused(catalog: Catalog, pipeline: Pipeline, partition: string, time: Date): boolean {
  return pauseAt(catalog, { pipeline: pipeline.name, partition }, time) !== undefined;
}

/** Up to `most` of the slots from the cursor to now. */
export function dueSlots(
  catalog: Catalog,
  { pipeline, partition, timetable }: { pipeline: Pipeline; partition: string; timetable: Timetable },
  { cursor, now, most }: { cursor: Date; now: Date; most: number },
): DueSlots {
  const from = cursor > timetable.start ? cursor : timetable.start;
  const lateBefore = later(now, 1 - MISSED_AFTER);
  const slots: DueSlots["slots"] = [];
  for (const slot of slotsBetween(timetable, from, later(now, 1))) {
    const missed = wasPaused(catalog, pipeline, partition, slot.at)
      ? "paused"
      : slot.at < lateBefore && "missed";
    slots.push({ slot, fate: missed && pipeline.catchup !== "all" ? missed : "run" });
    if (slots.length === most) break;
  }
  const next = nextSlot(timetable, slots.at(-1)?.slot.at ?? later(from, -1));
  if (pipeline.catchup !== "latest") return { slots, next };

  const beyondPage = next && next.at < lateBefore ? previousSlot(timetable, lateBefore) : undefined;
  if (beyondPage) slots.push({ slot: beyondPage, fate: "missed" });
  const latest = slots.findLast(({ fate }) => fate !== "run")?.slot;
  for (const due of slots) if (due.fate !== "run") due.fate = due.slot === latest ? "run" : "replaced";
  return { slots, latest, next };
}
