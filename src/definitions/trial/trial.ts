import type { TaskContext, TaskFunction } from "../task-context.ts";
import { messageOf } from "../../model/errors.ts";
import { copyJson, type Json } from "../../model/json.ts";
import type { TaskDefinition } from "../../model/pipeline.ts";
import type { Project } from "../project.ts";
import { didYouMean } from "../../model/text/suggest.ts";
import { errorsIn, listProblems } from "../problems.ts";
import { render, renderSettings } from "../templates/templates.ts";
import { type RunContext, type RunOptions, trialContext } from "./trial-context.ts";

export interface TrialOptions extends RunOptions {
  /** The project folder. Default: SIGNALBOX_DIR, or the current one. */
  dir?: string;
  /** Stand-ins by task name: an output, an `Error` to fail with, or a function to run instead. */
  stubs?: Record<string, Json | Error | TaskFunction>;
}

export interface TrialTask {
  state: "succeeded" | "failed" | "upstream_failed" | "skipped";
  output: Json;
  error: string | null;
  logs: string[];
  /** What its job would have been started with, templates filled in. */
  settings: Json;
  env: Json;
}

export interface Trial {
  state: "succeeded" | "failed";
  tasks: Record<string, TrialTask>;
}

/** See `tryPipeline`. */
export async function runTrial(project: Project, name: string, options: TrialOptions): Promise<Trial> {
  const errors = errorsIn(project.problems);
  if (errors.length > 0) throw new Error(listProblems(errors, project.dir));
  const pipeline = project.pipelines.find((each) => each.name === name);
  if (!pipeline)
    throw new Error(`${project.dir} has no pipeline "${name}".${didYouMean(name, project.code.keys())}`);

  const code = new Map(project.code.get(name));
  const names = pipeline.tasks.map((task) => task.name);
  for (const [task, stub] of Object.entries(options.stubs ?? {})) {
    if (!names.includes(task)) throw new Error(`${name} has no task "${task}".${didYouMean(task, names)}`);
    code.set(
      task,
      typeof stub === "function" ? stub : () => (stub instanceof Error ? Promise.reject(stub) : stub),
    );
  }

  const run = trialContext(project, pipeline, options);
  const tasks: Trial["tasks"] = {};
  for (const task of pipeline.tasks)
    tasks[task.name] = await tryTask(task, code.get(task.name), { project, run, tasks });
  return {
    state: Object.values(tasks).some(({ state }) => state === "failed") ? "failed" : "succeeded",
    tasks,
  };
}

async function tryTask(
  task: TaskDefinition,
  work: TaskFunction | undefined,
  { project, run, tasks }: { project: Project; run: RunContext; tasks: Trial["tasks"] },
): Promise<TrialTask> {
  const result: TrialTask = {
    state: "succeeded",
    output: null,
    error: null,
    logs: [],
    settings: null,
    env: {},
  };
  const upstream = task.needs.map((need) => tasks[need]?.state);
  const failed = upstream.includes("failed") || upstream.includes("upstream_failed");
  const wanted = { always: true, failure: failed, success: !failed && !upstream.includes("skipped") };
  if (!wanted[task.if]) return { ...result, state: failed ? "upstream_failed" : "skipped" };

  const checkpoint: TaskContext["checkpoint"] = {
    value: undefined,
    save: async (value) => void (checkpoint.value = value),
  };
  const inputs = Object.fromEntries(
    Object.entries(task.inputs).map(([input, from]) => [input, tasks[from]?.output ?? null]),
  );
  try {
    result.settings = renderSettings(project.jobTypes.get(task.job.type) ?? {}, task.job.settings, {
      ...run,
      tasks,
    });
    result.env = render(task.env, { ...run, tasks });
    const log = (line: string): void => void result.logs.push(line);
    const output = await work?.({ task: task.name, inputs, log, progress: () => {}, checkpoint, ...run });
    // As in a real run, dependants get what survives being stored.
    return { ...result, output: copyJson(output) };
  } catch (error) {
    return { ...result, state: "failed", error: messageOf(error) };
  }
}
