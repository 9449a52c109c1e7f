import type { Batch } from "./engine/batch.ts";
import { applyResult, claimTask, stopTask, type TurnResult } from "./rules/attempts.ts";
import { keyBelow } from "../model/catalog.ts";
import { followersOf } from "../model/schedules/schedule-of.ts";
import { graphOf } from "../model/pipeline.ts";
import type { Progress, Task, TaskRef } from "../model/task.ts";
import type { Delivery } from "../platform/queue/queue.ts";
import type { Partition } from "../model/partition.ts";
import type { Redactor } from "../platform/secrets/redactor.ts";
import type { Stored } from "../platform/secrets/vault.ts";
import type { Sql } from "../platform/storage/database.ts";
import { Engine } from "./engine/engine.ts";
import { type Claim, claimOf } from "./engine/claims.ts";
import type { Command } from "./engine/transitions.ts";
import { activeRunsKey, poolKey } from "./rules/limit-keys.ts";
import { markWindowStale } from "./engine/staleness.ts";
import { savePartition } from "./planner/partitions.ts";
import {
  renewLease,
  writeCheckpoint,
  writeProgress,
  writeSealedHandle,
  writeSealedOutput,
} from "./tables/tasks/leased.ts";
import { itemName } from "../model/runs/items.ts";
import { dependantsOf } from "./rules/task-state.ts";
import { writeItemValues } from "./tables/tasks/items.ts";
import { deleteTasks } from "./tables/tasks/write.ts";

type ClaimResult = { kind: "claimed" | "declined"; claim: Claim } | { kind: "gone" };

/** `refused` is why the task must stop, or null if the lease is lost. */
type Written<Result> = { result: Result } | { refused: Task["stop"] };

/** What a task's own code may change, in one transaction. */
export interface TaskWrites {
  sql: Sql;
  savePartition(
    set: string,
    key: string,
    edit: Parameters<typeof savePartition>[3],
    redactor: Redactor,
  ): Promise<Partition>;
  markStale(window: Parameters<typeof markWindowStale>[2]): Promise<unknown>;
}

type Foreseen = Pick<Command, "tasks" | "narrow" | "newRuns">;

const MOST_RUNS_FORESEEN = 8;

/** What a task's success is likely to touch. To lock and load it with the task saves round trips. */
function afterSuccess({ run, task, pipeline, catalog }: Claim): Foreseen {
  const graph = graphOf(pipeline);
  const dependants = dependantsOf(graph, task.name);
  const pools = dependants.flatMap((name) => graph.tasks.get(name)?.pool ?? []).map(poolKey);
  const limits = [...task.holds.map(({ key }) => key), ...pools];
  if (dependants.length > 0)
    return { tasks: dependants.map((name) => ({ runId: run.id, name })), narrow: { limits } };

  limits.push(activeRunsKey(run));
  const children = catalog.dependantsOf(run.pipeline);
  const next = run.openTasks === 1 && children.length <= MOST_RUNS_FORESEEN ? children : [];
  for (const child of next)
    limits.push(activeRunsKey({ pipeline: child.name, partition: keyBelow(child, run.partition) }));
  const isFollowed = next.length > 0 && !run.slot && run.generation === 1;
  return {
    narrow: { limits, dependencies: children.length > 0 },
    newRuns: isFollowed ? followersOf(catalog, run.pipeline).length : 0,
  };
}

/**
 * One worker's right to one turn at a task. Each method is one transaction, is safe to repeat, and changes nothing
 * once the task has passed to another worker or turn. Those that give a boolean then give false.
 */
export class Lease {
  readonly delivery: Delivery;
  readonly #engine: Engine;
  readonly #worker: string;

  constructor(engine: Engine, delivery: Delivery, worker: string) {
    this.delivery = delivery;
    this.#engine = engine;
    this.#worker = worker;
  }

  /** Takes the task, if it is still on offer and the worker `accepts` it. */
  claim(accepts: (claim: Claim) => boolean): Promise<ClaimResult> {
    const apply = (batch: Batch): ClaimResult => {
      const { snapshot } = batch;
      const task = snapshot.task(this.delivery);
      // Ours already if an earlier try was committed and only its reply was lost.
      const ours = this.#leasedTask(batch) !== undefined;
      if (task?.turn !== this.delivery.turn || (task.offeredAt === null && !ours)) return { kind: "gone" };
      const claim = claimOf(snapshot, task);
      if (!ours && !accepts(claim)) return { kind: "declined", claim };
      return ours || claimTask(snapshot, task, this.#worker) ? { kind: "claimed", claim } : { kind: "gone" };
    };
    return Engine.submit(this.#engine, { tasks: [this.delivery], narrow: {}, apply });
  }

  renew(): Promise<boolean> {
    return this.#whileLeased((batch, task) => batch.send(renewLease(batch.tx, task, this.#engine.lease)));
  }

  /** Does for this task what a scheduler would, should its time be up. */
  timeOutIfDue(): Promise<boolean> {
    return this.#whileLeased(({ snapshot }, task) => {
      if (task.stop === null && task.timeoutAt && task.timeoutAt <= snapshot.now)
        stopTask(snapshot, task, "timeout");
    });
  }

