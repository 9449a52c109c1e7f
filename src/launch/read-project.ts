import { readdir, stat } from "node:fs/promises";
import { join } from "node:path";
import { hasSettingsError, loadProject } from "../definitions/files/load.ts";
import { errorsIn } from "../definitions/problems.ts";
import type { PipelineSource } from "../definitions/typescript-api.ts";
import { builtInJobTypes } from "../execution/jobs/built-in.ts";
import { marketPipelines } from "../markets/pipelines.ts";
import type { Project } from "../definitions/project.ts";

/** A project folder, with the job types and pipelines that Signalbox brings. */
export function readProject(dir: string, extra: PipelineSource[] = []): Promise<Project> {
  return loadProject(dir, { jobTypes: builtInJobTypes, builtIn: marketPipelines, extra });
}

/** While a file is broken, the pipelines that are missing keep the definition and code that they had. */
export function keepLastGood(before: Project, loaded: Project): Project {
  if (errorsIn(loaded.problems).length === 0) return loaded;
  if (hasSettingsError(loaded.problems)) return { ...before, problems: loaded.problems };
  const names = new Set(loaded.pipelines.map(({ name }) => name));
  const kept = before.pipelines.filter(({ name }) => !names.has(name));
  return {
    ...loaded,
    pipelines: [...loaded.pipelines, ...kept],
    jobTypes: new Map([...before.jobTypes, ...loaded.jobTypes]),
    code: new Map([...loaded.code, ...[...before.code].filter(([name]) => !names.has(name))]),
    checks: new Map([...loaded.checks, ...[...before.checks].filter(([name]) => !names.has(name))]),
  };
}

/** When the definitions last changed on disk. Folders count, so that deleting a file does too. */
export async function lastChanged(dir: string): Promise<Date> {
  const inside = await readdir(join(dir, "pipelines"), { recursive: true }).catch(() => []);
  const paths = ["signalbox.yml", "pipelines", ...inside.map((name) => join("pipelines", name))];
  const times = await Promise.all(
    paths.map((path) =>
      stat(join(dir, path)).then(
        (file) => file.mtimeMs,
        () => 0,
      ),
    ),
  );
  return new Date(times.reduce((latest, time) => Math.max(latest, time), 0));
}
