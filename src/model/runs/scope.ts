import { currentSlotOf, nextSlot, previousPeriod, slotBefore } from "../calendar/timetable.ts";
import type { Catalog } from "../catalog.ts";
import type { Pipeline } from "../pipeline.ts";
import { type Run, slotOf } from "../run.ts";
import type { Slot, Period, Timetable } from "../slot.ts";
import type { JsonObject } from "../json.ts";

/** What templates and tasks know of their run. */
export interface RunScope {
  date: string;
  zone: string;
  /** Null for an ad hoc run. */
  slot: Date | null;
  /** An ad hoc run has those of the slot that was current when it was triggered. Null if the pipeline has no slots. */
  period: Period | null;
  previous: Period | null;
  /** The slot before its own, with that slot's period: Friday's, on a weekday schedule's Monday. */
  previousRun: (Period & { slot: Date }) | null;
  partition: { set: string; key: string; timezone: string | null; values: JsonObject } | null;
  params: JsonObject;
  /** From `signalbox.yml`. Only a task has those that come from an environment variable. */
  vars: JsonObject;
}

/** The slot whose dates a run works on: its own or, if it was started by hand, the one that was current then. */
export function datedSlotOf(catalog: Catalog, run: Run): Slot | undefined {
  return slotOf(run) ?? currentSlotOf(catalog.timetableOf(run.pipeline, run.partition), run.createdAt);
}

export function periodsOf(
  timetable: Timetable | undefined,
  slot: Slot | undefined,
): Pick<RunScope, "period" | "previous" | "previousRun"> {
  if (!timetable || !slot) return { period: slot?.period ?? null, previous: null, previousRun: null };
  const before = slotBefore(timetable, slot);
  return {
    period: slot.period,
    previous: previousPeriod(timetable, slot),
    previousRun: before ? { ...before.period, date: before.date, slot: before.at } : null,
  };
}

/** Whether no later slot has come. An ad hoc run was asked for as things are now, so it always counts. */
export function isLatestAt(now: Date, timetable: Timetable | undefined, slot: Date | null): boolean {
  const next = slot && timetable && nextSlot(timetable, slot);
  return !next || now < next.at;
}

export function scopeOf(catalog: Catalog, pipeline: Pipeline, run: Run): RunScope {
  const slot = datedSlotOf(catalog, run);
  const timetable = slot && catalog.timetableOf(run.pipeline, run.partition);
  const partition = pipeline.partitions ? catalog.partition(pipeline.partitions, run.partition) : undefined;
  return {
    date: run.date,
    slot: run.slot,
    zone: run.zone,
    ...periodsOf(timetable, slot),
    partition: partition
      ? { set: partition.set, key: partition.key, timezone: partition.timezone, values: partition.values }
      : null,
    params: run.params,
    vars: pipeline.vars ?? {},
  };
}
