import { mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { onTestFinished } from "vitest";
import { runCli } from "../support/cli.ts";
import { type TestSignalbox, writeFiles } from "../support/signalbox.ts";

type Files = Record<string, string | null>;

export async function folderWith(files: Files) {
  const dir = await mkdtemp(join(tmpdir(), "signalbox-team-"));
  onTestFinished(() => rm(dir, { recursive: true, force: true }));
  await writeFiles(dir, files);
  return dir;
}

/** A team's repository, and the command line in it. */
export async function teamFolder(box: Pick<TestSignalbox, "url" | "token">, project: string, files: Files) {
  const dir = await folderWith({ "signalbox.yml": `project: ${project}`, ...files });
  const cli = (line: string, { url = box.url, token = box.token } = {}) =>
    runCli({ SIGNALBOX_DIR: dir, SIGNALBOX_URL: url, SIGNALBOX_API_TOKEN: token }, line);
  const write = (edits: Files) => writeFiles(dir, edits);
  /** Throws if it is refused. */
  async function deploy(edits: Files = {}, flags = "") {
    await write(edits);
    const { code, out, err } = await cli(`deploy --json ${flags}`.trim());
    if (code !== 0) throw new Error(err);
    return JSON.parse(out);
  }
  return { dir, cli, write, deploy };
}

/** The output of each task of a new run. */
export async function outputsOf(box: TestSignalbox, pipeline: string) {
  const { id } = await box.finished((await box.trigger(pipeline)).id);
  const tasks = Object.entries(await box.tasks(id));
  return Object.fromEntries(tasks.map(([name, task]) => [name, task.error ?? task.output]));
}

export const yaml = (name: string, more = "", task = 'script: "true"') => ({
  [`pipelines/${name}.yml`]: `name: ${name}\n${more}\ntasks: { only: { ${task} } }`,
});

export const says = (value: unknown) => `#!/bin/sh\necho '${JSON.stringify(value)}' > "$SIGNALBOX_OUTPUT"`;
