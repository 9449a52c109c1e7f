// What Signalbox brings to every project. The command line loads this at each start, so the heavy parts wait.
import type { Project } from "./definitions/project.ts";
import type { PipelineSource } from "./definitions/typescript-api.ts";
import type { Extension } from "./interfaces/extension.ts";
import { markets } from "./markets/extension.ts";

export const EXTENSIONS: Extension[] = [markets];

/** Those that a project has left on. */
export function extensionsOf({ extensions }: Pick<Project, "extensions">): Extension[] {
  return EXTENSIONS.filter(({ name }) => extensions.includes(name));
}

/** A project folder, with the built-in job types and the extensions' pipelines. */
export async function readProject(dir: string, extra: PipelineSource[] = []): Promise<Project> {
  const { loadProject } = await import("./definitions/files/load.ts");
  const { builtInJobTypes: jobTypes } = await import("./execution/jobs/built-in.ts");
  return loadProject(dir, { jobTypes, extensions: EXTENSIONS, api: () => import("./index.ts"), extra });
}