  saveCheckpoint({ shown, sealed }: Stored): Promise<boolean> {
    return this.#whileLeased((batch) =>
      batch.gather(writeCheckpoint, { ...this.delivery, json: shown, sealed }),
    );
  }

  saveProgress(progress: Progress): Promise<boolean> {
    return this.#whileLeased((batch, task) => {
      batch.gather(writeProgress, { ...this.delivery, json: JSON.stringify(progress) });
      batch.snapshot.recordTask(task, "progress");
    });
  }

  /** Also refused if the task has been told to stop, unless `evenIfStopping`. */
  write<Result>(
    work: (writes: TaskWrites) => Promise<Result>,
    evenIfStopping: boolean,
  ): Promise<Written<Result>> {
    const apply = async (batch: Batch): Promise<Written<Result>> => {
      const task = this.#leasedTask(batch);
      if (!task || (task.stop && !evenIfStopping)) return { refused: task?.stop ?? null };
      const result = await work({
        sql: batch.tx,
        savePartition: (...values) => savePartition(batch, ...values),
        markStale: (window) => markWindowStale(batch, batch.snapshot.runOf(task), window),
      });
      return { result };
    };
    return Engine.submit(this.#engine, { tasks: [this.delivery], apply });
  }

  /** Ends the turn. `sealed` is the encrypted output of a success, or handle of a suspension; null clears it. */
  report(claim: Claim, result: TurnResult, progress?: Progress, sealed?: string | null): Promise<boolean> {
    if (result.kind === "expanded") return this.#expand(result, claim.definition.follows);
    const { runId, name } = this.delivery;
    return this.#whileLeased(
      (batch, task) => {
        if (progress) batch.gather(writeProgress, { runId, name, json: JSON.stringify(progress) });
        if (sealed !== undefined)
          batch.gather(result.kind === "suspended" ? writeSealedHandle : writeSealedOutput, {
            runId,
            name,
            sealed,
          });
        applyResult(batch.snapshot, task, result);
      },
      result.kind === "succeeded" ? afterSuccess(claim) : {},
    );
  }

  /** Stores a map's items, and drops those that a shorter list no longer has. */
  #expand(result: TurnResult & { kind: "expanded" }, follows: string | undefined): Promise<boolean> {
    const { runId, name } = this.delivery;
    const refOf = (index: number): TaskRef => ({ runId, name: itemName(name, index) });
    const earlier = Array.from({ length: result.earlier }, (_, index) => refOf(index));
    const values = result.values.flatMap((value, index) => (value ? { ...refOf(index), ...value } : []));
    const followed = follows
      ? result.values.map((_, index) => ({ runId, name: itemName(follows, index) }))
      : [];
    const dropped = earlier.slice(result.values.length);
    return this.#whileLeased(
      (batch, task) => {
        applyResult(batch.snapshot, task, result);
        if (task.state !== "running") return;
        for (const value of values) batch.gather(writeItemValues, value);
        for (const ref of dropped) batch.gather(deleteTasks, ref);
      },
      {
        tasks: [
          ...earlier.slice(0, result.values.length),
          ...followed,
          ...(follows ? [{ runId, name: follows }] : []),
        ],
      },
    );
  }

  #leasedTask(batch: Batch): Task | undefined {
    const task = batch.snapshot.task(this.delivery);
    return task?.turn === this.delivery.turn && task.worker === this.#worker ? task : undefined;
  }

  #whileLeased(
    write: (batch: Batch, task: Task) => void,
    { tasks = [], narrow = {}, newRuns = 0 }: Foreseen = {},
  ): Promise<boolean> {
    const apply = (batch: Batch): boolean => {
      const task = this.#leasedTask(batch);
      if (task) write(batch, task);
      return task !== undefined;
    };
    return Engine.submit(this.#engine, { tasks: [this.delivery, ...tasks], narrow, newRuns, apply });
  }
}
