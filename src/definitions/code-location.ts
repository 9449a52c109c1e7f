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
  /** Of those that are transpiled. These texts run, whatever is on disk by then. */
  texts: Record<string, string>;
  /** Of those that Node reads by itself, which can only be checked. */
  hashes: Record<string, string>;
}
