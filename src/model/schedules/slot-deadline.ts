import { deadlineAfter } from "../calendar/deadline.ts";
import type { Pipeline, Sla } from "../pipeline.ts";
import { FRESH, type PlannedEdge, type Slot } from "../slot.ts";

/**
 * An SLA counts from the run's slot or, with no `schedule`, from the last slot that it needs of another pipeline.
 * Where that would end before the run can even start, as with yesterday's daily parent, it counts from the slot.
 */
export function slotDeadline(
  { name, schedule }: Pick<Pipeline, "name" | "schedule">,
  sla: Sla,
  { at, zone }: Pick<Slot, "at" | "zone">,
  needs: Pick<PlannedEdge, "pipeline" | "key" | "slot">[],
): Date {
  let last: Date | undefined;
  for (const { pipeline, key, slot } of schedule ? [] : needs) {
    if (key !== FRESH && pipeline !== name && (!last || slot > last)) last = slot;
  }
  const deadline = deadlineAfter(sla, last ?? at, zone);
  return deadline > at ? deadline : deadlineAfter(sla, at, zone);
}
