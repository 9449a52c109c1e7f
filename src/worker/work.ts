import type { Report } from "../engine/rules/attempts.ts";
import { didYouMean } from "../model/suggest.ts";
import type { Services } from "../services.ts";
import { jobContextOf } from "./job-context.ts";
import { failure } from "./reports.ts";
import { CODE_JOB, runCode } from "./run-code.ts";
import { runJob } from "./run-job.ts";
import { loadGiven, taskContextOf } from "./task-context.ts";
import type { Turn } from "./turn.ts";

/** One turn, from its claim to its report. `ownVersion` is that of the pipeline's code in this process. */
export async function work(
  services: Services,
  turn: Turn,
  ownVersion: string | undefined,
  askedAt: number,
): Promise<Report> {
  const { project } = services;
  const { job } = turn.claim.definition;
  const given = await turn.persist(() => loadGiven(services.db, turn));
  await turn.confirmLease(askedAt);
  const context = taskContextOf(services, turn, given);
  if (job.type === CODE_JOB) return runCode(turn, project, ownVersion, context);
  const type = project.jobTypes.get(job.type);
  if (type) return runJob(turn, type, await jobContextOf(services, turn, type, context, given.tasks));
  const hint = didYouMean(job.type, project.jobTypes.keys());
  return failure(turn.redactor, `This worker has no job type "${job.type}".${hint}`, true);
}
