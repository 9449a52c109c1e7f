import type { Catalog } from "../../model/catalog.ts";
import type { Pipeline, TaskDefinition } from "../../model/pipeline.ts";
import type { Run } from "../../model/run.ts";
import type { Task } from "../../model/task.ts";
import type { Delivery } from "../../platform/queue/queue.ts";
import { claimTask } from "../rules/attempts.ts";
import type { Snapshot } from "../rules/snapshot.ts";

/** A task that a worker holds the lease of, or is about to, as it was when claimed. */
export interface Claim {
  run: Run;
  task: Task;
  pipeline: Pipeline;
  definition: TaskDefinition;
  catalog: Catalog;
  /** The attempt had begun before this turn. */
  resumed: boolean;
}

/** What became of a commit that claimed tasks. If it failed, `claimed` is empty, although it may have been stored. */
export interface ClaimOutcome {
  claimed: ReadonlySet<Claim>;
  /** By `performance.now()`, before the leases began. */
  askedAt: number;
}

/** This process's worker. It may claim tasks in the commit that offers them, which saves the queue and a commit. */
export interface LocalWorker {
  readonly id: string;
  /** The kept offers that it now has places for. */
  wanted(): Delivery[];
  /** The offers to claim for it. It starts them once it has the `outcome`. */
  choose(offers: Claim[], outcome: Promise<ClaimOutcome>): Claim[];
  /** After the commit, it may keep offers for places that are about to come free. Gives the others. */
  keep(offers: Claim[]): Claim[];
}

export function claimOf(snapshot: Snapshot, task: Task): Claim {
  const run = snapshot.runOf(task);
  return {
    run,
    task,
    pipeline: snapshot.graph(run).pipeline,
    definition: snapshot.definitionOf(task),
    catalog: snapshot.catalog,
    resumed: task.state === "running",
  };
}

export function offersIn(snapshot: Snapshot, tasks: Iterable<Task>): Claim[] {
  return [...tasks].filter((task) => task.offeredAt !== null).map((task) => claimOf(snapshot, task));
}

/** Claims what the worker chooses from the offers that it `wanted` and those that this transaction has made. */
export function claimLocally(
  snapshot: Snapshot,
  worker: LocalWorker,
  wanted: Delivery[],
  outcome: Promise<ClaimOutcome>,
): Claim[] {
  const kept = wanted.flatMap((delivery) => {
    const task = snapshot.task(delivery);
    return task?.turn === delivery.turn ? task : [];
  });
  const chosen = worker.choose(offersIn(snapshot, [...kept, ...snapshot.offered]), outcome);
  return chosen.filter(({ task }) => claimTask(snapshot, task, worker.id));
}
