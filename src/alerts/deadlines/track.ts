import { deadlineAfter } from "../../model/calendar/deadline.ts";
import type { Sla } from "../../model/pipeline.ts";
import { slotDeadline } from "../../model/schedules/slot-deadline.ts";
import { allUnstartedRuns, runsWithLastParent } from "../../scheduler/tables/runs/alerting.ts";
import {
  deleteOrphanedDeadlines,
  recheckAllDeadlines,
  syncDeadlines,
  type TaskDeadline,
} from "../tables/deadlines.ts";
import type { AlertWork } from "../work.ts";

async function taskDeadlines({ tx, catalog }: AlertWork, runIds: number[]): Promise<TaskDeadline[]> {
  const timed = [...catalog.pipelines.values()].filter((pipeline) => pipeline.tasks.some((task) => task.sla));
  if (timed.length === 0) return [];
  const runs = await runsWithLastParent(
    tx,
    runIds,
    timed.map(({ name }) => name),
  );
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
export async function retrackDeadlines(work: AlertWork, pausesChanged: boolean): Promise<void> {
  const { tx, now } = work;
  await trackDeadlines(
    work,
    (await allUnstartedRuns(tx)).map(({ id }) => id),
  );
  await deleteOrphanedDeadlines(tx);
  if (pausesChanged) await recheckAllDeadlines(tx, now);
}
