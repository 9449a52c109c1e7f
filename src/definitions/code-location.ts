import type { TaskDefinition } from "../model/pipeline.ts";
import type { Project } from "./project.ts";
import type { TaskFunction } from "./task-context.ts";

/** Where a child process finds a project's code. */
export interface CodeLocation {
  dir: string;
  /** Changes whenever the files may have. A child serves one for all its life. */
  id: string;
  /** Where the code runs. Default: the worker's own working folder. */
  cwd?: string;
  /** Added to the worker's environment. */
  env?: Record<string, string>;
  /** For a folder that may change. Without it, the child imports every code file in `pipelines/` as it finds it. */
  module?: PinnedModule;
}

/** A definition file and the project's files that it imports, as they were when it was loaded. Paths are absolute. */
export interface PinnedModule {
  file: string;
  /** These run, whatever is on disk by then. */
  texts: Record<string, string>;
  /** Those that Node reads by itself, each after the ones that it imports. */
  native: string[];
}

// Kept beside the code itself, so that a last good definition keeps its location along with its functions.
const locations = new WeakMap<object, CodeLocation>();
const builtIn = new WeakSet<TaskFunction>();

/** Notes where job types, and pipelines' maps of functions, were loaded from. */
export function locate(code: object[], location: CodeLocation): void {
  for (const each of code) locations.set(each, location);
}

/** Signalbox's own steps stay in the worker, also in a pipeline that a project extends. */
export function markBuiltIn(functions: Iterable<TaskFunction>): void {
  for (const each of functions) builtIn.add(each);
}

/** Undefined for what runs in the worker's own process: all that is built in, and what was handed in as a value. */
export function locationOf(
  { code, jobTypes, location }: Pick<Project, "code" | "jobTypes" | "location">,
  pipeline: string,
  { name, job }: TaskDefinition,
): CodeLocation | undefined {
  const type = jobTypes.get(job.type);
  if (type) return locations.get(type);
  const functions = code.get(pipeline);
  const run = functions?.get(name);
  if (run && builtIn.has(run)) return undefined;
  return location ?? (run && locations.get(functions!));
}
