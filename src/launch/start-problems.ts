import pg from "pg";
import { addressProblem, settingProblems } from "../interfaces/doctor/settings.ts";
import { ANSWER_WITHIN, type Finding } from "../interfaces/doctor/finding.ts";
import { checkPostgres } from "../interfaces/doctor/postgres.ts";
import type { Environment } from "../platform/environment.ts";
import { Refusal } from "../model/errors.ts";
import { isUnavailable } from "../platform/storage/database.ts";
import { projectFolder } from "./project-folder.ts";
import { EXTENSIONS } from "../built-in.ts";

function linesOf(findings: (Finding | undefined)[]): string[] {
  return findings.flatMap((finding) =>
    finding?.state === "failed" ? `${finding.message} ${finding.fix}` : [],
  );
}

export function refuseBadSettings(env: Environment): void {
  const problems = linesOf(settingProblems(env));
  if (problems.length > 0) throw new Refusal("invalid", problems.join("\n"));
}

export async function refuseBadStart(env: Environment): Promise<void> {
  refuseBadSettings(env);
  const problems = linesOf([addressProblem(env, "DATABASE_URL"), addressProblem(env, "REDIS_URL")]);
  if (problems.length > 0) {
    throw new Refusal(
      "invalid",
      [...problems, 'To try Signalbox without servers, run "signalbox dev".'].join("\n"),
    );
  }
  try {
    projectFolder(env.SIGNALBOX_DIR);
  } catch (notAProject) {
    // The built-in pipelines need no project. But a start in the wrong folder would remove everyone else's.
    if (await hasOwnPipelines(env)) throw notAProject;
  }
}

async function hasOwnPipelines(env: Environment): Promise<boolean> {
  const pool = new pg.Pool({ connectionString: env.DATABASE_URL, connectionTimeoutMillis: ANSWER_WITHIN });
  const text = "select from pipelines where removed_at is null and name <> all($1) limit 1";
  const UNDEFINED_TABLE = "42P01";
  return pool
    .query(text, [EXTENSIONS.flatMap(({ partitionSet }) => partitionSet.pipelines)])
    .then(
      ({ rows }) => rows.length > 0,
      (error: pg.DatabaseError) => error.code !== UNDEFINED_TABLE,
    )
    .finally(() => pool.end());
}

/** "Try again shortly" is no help with a wrong password or a missing right, so the doctor's advice takes its place. */
export async function withAdvice(error: unknown, env: Environment): Promise<unknown> {
  if (!isUnavailable(error) && !(error instanceof pg.DatabaseError)) return error;
  const advice = linesOf(await checkPostgres(env, []));
  return advice.length > 0 ? new Refusal("unavailable", advice.join("\n")) : error;
}
