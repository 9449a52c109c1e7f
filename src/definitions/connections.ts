import { readFile } from "node:fs/promises";
import { resolve } from "node:path";
import { z } from "zod";
import { messageOf, PermanentError } from "../model/errors.ts";
import { isJsonObject, type Json, type JsonObject, stringifyJson } from "../model/json.ts";
import type { Settings } from "../model/settings.ts";
import { didYouMean } from "../model/text/suggest.ts";
import type { Environment } from "../platform/environment.ts";
import { mapValues } from "../model/group-by.ts";

type Hide = (secret: string) => void;

const secretReference = z.union([
  z.strictObject({ env: z.string().min(1) }),
  z.strictObject({ file: z.string().min(1) }),
]);

/** Text in a connection: written out, or a reference to a secret. */
export const connectionText = z.union([z.string(), secretReference]);

export const connectionName = z.string().min(1).describe("The name of a connection in signalbox.yml");

export const webAddress = z
  .url({ protocol: /^https?$/, error: "Give an address that starts with http:// or https://" })
  .refine((url) => !/^\w+:\/\/[^/]*@/.test(url), "Give the user name and password as settings of their own");

export const connectionUrl = z.union([webAddress, secretReference]);

/** A connection as a job type sees it, with text in place of every reference. */
export type Resolved<Value> = Value extends { env: string } | { file: string }
  ? string
  : Value extends object
    ? { [Key in keyof Value]: Resolved<Value[Key]> }
    : Value;

async function readReference(reference: z.infer<typeof secretReference>, env: Environment): Promise<string> {
  if ("env" in reference) {
    const secret = env[reference.env];
    if (!secret) throw new Error(`the environment variable ${reference.env} is not set`);
    return secret;
  }
  const text = await readFile(resolve(env.SIGNALBOX_DIR ?? ".", reference.file), "utf8");
  return text.trim();
}

async function resolveValue(value: Json, env: Environment, hide: Hide): Promise<Json> {
  if (Array.isArray(value)) return Promise.all(value.map((item) => resolveValue(item, env, hide)));
  if (!isJsonObject(value)) return value;
  const reference = secretReference.safeParse(value);
  if (!reference.success) return resolveMembers(value, env, hide);
  const secret = await readReference(reference.data, env);
  hide(secret);
  return secret;
}

async function resolveMembers(object: JsonObject, env: Environment, hide: Hide): Promise<JsonObject> {
  const resolved: JsonObject = {};
  for (const [key, value] of Object.entries(object)) resolved[key] = await resolveValue(value, env, hide);
  return resolved;
}

export function noSuchConnection({ connections }: Pick<Settings, "connections">, name: string): string {
  return `signalbox.yml has no connection "${name}".${didYouMean(name, Object.keys(connections))}`;
}

/** Reads the secrets afresh, so a rotated file needs no restart. */
export async function resolveConnection(
  settings: Pick<Settings, "connections">,
  name: string,
  env: Environment,
  hide: Hide,
): Promise<JsonObject> {
  const connection = Object.hasOwn(settings.connections, name) ? settings.connections[name] : undefined;
  if (!connection) throw new PermanentError(noSuchConnection(settings, name));
  try {
    const resolved = await resolveMembers(connection, env, hide);
    if (typeof resolved.password === "string" && resolved.password) hide(resolved.password);
    return resolved;
  } catch (error) {
    throw new PermanentError(`The connection "${name}" lacks a secret: ${messageOf(error)}`);
  }
}

/** A task's `env` as a process takes it: text stays as it is, null is empty, and anything else is JSON. */
export async function resolveEnv(
  env: JsonObject,
  processEnv: Environment,
  hide: Hide,
): Promise<Record<string, string>> {
  const resolved = await resolveMembers(env, processEnv, hide).catch((error: unknown) => {
    throw new PermanentError(`The task's env lacks a secret: ${messageOf(error)}`);
  });
  return mapValues(resolved, asText);
}

export function asText(value: Json): string {
  if (value === null) return "";
  return typeof value === "string" ? value : stringifyJson(value);
}
