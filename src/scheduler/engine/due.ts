import type { Batch } from "./batch.ts";
import { handleDueTask } from "../rules/attempts.ts";

const DUE_IN_PASS = 1000;

/** Retries, remote checks and timeouts whose time has come, and rates and pauses that have room again. */
export async function handleDue(batch: Batch): Promise<void> {
  const { snapshot } = batch;
  const tasks = await batch.queryTasks(`tasks where due_at <= $1 order by due_at limit ${DUE_IN_PASS}`, [
    snapshot.now,
  ]);
  for (const task of tasks) handleDueTask(snapshot, task);
  const limits = await batch.tx.query<{ key: string }>(
    `select key from limits where due_at <= $1 limit ${DUE_IN_PASS}`,
    [snapshot.now],
  );
  for (const { key } of limits) snapshot.agenda.openings.set(key, 1);
}

/** Has every waiter looked at again, after capacities or pauses changed. */
export async function reopenLimits(batch: Batch): Promise<void> {
  const limits = await batch.tx.query<{ key: string }>("select key from limits where parked > 0");
  for (const { key } of limits) batch.snapshot.agenda.openings.set(key, 1);
}
