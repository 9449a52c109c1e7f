import type { Batch } from "../../scheduler/engine/batch.ts";
import { claimTask } from "../../scheduler/rules/attempts.ts";
import type { Catalog } from "../../model/catalog.ts";
import type { Pipeline, TaskDefinition } from "../../model/pipeline.ts";
import type { Run } from "../../model/run.ts";
import type { Task } from "../../model/task.ts";
import type { Delivery } from "../../platform/queue/queue.ts";

/** A task that this worker now holds the lease of, as it was when claimed. */
export interface Claim {
  run: Run;
  task: Task;
  pipeline: Pipeline;
  definition: TaskDefinition;
  catalog: Catalog;
  /** The attempt had begun before this turn. */
  resumed: boolean;
}

export type ClaimResult = { kind: "claimed" | "declined"; claim: Claim } | { kind: "gone" };

/** The task, while this worker's turn at it lasts. Every write of a worker goes through here. */
export function leasedTask(batch: Batch, delivery: Delivery, worker: string): Task | undefined {
  const task = batch.snapshot.task(delivery);
  return task?.turn === delivery.turn && task.worker === worker ? task : undefined;
}

export function claim(
  batch: Batch,
  delivery: Delivery,
  worker: string,
  accepts: (claim: Claim) => boolean,
): ClaimResult {
  const { snapshot } = batch;
  const task = snapshot.task(delivery);
  // Ours already if an earlier try was committed and only its reply was lost.
  const ours = leasedTask(batch, delivery, worker) !== undefined;
  if (task?.turn !== delivery.turn || (task.offeredAt === null && !ours)) return { kind: "gone" };
  const run = snapshot.runOf(task);
  const found: Claim = {
    run,
    task,
    pipeline: snapshot.graph(run).pipeline,
    definition: snapshot.definitionOf(task),
    catalog: snapshot.catalog,
    resumed: task.state === "running",
  };
  if (!ours && !accepts(found)) return { kind: "declined", claim: found };
  return ours || claimTask(snapshot, task, worker) ? { kind: "claimed", claim: found } : { kind: "gone" };
}
