import type { Pipeline, Sla } from "../pipeline.ts";
import { FRESH, type PlannedEdge, type Slot } from "../slot.ts";
import { later } from "../clock.ts";
import { dateIn, instantAt } from "./zones.ts";
import { addDays } from "./dates.ts";

/** The first such local time after `from`, or that long after it. */
export function deadlineAfter(sla: Sla, from: Date, zone: string): Date {
  if ("within" in sla) return later(from, sla.within);
  const date = dateIn(from, zone);
  const sameDay = instantAt(date, sla.at, zone);
  return sameDay > from ? sameDay : instantAt(addDays(date, 1), sla.at, zone);
}

/**
 * An SLA counts from the run's slot or, with no `schedule`, from the last slot that it needs of another pipeline.
 * Where that would end before the run can even start, as with yesterday's daily parent, it counts from the slot.
 */
export function slotDeadline(
  { name, schedule }: Pick<Pipeline, "name" | "schedule">,
  sla: Sla,
  { at, zone }: Pick<Slot, "at" | "zone">,
  edges: Pick<PlannedEdge, "pipeline" | "key" | "slot">[],
): Date {
  let last: Date | undefined;
  for (const { pipeline, key, slot } of schedule ? [] : edges) {
    if (key !== FRESH && pipeline !== name && (!last || slot > last)) last = slot;
  }
  const deadline = deadlineAfter(sla, last ?? at, zone);
  return deadline > at ? deadline : deadlineAfter(sla, at, zone);
}
