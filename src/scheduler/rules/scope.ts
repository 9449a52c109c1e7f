import { currentSlotOf, previousPeriod } from "../../model/calendar/timetable.ts";
import type { TaskContext } from "../../definitions/task-context.ts";
import type { Catalog } from "../../model/catalog.ts";
import type { Pipeline } from "../../model/pipeline.ts";
import { type Run, slotOf } from "../../model/run.ts";
import type { Slot } from "../../model/slot.ts";

export type RunScope = Pick<TaskContext, "date" | "slot" | "period" | "previous" | "partition" | "params">;

/** The slot whose dates a run works on: its own or, if it was started by hand, the one that was current then. */
export function datedSlotOf(catalog: Catalog, run: Run): Slot | undefined {
  return slotOf(run) ?? currentSlotOf(catalog.timetableOf(run.pipeline, run.partition), run.createdAt);
}

/** What templates and tasks know of their run. */
export function scopeOf(catalog: Catalog, pipeline: Pipeline, run: Run): RunScope {
  const slot = datedSlotOf(catalog, run);
  const timetable = slot && catalog.timetableOf(run.pipeline, run.partition);
  const partition = pipeline.partitions ? catalog.partition(pipeline.partitions, run.partition) : undefined;
  return {
    date: run.date,
    slot: run.slot,
    period: slot?.period ?? null,
    previous: slot && timetable ? previousPeriod(timetable, slot) : null,
    partition: partition
      ? { set: partition.set, key: partition.key, timezone: partition.timezone, values: partition.values }
      : null,
    params: run.params,
  };
}
