/** The widths of a pipeline's stages; each task needs every task of the stage before. `[1, 3, 1]` is a diamond. */
export type Stages = number[];

export interface PythonLibraries {
  interpreter: string;
  /** Where each system finds the libraries, and `module`. */
  path: string[];
  /** Each task imports it before it notes the time. */
  module: string;
  /** Whether it has been imported already in the process that tasks are forked from. */
  preloaded: boolean;
}

export interface Setting {
  /** An empty folder and an empty database, both this system's alone. */
  folder: string;
  databaseUrl: string;
  redisUrl: string;
  /** The file that each task appends the time to. */
  marksPath: string;
  /** Each success of `upstream` must start `downstream`. */
  pipelines: Record<string, Stages>;
  /** For Python tasks that import libraries. */
  python?: PythonLibraries;
}

export interface RunningSystem {
  /** The working folder of all its processes. */
  home: string;
  /** Starts that many runs at once, each by its own request. */
  submit(pipeline: string, runs: number): Promise<unknown>;
  /** Starts one run, and returns the id that its tasks note. */
  startRun?: (pipeline: string) => Promise<string>;
  /** Resolves once the system has recorded the end of every run submitted. */
  settle(): Promise<unknown>;
  stop(): Promise<void>;
}

export type StartSystem = (setting: Setting) => Promise<RunningSystem>;

export const atOnce = <T>(count: number, work: () => Promise<T>): Promise<T[]> =>
  Promise.all(Array.from({ length: count }, work));

export const startingEach = (
  startRun: (pipeline: string) => Promise<string>,
): Pick<RunningSystem, "startRun" | "submit"> => ({
  startRun,
  submit: (pipeline, runs) => atOnce(runs, () => startRun(pipeline)),
});

export const taskCount = (stages: Stages): number => stages.reduce((sum, width) => sum + width);

export function tasksOf(stages: Stages): { name: string; needs: string[] }[] {
  const names = stages.map((width, stage) =>
    Array.from({ length: width }, (_, index) => `t${stage}-${index}`),
  );
  return names.flatMap((row, stage) => row.map((name) => ({ name, needs: names[stage - 1] ?? [] })));
}
