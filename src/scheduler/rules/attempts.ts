import { earliest, HOUR, later } from "../../model/clock.ts";
import { durationText } from "../../model/text/words.ts";
import type { Json } from "../../model/json.ts";
import type { Task } from "../../model/task.ts";
import { closedLimits } from "./limit-keys.ts";
import type { FailedAttempt, Snapshot } from "./snapshot.ts";
import {
  applyCondition,
  endTask,
  offerTask,
  queueTask,
  freeHolds,
  leaveLine,
  moveTask,
} from "./task-state.ts";
import { indexOf } from "../../model/runs/items.ts";
import { FLOW_JOB } from "../../model/runs/task-flow.ts";
import { expandMap } from "./items.ts";
import type { TaskDefinition } from "../../model/pipeline.ts";
import { type Checks, makesChecks, onTimeoutOf, WAIT_JOB } from "../../model/runs/wait.ts";

/** What a worker has to say when its turn ends. */
export type TurnResult =
  | { kind: "succeeded"; output: string | undefined; link?: string }
  /** Only a map fails with an `output`, which has null for each item that failed. */
  | { kind: "failed"; error: string; permanent: boolean; link?: string; output?: string | undefined }
  /** The work goes on without a worker. A null handle means that the start has to be tried again. */
  | {
      kind: "suspended";
      handle: Json;
      keepsPlaces: boolean;
      checkIn?: number;
      detail?: string;
      wakeOn?: string;
      link?: string;
      /** The worker knew of the stop, and the platform is still carrying it out. */
      stopping?: boolean;
    }
  /** A map that follows another: none of its items failed, but some never ran since the ones they follow did. */
  | { kind: "held-up" }
  /** Whether its `when` holds. */
  | { kind: "decided"; holds: boolean }
  /** A map's items: null for one that is as it was in the `earlier` items, which a former generation left. */
  | { kind: "expanded"; values: ({ shown: string; sealed: string | null } | null)[]; earlier: number }
  /** `leftRunning` says what could not be stopped. */
  | { kind: "stopped"; leftRunning?: string }
  /** The worker is gone, or is going. `adopts`: the job type can pick up what it began. */
  | { kind: "lost"; adopts: boolean };

const LONGEST_BACK_OFF = HOUR;
// An idempotent task that kills every worker it lands on must not go round for ever.
const FREE_RESTARTS = 10;
const LOST = "Outcome unknown: the worker was lost while running this attempt.";

/** A rate counts from the real start, so that tasks which waited for a worker cannot start in a bunch. Gives the other holds. */
function spendRates({ agenda, now }: Snapshot, task: Task): Task["holds"] {
  for (const limit of task.holds) {
    if (limit.window) agenda.freed.push({ limit, coolsAt: now.getTime() + limit.window });
  }
  return task.holds.filter((limit) => !limit.window);
}

/** Starts an offered task, or hands its remote job to a worker. False if a pause or hold has begun since it was offered. */
export function claimTask(snapshot: Snapshot, task: Task, worker: string): boolean {
  if (task.state === "running") {
    snapshot.editTask(task, { worker, offeredAt: null, holds: spendRates(snapshot, task) });
    return true;
  }
  const { now } = snapshot;
  const definition = snapshot.definitionOf(task);
  const { timeout, job, forEach } = definition;
  if (closedLimits(snapshot.catalog, snapshot.runOf(task), now, definition).length > 0) {
    queueTask(snapshot, task);
    return false;
  }
  const timeoutAt = timeout === undefined ? null : later(now, timeout);
  snapshot.editTask(task, {
    state: "running",
    attempts: task.attempts + 1,
    keySuffix: snapshot.realNow.getTime().toString(36),
    holds: spendRates(snapshot, task),
    worker,
    offeredAt: null,
    startedAt: now,
    timeoutAt,
    dueAt: timeoutAt,
    link: null,
  });
  if (job.type !== FLOW_JOB || forEach !== undefined) snapshot.recordTask(task, "started", task.readyAt);
  return true;
}

