import type { WebClient } from "@slack/web-api";
import type { Project } from "../../../definitions/project.ts";
import { mapValues } from "../../../model/group-by.ts";
import { putIdsInSettings, type SlackIds, teamWithIds, withTeamAndIds } from "../../../model/slack-names.ts";
import { NameLookup } from "../../../platform/slack/name-lookup.ts";
import { nameProblems } from "../../slack/names/problems.ts";
import { ANSWER_WITHIN, type Finding, ok } from "../finding.ts";
import pg from "pg";
import type { Environment } from "../../../platform/environment.ts";
import { sqlOn } from "../../../platform/storage/database.ts";
import { loadSlackIds } from "../../../scheduler/tables/slack-names.ts";

/** None if the database cannot be read, which its own check reports. */
async function keptIds({ DATABASE_URL: connectionString }: Environment): Promise<SlackIds> {
  if (!connectionString) return new Map();
  let client: pg.Client | undefined;
  try {
    client = new pg.Client({ connectionString, connectionTimeoutMillis: ANSWER_WITHIN }).on(
      "error",
      () => {},
    );
    await client.connect();
    return await loadSlackIds(sqlOn(client, ANSWER_WITHIN));
  } catch {
    return new Map();
  } finally {
    await client?.end();
  }
}

/** Also gives the project as a server would see it, with ids for names, so that those can be checked in turn. */
export async function checkNames(
  env: Environment,
  client: WebClient,
  project: Project,
): Promise<{ findings: Finding[]; withIds: Project }> {
  const check = "Slack names";
  const names = new Set(project.slackNames.map(({ name }) => name));
  const kept = names.size > 0 ? await keptIds(env) : new Map<string, string>();
  const answers = await new NameLookup(client).lookUp(names);
  const found = [...answers].flatMap(([name, answer]) =>
    "id" in answer ? [[name, answer.id] as const] : [],
  );
  const ids = new Map([...found, ...kept]);
  const settings = {
    ...project.settings,
    teams: mapValues(project.settings.teams, (team) => teamWithIds(team, ids)),
  };
  putIdsInSettings(settings, ids);
  const pipelines = project.pipelines.map((pipeline) => withTeamAndIds(pipeline, undefined, ids));
  const findings = nameProblems(project.slackNames, answers, kept).map(
    ({ file, line, severity, message }): Finding => ({
      check,
      state: severity === "error" ? "failed" : "warning",
      message: `${file}:${line}: ${message}`,
    }),
  );
  if (findings.length === 0 && names.size > 0)
    findings.push(ok(check, `${names.size} written, and each has its id.`));
  return { findings, withIds: { ...project, settings, pipelines } };
}
