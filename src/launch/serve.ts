import type { Local } from "../../sandbox/local/local.ts";
import { exitAnyway } from "../definitions/restraint.ts";
import { table } from "../interfaces/cli/print.ts";
import pg from "pg";
import { addressProblem, settingProblems } from "../interfaces/doctor/settings.ts";
import { ANSWER_WITHIN, type Finding } from "../interfaces/doctor/finding.ts";
import { checkProxies } from "../interfaces/doctor/outbound.ts";
import { checkPostgres } from "../interfaces/doctor/postgres.ts";
import type { Environment } from "../platform/environment.ts";
import { Refusal } from "../model/errors.ts";
import { isUnavailable } from "../platform/storage/database.ts";
import { projectFolder } from "./project-folder.ts";
import { EXTENSIONS } from "../built-in.ts";

// What start, dev and demo share: the checks before they start, and serving until they are stopped.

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
  const problems = linesOf([
    addressProblem(env, "DATABASE_URL"),
    addressProblem(env, "REDIS_URL"),
    ...checkProxies(env),
  ]);
  const hint = 'To try Signalbox without servers, run "signalbox dev".';
  if (problems.length > 0) throw new Refusal("invalid", [...problems, hint].join("\n"));
  try {
    projectFolder(env.SIGNALBOX_DIR);
  } catch (notAProject) {
    // The built-in pipelines need no project. But a start in the wrong folder would remove everyone else's.
    if (await hasOwnPipelines(env)) throw notAProject;
  }
}

async function hasOwnPipelines(env: Environment): Promise<boolean> {
  const pool = new pg.Pool({ connectionString: env.DATABASE_URL, connectionTimeoutMillis: ANSWER_WITHIN });
  // Deployed ones are in no danger. This runs before the migrations, so it cannot name their column.
  const text = `select from pipelines where removed_at is null and name <> all($1) and to_jsonb(pipelines) ->> 'release' is null limit 1`;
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

/** Resolves once a signal has come and `stop` has finished. A second signal ends the process at once. */
export async function serveUntilSignal(stop: (signal: NodeJS.Signals) => Promise<void>): Promise<void> {
  let stopping = false;
  const signal = await new Promise<NodeJS.Signals>((resolve) => {
    for (const name of ["SIGINT", "SIGTERM"] as const) {
      process.on(name, () => {
        if (stopping) exitAnyway(1);
        // npm passes on the Ctrl-C that the terminal has already sent us, and that echo is no second signal.
        setTimeout(() => (stopping = true), 500).unref();
        resolve(name);
      });
    }
  });
  await stop(signal);
}

/** Where everything is. The address to open comes first. */
export function localBanner({ app, slack, operator }: Local): string {
  const addresses = table([
    ["  Console", `${app.url}/console`, "The grid, timelines, lineage and whole logs."],
    ["  HTTP API", app.url, 'In this folder, "signalbox today" and the other commands use it.'],
    ...(app.services.project.extensions.includes("markets")
      ? [["  Sample MDS feed", `${operator.origin}/<any-city>`, `Its token is ${operator.token}.`]]
      : []),
  ]);
  const headline = slack ? `Open ${slack.url}` : "Connected to your Slack workspace.";
  return `\n${headline}\n\n${addresses}\n\nCtrl-C stops it.`;
}
