import type { TurnResult } from "../../scheduler/index.ts";
import type { JobContext, JobType } from "../../definitions/job-type.ts";
import { MINUTE, SECOND } from "../../model/clock.ts";
import { messageOf, PermanentError } from "../../model/errors.ts";
import { STOP_REFUSED } from "../../model/task.ts";
import { isUnavailable } from "../../platform/storage/database.ts";
import { failure, resultOf, thrownReport } from "./reports.ts";
import type { Turn } from "./turn.ts";

// After this long without an answer to a start, a person has to look.
const GIVE_UP_AFTER = 30 * MINUTE;
const STOP_CHECK = 2 * SECOND;

/** What a turn needs of a job type, which may be in another process. */
export interface RunnableJob extends Pick<JobType, "name" | "adopts" | "start" | "check" | "cancel"> {
  nameOf?(handle: unknown, settings: unknown): string | undefined | Promise<string | undefined>;
}

/** Keeps the job as it is, to be asked about again: soon at first, then less often. */
export function askAgain(
  turn: Turn,
  context: Pick<JobContext, "now">,
  detail: string,
  handle: unknown,
): TurnResult & { kind: "suspended" } {
  const age = context.now().getTime() - turn.claim.task.startedAt!.getTime();
  const checkIn = Math.min(Math.max(age / 4, STOP_CHECK), 30 * SECOND);
  const wakeOn = turn.claim.task.wakeOn ?? undefined;
  const report = resultOf(turn.redactor, { state: "running", handle, checkIn, detail, wakeOn });
  return { ...(report as TurnResult & { kind: "suspended" }), ...(handle === null && { handle: null }) };
}

async function advance(turn: Turn, type: RunnableJob, context: JobContext<unknown>): Promise<TurnResult> {
  const { handle } = turn.claim.task;
  try {
    if (handle === null) return resultOf(turn.redactor, await type.start(context));
    if (!type.check)
      throw new PermanentError(`The job type "${type.name}" left its work running, but has no check.`);
    return resultOf(turn.redactor, await type.check(handle, context));
  } catch (error) {
    if (error instanceof PermanentError || (handle === null && !type.adopts))
      return thrownReport(turn.redactor, error);
    const age = context.now().getTime() - context.startedAt.getTime();
    if (handle === null && age > GIVE_UP_AFTER && !isUnavailable(error)) {
      // A retry would have a new key, and so could start the work a second time.
      return failure(turn.redactor, `Outcome unknown: the start never got an answer. ${messageOf(error)}`);
    }
    return askAgain(turn, context, `No answer from ${type.name}: ${messageOf(error)}`, handle);
  }
}

/** A stop that the platform refuses is tried for as long as it takes, unless a person has settled the run by marking it. */
export function stopRefused(
  turn: Turn,
  context: Pick<JobContext, "now">,
  job: string,
  handle: unknown,
  error: unknown,
): TurnResult {
  const { stopping } = turn.claim.run;
  const marked = stopping !== null && stopping !== "cancelled";
  if (marked && error instanceof PermanentError) return abandoned(turn, job);
  const advice = error instanceof PermanentError ? " Mend that, or mark the run to give up." : "";
  const detail = `${job} to stop. ${STOP_REFUSED}: ${messageOf(error).replace(/\.?$/, ".")}${advice}`;
  return { ...askAgain(turn, context, detail, handle), stopping: true };
}

function abandoned(turn: Turn, job: string): TurnResult {
  const { error } = failure(turn.redactor, `Signalbox could not stop ${job}, which may still be running.`);
  return { kind: "stopped", leftRunning: error };
}

async function stopWork(
  turn: Turn,
  type: RunnableJob,
  context: JobContext<unknown>,
  handle: unknown,
  waits: boolean,
): Promise<TurnResult> {
  if (handle === null && !(type.adopts && type.cancel)) return { kind: "stopped" };
  const job = (handle !== null && (await type.nameOf?.(handle, context.settings))) || `the ${type.name} job`;
  if (!type.cancel) return waits ? { kind: "stopped" } : abandoned(turn, job);
  // The calls that stop the work need a signal that is not aborted.
  const stopping = { ...context, signal: new AbortController().signal };
  try {
    const outcome = await type.cancel(handle ?? undefined, stopping);
    if (outcome === "stopped") return { kind: "stopped" };
    if (outcome === "abandoned") return abandoned(turn, job);
    return { ...askAgain(turn, context, `${job} to stop`, handle), checkIn: STOP_CHECK, stopping: true };
  } catch (error) {
    context.log(`It could not be stopped: ${messageOf(error)}`);
    return stopRefused(turn, context, job, handle, error);
  }
}

/** One turn at a job: start it, check it or stop it. */
export async function runJob(
  turn: Turn,
  type: RunnableJob,
  context: JobContext<unknown>,
): Promise<TurnResult> {
  const report = turn.stopped ? undefined : await advance(turn, type, context);
  if (!turn.stopped) return report!;
  // After a timeout it may have finished, or merely returned early, so neither a success nor a retry is safe.
  if (report?.kind === "succeeded" && turn.stopped === "timeout")
    return { kind: "stopped", leftRunning: "It then reported success, so its work may be done." };
  const { handle, waits } =
    report?.kind === "suspended" ? { ...report, waits: !report.keepsPlaces } : turn.claim.task;
  if (turn.stopped === "cancel" || turn.stopped === "timeout")
    return stopWork(turn, type, context, handle, waits);
  return report?.kind === "suspended" ? report : { kind: "lost", adopts: type.adopts ?? false };
}
