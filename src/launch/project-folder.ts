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

/** Adds a project's `.env` to `env`, whose own values win. */
export async function loadEnvFile(dir: string, env: NodeJS.ProcessEnv): Promise<void> {
  const path = join(dir, ".env");
  if (!existsSync(path)) return;
  // Node's own parser drops the variable after a byte-order mark, a line of spaces or an indented comment.
  const { parse } = await import("dotenv");
  try {
    const text = new TextDecoder("utf-8", { fatal: true }).decode(await readFile(path));
    for (const [name, value] of Object.entries(parse(text))) env[name] ??= value;
  } catch (error) {
    // A Python virtual environment often has this name.
    if ((error as NodeJS.ErrnoException).code === "EISDIR") return;
    throw new Refusal("invalid", `${path} cannot be read as UTF-8 text: ${messageOf(error)}`);
  }
}
