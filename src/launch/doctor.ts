import { Command } from "commander";
import type { Finding } from "../interfaces/doctor/finding.ts";
import { readProject } from "../built-in.ts";
import { print, table } from "../interfaces/cli/print.ts";
import { projectFolder } from "./project-folder.ts";
import { checkDatadog, checkEmail, checkProxies } from "../interfaces/doctor/outbound.ts";
import type { Project } from "../definitions/project.ts";
import { checkPostgres, NEW_DATABASE } from "../interfaces/doctor/postgres.ts";
import { checkConnections, checkKeys, checkProject } from "../interfaces/doctor/project.ts";
import { checkRedis } from "../interfaces/doctor/redis.ts";
import { checkServer } from "../interfaces/doctor/server.ts";
import { checkSettings } from "../interfaces/doctor/settings.ts";
import { checkSlack } from "../interfaces/doctor/slack/check.ts";
import type { Environment } from "../platform/environment.ts";

/** Runs every check at once. None changes anything, but for the test messages in `testChannel`. */
export async function examine(env: Environment, project: Project, testChannel?: string): Promise<Finding[]> {
  const queues = new Set(project.pipelines.flatMap(({ tasks }) => tasks.map(({ queue }) => queue)));
  const postgres = checkPostgres(env, [...queues]);
  const remote = await Promise.all([
    checkSettings(env),
    postgres,
    checkRedis(env),
    checkSlack(env, project, testChannel),
    checkConnections(env, project),
    checkDatadog(env),
    checkEmail(env, project),
    postgres.then((findings) => checkServer(env, findings.includes(NEW_DATABASE))),
  ]);
  return [...checkProject(project), ...checkKeys(env), ...checkProxies(env), ...remote.flat()];
}

export function command(): Command {
  return new Command("doctor")
    .description(
      "Check the definitions, Postgres, Redis, Slack, connections, Datadog and email. Without --slack-test it changes nothing.",
    )
    .option("--json", "print JSON")
    .option("--slack-test <channel>", "also post, edit, upload and remove one of each kind of message there")
    .action(async ({ json = false, slackTest }: { json?: boolean; slackTest?: string }) => {
      const findings = await examine(process.env, await readProject(projectFolder()), slackTest);
      const failures = findings.filter(({ state }) => state === "failed").length;
      const verdict = failures === 0 ? "Nothing stands in the way." : `${failures} to mend.`;
      print(json, { ok: failures === 0, findings }, `${table(findings.flatMap(rowsOf))}\n\n${verdict}`);
      process.exitCode = failures === 0 ? 0 : 1;
    });
}

function rowsOf({ state, check, message, fix }: Finding): string[][] {
  const row = [state === "failed" ? "FAILED" : state, check, message];
  return fix ? [row, ["", "", `→ ${fix}`]] : [row];
}