function recordFailure(snapshot: Snapshot, task: Task, kind: FailedAttempt["kind"], error: string): void {
  snapshot.editTask(task, { error });
  snapshot.unwritten.failedAttempts.push({
    runId: task.runId,
    task: task.name,
    generation: snapshot.runOf(task).generation,
    attempt: task.attempts,
    kind,
    error,
    startedAt: task.startedAt,
    finishedAt: snapshot.now,
  });
}

/** The jitter keeps tasks which failed together from retrying together. */
function backOff(task: Task, definition: TaskDefinition): number {
  const { retryDelay: first, maxRetryDelay: longest = LONGEST_BACK_OFF } = definition;
  const { retryBackoff = "exponential", retryJitter = "some" } = definition;
  const which = task.name.length + (indexOf(task.name) ?? 0);
  const chance = ((task.runId * 7919 + which * 104_729 + task.attempts * 613) % 1000) / 1000;
  const growth = { exponential: 2 ** (task.failures - 1), linear: task.failures, fixed: 1 }[retryBackoff];
  const jitter = { some: 1 + chance / 5, none: 1, full: chance }[retryJitter];
  return Math.round(Math.min(first * growth, Math.max(first, longest)) * jitter);
}

function retryAfter(snapshot: Snapshot, task: Task, delay: number, lost: boolean): void {
  moveTask(snapshot, task, "retrying", { dueAt: later(snapshot.now, delay) });
  snapshot.recordTask(task, "ended", task.startedAt, lost);
  if (delay === 0) queueTask(snapshot, task);
}

function failAttempt(
  snapshot: Snapshot,
  task: Task,
  kind: FailedAttempt["kind"],
  error: string,
  final = false,
  cancelled = "Cancelled.",
): void {
  const definition = snapshot.definitionOf(task);
  if (task.stop === "cancel") {
    recordFailure(snapshot, task, "cancelled", cancelled);
    return endTask(snapshot, task, "cancelled");
  }
  recordFailure(snapshot, task, kind, error);
  snapshot.editTask(task, { failures: task.failures + 1 });
  if (final || task.failures > definition.retries) endTask(snapshot, task, "failed", kind === "lost");
  else retryAfter(snapshot, task, backOff(task, definition), kind === "lost");
}

function suspend(snapshot: Snapshot, task: Task, result: Extract<TurnResult, { kind: "suspended" }>): void {
  const wakeOn = result.wakeOn ?? null;
  const shown = { waitingFor: result.detail ?? null, link: result.link ?? task.link };
  const moved = shown.waitingFor !== task.waitingFor || shown.link !== task.link;
  // What it waits for may have arrived after the worker checked but before `wakeOn` was stored, and so woke nothing.
  const lookAgain = (wakeOn !== null && wakeOn !== task.wakeOn) || (task.stop !== null && !result.stopping);
  const checkAt = result.checkIn === undefined ? null : later(snapshot.now, result.checkIn);
  const timeoutAt = task.stop === null ? task.timeoutAt : null;
  if (!result.keepsPlaces) freeHolds(snapshot, task);
  const dueAt = earliest([lookAgain ? null : checkAt, timeoutAt]) ?? null;
  snapshot.editTask(task, {
    ...shown,
    waits: task.waits || !result.keepsPlaces,
    handle: result.handle,
    wakeOn,
    worker: null,
    dueAt,
  });
  if (moved) snapshot.recordTask(task, "progress");
  if (lookAgain) offerTask(snapshot, task);
}

function loseWorker(snapshot: Snapshot, task: Task, adopts: boolean): void {
  if (adopts || task.handle !== null || snapshot.definitionOf(task).job.type === FLOW_JOB)
    return offerTask(snapshot, task);
  const restarts = snapshot.definitionOf(task).idempotent && task.attempts - task.failures <= FREE_RESTARTS;
  if (!restarts || task.stop !== null) return failAttempt(snapshot, task, "lost", LOST, false, LOST);
  recordFailure(snapshot, task, "lost", LOST);
  retryAfter(snapshot, task, 0, true);
}

