import type { PinnedModule } from "../../../definitions/code-location.ts";
import { importPinned, type ModuleExports } from "../../../definitions/files/module-file.ts";
import type { JobType } from "../../../definitions/job-type.ts";
import { errorsIn, listProblems } from "../../../definitions/project.ts";
import type { TaskFunction } from "../../../definitions/task-context.ts";
import { messageOf } from "../../../model/errors.ts";
import { currentAttempt } from "./link.ts";

/** What `import "signalbox"` means, for code with these texts. Without them it must be all of it. */
export type Api = (texts?: string[]) => Promise<object>;

interface Loaded {
  code: Map<unknown, ReadonlyMap<string, TaskFunction>>;
  jobTypes: JobType[];
  /** Why something may be missing. */
  problems: string;
}

/** The code of one location. A file is imported when a call first needs it. */
export class ProjectCode {
  readonly #dir: string;
  readonly #api: Api;
  readonly #modules = new Map<string, PinnedModule>();
  readonly #loaded = new Map<string | undefined, Promise<Loaded>>();

  constructor(dir: string, api: Api) {
    this.#dir = dir;
    this.#api = api;
  }

  add(module: PinnedModule): void {
    this.#modules.set(module.file, module);
  }

  async task(file: string | undefined, pipeline: string, task: string): Promise<TaskFunction> {
    const { code, problems } = await this.#load(file);
    const found = code.get(pipeline)?.get(task);
    if (found) return found;
    throw new Error(`The project's code has no function for "${task}" of ${pipeline}.\n${problems}`.trim());
  }

  async jobType(file: string | undefined, name: string): Promise<JobType> {
    const { jobTypes, problems } = await this.#load(file);
    const found = jobTypes.find((type) => type.name === name);
    if (found) return found;
    throw new Error(`The project's code has no job type "${name}".\n${problems}`.trim());
  }

  #load(file: string | undefined): Promise<Loaded> {
    if (this.#loaded.has(file)) return this.#loaded.get(file)!;
    // What a file starts as it loads belongs to no task.
    const loading = currentAttempt.run(undefined, async () => {
      try {
        const {
          sources,
          jobTypes,
          problems = "",
        } = await (file ? this.#importFile(file) : this.#importFolder());
        return { code: new Map(sources.map(({ spec, code }) => [spec.name, code])), jobTypes, problems };
      } catch (error) {
        this.#loaded.delete(file);
        throw new Error(
          `Its code could not be loaded. If the project's files have changed, reload it. ${messageOf(error)}`,
        );
      }
    });
    this.#loaded.set(file, loading);
    return loading;
  }

  async #importFile(file: string): Promise<ModuleExports & { problems?: string }> {
    const module = this.#modules.get(file)!;
    return importPinned(this.#dir, await this.#api(Object.values(module.texts)), module);
  }

  async #importFolder(): Promise<ModuleExports & { problems?: string }> {
    const { readProjectFiles } = await import("../../../definitions/files/project-files.ts");
    const { sources, jobTypes, problems } = await readProjectFiles(this.#dir, () => this.#api());
    return {
      sources: sources.map(({ source }) => source),
      jobTypes: jobTypes.map(({ type }) => type),
      problems: listProblems(errorsIn(problems)),
    };
  }
}
