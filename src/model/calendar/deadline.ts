import { later } from "../clock.ts";
import type { Sla } from "../pipeline.ts";
import { addDays } from "./dates.ts";
import { dateIn, instantAt } from "./zones.ts";

/** The first such local time after `from`, or that long after it. */
export function deadlineAfter(sla: Sla, from: Date, zone: string): Date {
  if ("within" in sla) return later(from, sla.within);
  const date = dateIn(from, zone);
  const sameDay = instantAt(date, sla.at, zone);
  return sameDay > from ? sameDay : instantAt(addDays(date, 1), sla.at, zone);
}