/** A wait has had all its time, so it is not retried. Checks that were failing are never passed over with a skip. */
function timeOutWait(snapshot: Snapshot, task: Task, definition: TaskDefinition): void {
  const onTimeout = (task.handle as Checks | null)?.errors === 0 ? onTimeoutOf(definition) : "fail";
  const error = `Timed out after ${durationText(definition.timeout!)} waiting for ${task.waitingFor ?? "its first check"}.`;
  if (onTimeout === "fail") return failAttempt(snapshot, task, "timeout", error, true);
  snapshot.editTask(task, { error, ...(onTimeout === "skip-run" && { upstream: "nothing-to-do" }) });
  endTask(snapshot, task, "skipped");
}

export function applyResult(snapshot: Snapshot, task: Task, result: TurnResult): void {
  switch (result.kind) {
    case "succeeded":
      snapshot.editTask(task, { error: null, link: result.link ?? task.link });
      if (result.output !== undefined) snapshot.unwritten.outputs.set(task, result.output);
      return endTask(snapshot, task, "succeeded");
    case "failed":
      snapshot.editTask(task, { link: result.link ?? task.link });
      if (result.output !== undefined) snapshot.unwritten.outputs.set(task, result.output);
      return failAttempt(snapshot, task, "error", result.error, result.permanent);
    case "stopped": {
      const definition = snapshot.definitionOf(task);
      if (definition.job.type === WAIT_JOB && task.stop === "timeout")
        return timeOutWait(snapshot, task, definition);
      const { timeout = 0, idempotent } = definition;
      const left = result.leftRunning ? ` ${result.leftRunning}` : "";
      const error = `Timed out after ${durationText(timeout)}.${left}`;
      // If the job could not be stopped, a retry would run beside it, so only an idempotent task is retried.
      return failAttempt(snapshot, task, "timeout", error, left !== "" && !idempotent, `Cancelled.${left}`);
    }
    case "decided":
    case "expanded":
      if (task.stop !== null) return endTask(snapshot, task, "cancelled");
      if (result.kind === "decided") return applyCondition(snapshot, task, result.holds);
      return expandMap(
        snapshot,
        task,
        result.values.map((value) => value === null),
      );
    case "held-up":
      return endTask(snapshot, task, "upstream_failed");
    case "suspended":
      return suspend(snapshot, task, result);
    case "lost":
      return loseWorker(snapshot, task, result.adopts);
  }
}

/** Asks for a running task's real work to stop. It keeps its places until a worker says that it has. */
export function stopTask(snapshot: Snapshot, task: Task, why: "cancel" | "timeout"): void {
  leaveLine(snapshot, task);
  snapshot.editTask(task, { stop: why, dueAt: null, parkedOn: null });
  if (task.worker !== null) snapshot.stopped.add(task);
  // A map has no work of its own to stop, and ends with its last item.
  else if (task.offeredAt === null && task.unmetNeeds === 0) offerTask(snapshot, task);
}

/** Brings a suspended task's next check forward to now. */
export function checkTask(snapshot: Snapshot, task: Task): void {
  // Its worker may have checked just too early. With `wakeOn` cleared, `suspend` has it checked again at once.
  if (task.worker !== null) return snapshot.editTask(task, { wakeOn: null });
  if (task.stop === null && task.offeredAt === null && makesChecks(snapshot.definitionOf(task))) {
    // Each check is admitted anew. A wait that is kept from checking, as by a pause, times out only after that check.
    snapshot.editTask(task, { dueAt: null, readyAt: snapshot.now });
    if (task.parkedOn === null) snapshot.agenda.readyTasks.add(task);
    return;
  }
  snapshot.editTask(task, { dueAt: task.stop === null ? task.timeoutAt : null });
  if (task.offeredAt === null) offerTask(snapshot, task);
}

export function handleDueTask(snapshot: Snapshot, task: Task): void {
  if (task.state === "retrying") queueTask(snapshot, task);
  else if (
    task.stop === null &&
    task.timeoutAt &&
    task.timeoutAt <= snapshot.now &&
    !isOwedCheck(snapshot, task)
  )
    stopTask(snapshot, task, "timeout");
  else checkTask(snapshot, task);
}

/** A wait looks once more when its time is up, since what it waits for may have come since its last check. */
function isOwedCheck(snapshot: Snapshot, task: Task): boolean {
  const idle = task.worker === null && task.offeredAt === null;
  return idle && task.readyAt! < task.timeoutAt! && makesChecks(snapshot.definitionOf(task));
}
