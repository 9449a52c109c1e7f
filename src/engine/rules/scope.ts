import { previousPeriod } from "../../calendar/timetable.ts";
import type { TaskContext } from "../../jobs/context.ts";
import type { Catalog } from "../../model/catalog.ts";
import type { Pipeline } from "../../model/pipeline.ts";
import { type Run, slotOf } from "../../model/run.ts";

export type RunScope = Pick<TaskContext, "date" | "slot" | "period" | "previous" | "partition" | "params">;

/** What templates and tasks know of their run. */
export function scopeOf(catalog: Catalog, pipeline: Pipeline, run: Run): RunScope {
  const slot = slotOf(run);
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
