import { deadlineAfter, slotDeadline } from "../../model/calendar/deadlines.ts";
import type { Catalog } from "../../model/catalog.ts";
import type { Sla } from "../../model/pipeline.ts";
import { idsOf } from "../../model/run.ts";
import { allUnstartedRuns, runsWithLastParent } from "../../scheduler/tables/runs/alerting.ts";
import {
  deleteOrphanedDeadlines,
  recheckAllDeadlines,
  syncDeadlines,
  type TaskDeadline,
} from "../tables/deadlines/tracked.ts";
import type { AlertWork } from "../work.ts";

async function taskDeadlines({ tx, catalog }: AlertWork, runIds: number[]): Promise<TaskDeadline[]> {
  const timed = [...catalog.pipelines].flatMap(([name, { tasks }]) =>
    tasks.some(({ sla }) => sla) ? name : [],
  );
  const runs = timed.length > 0 ? await runsWithLastParent(tx, runIds, timed) : [];
  return runs.flatMap(({ id, pipeline, slot, zone, createdAt, lastParent }) => {
    const definition = catalog.pipelines.get(pipeline)!;
    const needs = lastParent ? [{ pipeline: "", key: "", slot: lastParent }] : [];
    const dueOf = (sla: Sla): Date =>
      slot ? slotDeadline(definition, sla, { at: slot, zone }, needs) : deadlineAfter(sla, createdAt, zone);
    return definition.tasks.flatMap(({ name, sla }) => (sla ? [{ id, task: name, due: dueOf(sla) }] : []));
  });
}

export async function trackDeadlines(work: AlertWork, runIds: number[]): Promise<void> {
  if (runIds.length > 0) await syncDeadlines(work.tx, runIds, await taskDeadlines(work, runIds), work.now);
}

/** A new definition can move or remove runs that have not started, and a pause changes every forecast. */
export async function retrackDeadlines(work: AlertWork, before: Catalog | undefined): Promise<void> {
  const { tx, catalog, now } = work;
  await trackDeadlines(work, idsOf(await allUnstartedRuns(tx)));
  await deleteOrphanedDeadlines(tx);
  if (JSON.stringify(catalog.pauses) !== JSON.stringify(before?.pauses)) await recheckAllDeadlines(tx, now);
}
