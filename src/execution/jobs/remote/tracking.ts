import { z } from "zod";
import { HOUR, MINUTE, SECOND } from "../../../model/clock.ts";
import { PermanentError } from "../../../model/errors.ts";
import type { JobContext, JobOutcome } from "../../../definitions/job-type.ts";

export const observe = z
  .boolean()
  .optional()
  .describe("Track a job that something else starts, and never stop it");

export interface Window {
  from: Date;
  to?: Date;
}

/** A quarter of the job's age: a short job is noticed at once, and a long one costs its platform a call a minute. */
export function nextCheck(context: Pick<JobContext, "now" | "startedAt">): number {
  const age = context.now().getTime() - context.startedAt.getTime();
  return Math.round(Math.min(Math.max(age / 4, SECOND), MINUTE));
}

/** An observed job is someone else's work, so its task waits and counts against no pool or limit. */
export function underway<Handle>(
  context: JobContext<{ observe?: boolean }>,
  handle: Handle,
  more: { detail: string; link?: string; checkIn?: number },
): JobOutcome<Handle> {
  const state = context.settings.observe ? "waiting" : "running";
  return { state, handle, checkIn: nextCheck(context), ...more };
}

/** Makes a refused poll (say, for a changed password) a transient error, since the job may still be running. */
export function untilAnswered<Result>(look: Promise<Result>): Promise<Result> {
  return look.catch((error: unknown) => {
    throw error instanceof PermanentError ? new Error(error.message) : error;
  });
}

/** When an observed job must have begun to count as this run's: in its period, or for an ad hoc run, since the task did. */
export function observedWindow({ slot, period, startedAt }: JobContext<unknown>): Window {
  return slot && period ? { from: period.start, to: period.end } : { from: startedAt };
}

/**
 * Whether to stop waiting for an observed job to appear, since the slots behind this one wait too. By default it has
 * until an hour after its period. A task that began late still gives the platform a minute to react to what released it.
 */
export function isOverdue(
  { slot, period, startedAt, now }: JobContext<unknown>,
  startTimeout?: number,
): boolean {
  if (!slot || !period) return false;
  const due = startTimeout === undefined ? +period.end + HOUR : +slot + startTimeout;
  return +now() >= Math.max(due, +startedAt + MINUTE);
}

export function isWithin(time: Date | string | null | undefined, { from, to }: Window): boolean {
  return !!time && new Date(time) >= from && (!to || new Date(time) < to);
}

export function describeWindow({ from, to }: Window): string {
  return to ? `between ${from.toISOString()} and ${to.toISOString()}` : `after ${from.toISOString()}`;
}
