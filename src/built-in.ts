// What Signalbox brings to every project. The command line loads this at each start, so the heavy parts wait.
import type { LoadOptions } from "./definitions/files/load.ts";
import type { Project } from "./definitions/project.ts";
import type { PipelineSource } from "./definitions/typescript-api.ts";
import type { Extension } from "./interfaces/extension.ts";
import { markets } from "./markets/extension.ts";

export const EXTENSIONS: Extension[] = [markets];

/** Those that a project has left on. */
export function extensionsOf({ extensions }: Pick<Project, "extensions">): Extension[] {
  return EXTENSIONS.filter(({ name }) => extensions.includes(name));
}

/** The built-in job types and the extensions' pipelines. */
export async function builtInOptions(): Promise<LoadOptions> {
  const { builtInJobTypes: jobTypes } = await import("./execution/jobs/built-in.ts");
  return { jobTypes, extensions: EXTENSIONS, api: () => import("./index.ts") };
}

/** A project folder, with all that is built in. */
export async function readProject(
  dir: string,
  extra: PipelineSource[] = [],
  environment = process.env.SIGNALBOX_ENV,
  registered?: LoadOptions["registered"],
): Promise<Project> {
  const { loadProject } = await import("./definitions/files/load.ts");
  return loadProject(dir, { ...(await builtInOptions()), extra, environment, registered });
}

/** The project as SIGNALBOX_ENV has it, or else as its first environment does, with the problems of all of them. */
export async function readEveryEnvironment(
  dir: string,
  picked = process.env.SIGNALBOX_ENV ?? "",
): Promise<Project> {
  const first = await readProject(dir, [], picked);
  const projects = new Map<string, Project>(picked ? [[picked, first]] : []);
  for (const name of first.environments)
    projects.set(name, name === picked ? first : await readProject(dir, [], name));
  const { problemsOfAll } = await import("./definitions/shared/environments.ts");
  return { ...[...projects.values()][0]!, problems: problemsOfAll(projects) };
}
