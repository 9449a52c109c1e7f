// What a project's tests get from `import { … } from "signalbox/testing"`.

import { readProject } from "./built-in.ts";
import { runTrial, type Trial, type TrialOptions } from "./definitions/trial/trial.ts";

export type { Trial, TrialOptions, TrialTask } from "./definitions/trial/trial.ts";

/**
 * Runs one pipeline of a project in this process, with no database, queue or Slack: each task once, in order.
 * Code tasks really run. Other jobs never start, and succeed with no output unless stubbed.
 * Rejects if the project has any error.
 */
export async function tryPipeline(name: string, options: TrialOptions = {}): Promise<Trial> {
  return runTrial(
    await readProject(options.dir ?? process.env.SIGNALBOX_DIR ?? ".", [], options.environment),
    name,
    options,
  );
}
