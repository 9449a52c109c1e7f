import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { onTestFinished } from "vitest";
import { listProblems } from "../../src/definitions/project.ts";
import { readProject } from "../../src/built-in.ts";

export type Files = Record<string, string | Uint8Array>;

export function writeFiles(dir: string, files: Files) {
  for (const [file, content] of Object.entries(files)) {
    mkdirSync(dirname(join(dir, file)), { recursive: true });
    writeFileSync(join(dir, file), content);
  }
}

/** A folder outside the checkout, so with no node_modules, that is removed when the test ends. */
export function folderWith(files: Files) {
  const dir = mkdtempSync(join(tmpdir(), "signalbox-project-"));
  onTestFinished(() => rmSync(dir, { recursive: true }));
  writeFiles(dir, files);
  return dir;
}

/** Text alone stands for pipelines/a.yml. */
export async function load(files: string | Files) {
  const project = await readProject(
    folderWith(typeof files === "string" ? { "pipelines/a.yml": files } : files),
  );
  const pipelines = new Map(project.pipelines.map((pipeline) => [pipeline.name, pipeline]));
  return { ...project, pipelines, report: listProblems(project.problems) };
}

/** One document for each name, with a task that does nothing unless its lines give `tasks`. */
export function yamlOf(pipelines: Record<string, string>) {
  return Object.entries(pipelines)
    .map(
      ([name, lines]) =>
        `name: ${name}\n${lines}\n${/^tasks:/m.test(lines) ? "" : 'tasks: { work: { script: "true" } }\n'}`,
    )
    .join("---\n");
}
