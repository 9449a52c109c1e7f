import { type Marks, wallClock } from "../harness/marks.ts";
import { type RunningSystem, type Stages, taskCount } from "../systems/system.ts";

export interface Sizes {
  /** Tasks in the chain. */
  chain: number;
  /** Tasks in the middle of the fan. */
  fan: number;
  /** Runs in the burst. */
  burst: number;
}

export interface Trial {
  system: Pick<RunningSystem, "submit" | "settle">;
  marks: Marks;
  sizes: Sizes;
}

export const DIAMOND = [1, 3, 1];

export function pipelinesOf({ chain, fan }: Sizes): Record<string, Stages> {
  return {
    chain: Array<number>(chain).fill(1),
    fan: [1, fan, 1],
    burst: DIAMOND,
    upstream: [1],
    downstream: [1],
  };
}

/** Submits runs, checks that exactly `tasks` tasks ran, and says how many milliseconds passed. */
async function timeRuns(
  { system, marks }: Omit<Trial, "sizes">,
  pipeline: string,
  runs: number,
  tasks: number,
): Promise<{ firstToLast: number; submissionToLast: number }> {
  marks.clear();
  const submitted = wallClock();
  await system.submit(pipeline, runs);
  await marks.reach(tasks);
  await system.settle();
  const times = marks.read();
  if (times.length !== tasks) throw new Error(`${pipeline} ran ${times.length} tasks instead of ${tasks}.`);
  return { firstToLast: times.at(-1)! - times[0]!, submissionToLast: times.at(-1)! - submitted };
}

async function tasksPerSecond(trial: Trial, pipeline: string, runs: number, tasks: number): Promise<number> {
  return (tasks / (await timeRuns(trial, pipeline, runs, tasks)).submissionToLast) * 1000;
}

/** Each takes one sample. */
export const WORKLOADS = {
  chain: async (trial: Trial): Promise<number> =>
    (await timeRuns(trial, "chain", 1, trial.sizes.chain)).firstToLast / (trial.sizes.chain - 1),
  fan: (trial: Trial): Promise<number> => tasksPerSecond(trial, "fan", 1, trial.sizes.fan + 2),
  burst: (trial: Trial): Promise<number> =>
    tasksPerSecond(trial, "burst", trial.sizes.burst, trial.sizes.burst * taskCount(DIAMOND)),
  cross: async (trial: Trial): Promise<number> => (await timeRuns(trial, "upstream", 1, 2)).firstToLast,
};

export type Workload = keyof typeof WORKLOADS;
