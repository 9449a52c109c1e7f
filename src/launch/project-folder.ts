import { existsSync } from "node:fs";
import { readFile } from "node:fs/promises";
import { join, resolve } from "node:path";
import { messageOf, Refusal } from "../model/errors.ts";

/** The project folder. A mistyped path must not pass for an empty project. */
export function projectFolder(dir = process.env.SIGNALBOX_DIR ?? "."): string {
  if (["pipelines", "signalbox.yml", "signalbox.yaml"].some((name) => existsSync(join(dir, name))))
    return dir;
  throw new Refusal(
    "not_found",
    `${resolve(dir)} has no signalbox.yml or pipelines folder. Run "signalbox init", or set SIGNALBOX_DIR.`,
  );
}

async function readEnvFile(dir: string): Promise<Record<string, string>> {
  const path = join(dir, ".env");
  if (!existsSync(path)) return {};
  // Node's own parser drops the variable after a byte-order mark, a line of spaces or an indented comment.
  const { parse } = await import("dotenv");
  try {
    return parse(new TextDecoder("utf-8", { fatal: true }).decode(await readFile(path)));
  } catch (error) {
    // A Python virtual environment often has this name.
    if ((error as NodeJS.ErrnoException).code === "EISDIR") return {};
    throw new Refusal("invalid", `${path} cannot be read as UTF-8 text: ${messageOf(error)}`);
  }
}

/** For each environment: where its `.env` is, and the names that it had before that was read. */
const origins = new WeakMap<NodeJS.ProcessEnv, { dir: string; own: Set<string>; read: string[] }>();

/** Adds a project's `.env` to `env`, whose own values win. */
export async function loadEnvFile(dir: string, env: NodeJS.ProcessEnv): Promise<void> {
  const values = await readEnvFile(dir);
  const own = new Set(Object.keys(env).filter((name) => env[name] !== undefined));
  origins.set(env, { dir: resolve(dir), own, read: Object.keys(values) });
  for (const [name, value] of Object.entries(values)) env[name] ??= value;
}

/** Reads the same file again, and says how `env` would have to change. A variable that has gone is undefined. */
export async function envFileChanges(env: NodeJS.ProcessEnv): Promise<[string, string | undefined][]> {
  const origin = origins.get(env)!;
  const values = await readEnvFile(origin.dir);
  origin.read = [...new Set([...origin.read, ...Object.keys(values)])];
  return origin.read
    .filter((name) => !origin.own.has(name) && env[name] !== values[name])
    .map((name) => [name, values[name]]);
}
