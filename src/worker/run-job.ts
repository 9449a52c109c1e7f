import type { Report } from "../engine/rules/attempts.ts";
import type { JobContext, JobType } from "../jobs/job.ts";
import { MINUTE, SECOND } from "../model/clock.ts";
import { messageOf, PermanentError } from "../model/errors.ts";
import { isUnavailable } from "../storage/database.ts";
import { failure, reportOf, thrownReport } from "./reports.ts";
import type { Turn } from "./turn.ts";

// After this long without an answer to a start, a person has to look.
const GIVE_UP_AFTER = 30 * MINUTE;
const STOP_CHECK = 2 * SECOND;

/** Keeps the job as it is, to be asked about again: soon at first, then less often. */
function askAgain(
  turn: Turn,
  context: JobContext<unknown>,
  detail: string,
  handle: unknown,
): Report & { kind: "suspended" } {
  const age = context.now().getTime() - context.startedAt.getTime();
  const checkIn = Math.min(Math.max(age / 4, STOP_CHECK), 30 * SECOND);
  const { wakeOn } = turn.claim.task;
  const report = reportOf(turn.redactor, {
    state: "running",
    handle,
    checkIn,
    detail,
    wakeOn: wakeOn ?? undefined,
  });
  return { ...(report as Report & { kind: "suspended" }), ...(handle === null && { handle: null }) };
}

async function advance(turn: Turn, type: JobType, context: JobContext<unknown>): Promise<Report> {
  const { handle } = turn.claim.task;
  try {
    if (handle === null) return reportOf(turn.redactor, await type.start(context));
    if (!type.check)
      throw new PermanentError(`The job type "${type.name}" left its work running, but has no check.`);
    return reportOf(turn.redactor, await type.check(handle, context));
  } catch (error) {
    if (error instanceof PermanentError || (handle === null && !type.adopts))
      return thrownReport(turn.redactor, error);
    const age = context.now().getTime() - context.startedAt.getTime();
    if (handle === null && age > GIVE_UP_AFTER && !isUnavailable(error)) {
      // A retry would have a new key, and so could start the work a second time.
      return failure(
        turn.redactor,
        `Outcome unknown: the start never got an answer. ${messageOf(error)}`,
        true,
      );
    }
    return askAgain(turn, context, `No answer from ${type.name}: ${messageOf(error)}`, handle);
  }
}

async function stopWork(
  turn: Turn,
  type: JobType,
  context: JobContext<unknown>,
  handle: unknown,
): Promise<Report> {
  if (!type.cancel || (handle === null && !type.adopts)) return { kind: "stopped" };
  // The calls that stop the work need a signal that is not aborted.
  const stopping = { ...context, signal: new AbortController().signal };
  try {
    if ((await type.cancel(handle ?? undefined, stopping)) === "stopped") return { kind: "stopped" };
    return {
      ...askAgain(turn, context, `Stopping on ${type.name}`, handle),
      checkIn: STOP_CHECK,
      stopping: true,
    };
  } catch (error) {
    context.log(`It could not be stopped: ${messageOf(error)}`);
    if (error instanceof PermanentError) return { kind: "stopped" };
    return {
      ...askAgain(turn, context, `Stopping; no answer from ${type.name}: ${messageOf(error)}`, handle),
      stopping: true,
    };
  }
}

/** One turn at a job: start it, check it or stop it. */
export async function runJob(turn: Turn, type: JobType, context: JobContext<unknown>): Promise<Report> {
  const report = turn.stopped ? undefined : await advance(turn, type, context);
  if (!turn.stopped) return report!;
  const handle = report?.kind === "suspended" ? report.handle : turn.claim.task.handle;
  if (turn.stopped === "cancel" || turn.stopped === "timeout") return stopWork(turn, type, context, handle);
  return report?.kind === "suspended" ? report : { kind: "lost", adopts: type.adopts ?? false };
}
