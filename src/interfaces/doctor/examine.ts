import { checkDatadog, checkEmail } from "./outbound.ts";
import type { Project } from "../../definitions/project.ts";
import type { Finding } from "./finding.ts";
import { checkPostgres } from "./postgres.ts";
import { checkConnections, checkKeys, checkProject } from "./project.ts";
import { checkRedis } from "./redis.ts";
import { checkServer } from "./server.ts";
import { checkSettings } from "./settings.ts";
import { checkSlack } from "./slack/check.ts";
import type { Environment } from "../../platform/environment.ts";

/** Runs every check at once. None changes anything, but for the test messages in `testChannel`. */
export async function examine(env: Environment, project: Project, testChannel?: string): Promise<Finding[]> {
  const queues = new Set(project.pipelines.flatMap(({ tasks }) => tasks.map(({ queue }) => queue)));
  const remote = await Promise.all([
    checkSettings(env),
    checkPostgres(env, [...queues]),
    checkRedis(env),
    checkSlack(env, project, testChannel),
    checkConnections(env, project),
    checkDatadog(env),
    checkEmail(env, project),
    checkServer(env),
  ]);
  return [...checkProject(project), ...checkKeys(env), ...remote.flat()];
}
