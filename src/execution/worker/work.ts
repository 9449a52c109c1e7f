import type { TurnResult } from "../../scheduler/index.ts";
import { messageOf, PermanentError } from "../../model/errors.ts";
import { didYouMean } from "../../model/text/suggest.ts";
import type { Services } from "../../services.ts";
import { jobContextOf } from "./job-context.ts";
import { thrownReport } from "./reports.ts";
import { runCode } from "./run-code.ts";
import { askAgain, runJob, stopRefused } from "./run-job.ts";
import { loadInputs, taskContextOf } from "./task-context.ts";
import type { Turn } from "./turn.ts";
import { CODE_JOB } from "../../definitions/compile/compile-job.ts";

/** One turn, from its claim to its report. `ownVersion` is that of the pipeline's code in this process. */
export async function work(
  services: Services,
  turn: Turn,
  ownVersion: string | undefined,
  askedAt: number,
): Promise<TurnResult> {
  const { project } = services;
  const { job } = turn.claim.definition;
  const given = await turn.persist(() => loadInputs(services.db, turn));
  await turn.confirmLease(askedAt, services.engine.lease);
  const context = taskContextOf(services, turn, given);
  if (job.type === CODE_JOB) return runCode(turn, project, ownVersion, context);
  const type = project.jobTypes.get(job.type);
  try {
    if (type) return runJob(turn, type, await jobContextOf(services, turn, type, context, given.tasks));
    const hint = didYouMean(job.type, project.jobTypes.keys());
    throw new PermanentError(`This worker has no job type "${job.type}".${hint}`);
  } catch (error) {
    return unpreparedReport(services, turn, error);
  }
}

/** For a turn that threw while preparing. If its job is running elsewhere, that is checked again, not failed. */
function unpreparedReport({ clock }: Services, turn: Turn, error: unknown): TurnResult {
  const { task, definition } = turn.claim;
  if (task.handle === null || task.waits) return thrownReport(turn.redactor, error);
  const job = `the ${definition.job.type} job`;
  if (task.stop) return stopRefused(turn, clock, job, task.handle, error);
  return askAgain(turn, clock, `${job}, which cannot be checked: ${messageOf(error)}`, task.handle);
}
