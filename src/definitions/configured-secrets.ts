import { readFileSync } from "node:fs";
import { resolve } from "node:path";
import type { Environment } from "../platform/environment.ts";
import { isJsonObject, type Json } from "../model/json.ts";
import type { Project } from "./project.ts";
import { credentialsInUrl, isOrdinary, namesASecret, partsOf } from "../platform/secrets/parts.ts";

/** The shell's working directories, whose names only look like a password's. */
const FOLDERS = ["PWD", "OLDPWD"];
const NEVER_SECRET = ["host", "database", "username", "user", "region"];

function read({ env: variable, file }: Record<string, Json>, env: Environment): string | undefined {
  if (typeof variable === "string") return env[variable];
  try {
    return typeof file === "string"
      ? readFileSync(resolve(env.SIGNALBOX_DIR ?? ".", file), "utf8").trim()
      : undefined;
  } catch {
    // It may exist only on other workers. The task that needs it says so.
    return undefined;
  }
}

/** The secrets among settings: those behind `{ env }` and `{ file }`, and passwords that are written out. */
function secretsIn(value: Json, name: string, env: Environment): string[] {
  if (typeof value === "string")
    return ["password", "token", "routingKey", "webhookSecret"].includes(name)
      ? [value]
      : credentialsInUrl(value);
  if (!isJsonObject(value) || NEVER_SECRET.includes(name)) return [];
  const secret = Object.keys(value).length === 1 ? read(value, env) : undefined;
  if (secret === undefined)
    return Object.entries(value).flatMap(([key, member]) => secretsIn(member, key, env));
  return namesASecret(name) || !isOrdinary(secret) ? [secret] : partsOf(secret);
}

/** Every secret that this process was set up with, whichever task it is meant for. */
export function configuredSecrets(
  env: Environment,
  { settings, pipelines }: Pick<Project, "settings" | "pipelines">,
): string[] {
  const variables = Object.entries(env).flatMap(([name, value = ""]) => {
    const isSwitch = /^(true|false|none|\d{1,5})$/i.test(value);
    return namesASecret(name) && !FOLDERS.includes(name) && !isSwitch ? [value] : credentialsInUrl(value);
  });
  const references = new Map<string, [string, Json]>();
  for (const task of pipelines.flatMap((pipeline) => pipeline.tasks)) {
    for (const entry of Object.entries(task.env))
      if (isJsonObject(entry[1])) references.set(JSON.stringify(entry), entry);
  }
  const webhooks = [...pipelines.map(({ alerts }) => alerts), ...Object.values(settings.teams)].flatMap(
    ({ escalate }) => escalate.flatMap((step) => step.to),
  );
  return [
    ...variables,
    ...Object.values(settings.connections).flatMap((connection) => secretsIn(connection, "", env)),
    ...[...references.values()].flatMap(([name, reference]) => secretsIn(reference, name, env)),
    ...[...webhooks, env.SIGNALBOX_PING_URL ?? ""].flatMap(partsOf),
  ];
}
