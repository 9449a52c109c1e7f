import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect } from "vitest";
import { type TestSignalbox, writeFiles } from "../support/signalbox.ts";

/** A definition file with a one-task pipeline for each function. They can `mark` a file and wait `until` one exists. */
export function codeFile(functions: Record<string, string | [options: object, code: string]>): string {
  const pipelines = Object.entries(functions).map(([name, given]) => {
    const [options, code] = typeof given === "string" ? [{}, given] : given;
    return `pipeline({ name: "${name}", params }, ({ task }) => task("job", ${JSON.stringify(options)}, ${code}))`;
  });
  return `import { execSync, spawn } from "node:child_process";
import { existsSync, renameSync, writeFileSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { ExactNumber, PermanentError, pipeline } from "signalbox";
const path = (name) => new URL("../" + name, import.meta.url);
const mark = (name, pid = process.pid) => (writeFileSync(path(name + "~"), String(pid)), renameSync(path(name + "~"), path(name)));
const until = async (name) => { while (!existsSync(path(name))) await sleep(10); };
const params = { text: { type: "string", default: "" }, secret: { type: "secret", required: false }, id: { type: "number", default: 0 } };
export default [${pipelines.join(",\n")}];`;
}

/** The process id that a task left under that name. */
export async function marked(box: TestSignalbox, name: string): Promise<number> {
  await expect.poll(() => existsSync(join(box.dir, name)), { timeout: 50_000 }).toBe(true);
  return Number(readFileSync(join(box.dir, name), "utf8"));
}

export const release = (box: TestSignalbox, name: string) => writeFiles(box.dir, { [name]: "" });
