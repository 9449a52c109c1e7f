import { withoutGaps } from "../../model/calendar/gaps.ts";
import { slotHolding } from "../../model/calendar/timetable.ts";
import { keysFor, type Catalog } from "../../model/catalog.ts";
import type { Batch } from "../engine/batch.ts";
import { checkTask } from "../rules/attempts.ts";
import { markDependantsStale, markStale } from "../engine/staleness.ts";
import type { Pipeline } from "../../model/pipeline.ts";
import { type Run, idsOf } from "../../model/run.ts";
import { findWanted, runsThatUsedEvent } from "../tables/runs/load.ts";
import { tasksAwaitingEvent } from "../tables/tasks/load.ts";

export interface Arrival {
  name: string;
  /** Empty for all of them. */
  partition: string;
  at: Date;
}

const readers = new WeakMap<Catalog, Map<string, Set<Pipeline>>>();

/** The pipelines that have a task which waits for this event. */
function readersOf(catalog: Catalog, event: string): Pipeline[] {
  if (!readers.has(catalog)) {
    const byName = new Map<string, Set<Pipeline>>();
    for (const pipeline of catalog.pipelines.values()) {
      for (const { job } of pipeline.tasks) {
        if (job.type !== "event") continue;
        const name =
          typeof job.settings === "string" ? job.settings : (job.settings as { name: string }).name;
        byName.set(name, (byName.get(name) ?? new Set<Pipeline>()).add(pipeline));
      }
    }
    readers.set(catalog, byName);
  }
  return [...(readers.get(catalog)!.get(event) ?? [])];
}

/** Runs that used an earlier event for this period become stale. If one only waits for events, just its children do. */
export async function outdateReaders(batch: Batch, { name, partition, at }: Arrival): Promise<void> {
  const { catalog } = batch.snapshot;
  const periods = readersOf(catalog, name).flatMap((pipeline) =>
    keysFor(catalog, pipeline, partition).flatMap((key) => {
      const timetable = catalog.timetableOf(pipeline.name, key);
      const slot = timetable && slotHolding(withoutGaps(timetable), at);
      return slot && (partition === "" || key === partition) ? [{ pipeline, partition: key, slot }] : [];
    }),
  );
  if (periods.length === 0) return;
  const ids = idsOf(await findWanted(batch.tx, periods));
  const runs = await batch.adoptRuns(await runsThatUsedEvent(batch.tx, ids, name));
  if (runs.length === 0) return;
  const doesWork = (run: Run): boolean =>
    batch.snapshot.graph(run).pipeline.tasks.some((task) => task.job.type !== "event");
  await markDependantsStale(batch, idsOf(runs));
  await markStale(
    batch,
    runs.filter(doesWork).map((run) => run.id),
  );
}

/** Has the tasks that this event could be for checked. Those of other keys and periods would only find nothing. */
export async function wakeReaders(batch: Batch, wakeKey: string, { partition, at }: Arrival): Promise<void> {
  const tasks = await batch.adoptTasks(await tasksAwaitingEvent(batch.tx, wakeKey, partition, at));
  for (const task of tasks) checkTask(batch.snapshot, task);
}
