import { setTimeout as sleep } from "node:timers/promises";
import { type Marks, wallClock } from "../harness/marks.ts";
import { spreadOf } from "../harness/statistics.ts";
import { type RunningSystem, taskCount } from "../systems/system.ts";
import { DIAMOND } from "./workloads.ts";

const TASKS = taskCount(DIAMOND);
const STALLED_MS = 60_000;

export interface Sustained {
  tasksPerSecond: number;
  /** From a run's submission to its last task. */
  p99Ms: number;
}

/** Keeps that many of the burst's runs open for so long: as each ends, another is submitted. */
export async function sustain(
  { startRun }: RunningSystem,
  marks: Marks,
  open: number,
  seconds: number,
): Promise<Sustained> {
  if (!startRun) throw new Error("This system's tasks do not note their run, so it cannot be sustained.");
  const submitted = new Map<string, number>();
  const ran = new Map<string, number[]>();
  const failures: unknown[] = [];
  let [started, ended] = [0, 0];

  function submit(start: NonNullable<typeof startRun>): void {
    const at = wallClock();
    started++;
    start("burst").then(
      (run) => submitted.set(run, at),
      (error: unknown) => failures.push(error),
    );
  }

  marks.clear();
  const end = wallClock() + seconds * 1000;
  let progressed = wallClock();
  do {
    while (wallClock() < end && started - ended < open) submit(startRun);
    await sleep(5);
    for (const { time, run } of marks.added()) {
      const times = ran.get(run) ?? [];
      ran.set(run, times);
      if (times.push(time) === TASKS) ended++;
      progressed = wallClock();
    }
    if (failures.length > 0) throw failures[0];
    if (wallClock() - progressed > STALLED_MS) throw new Error(`${started - ended} runs never ended.`);
  } while (wallClock() < end || ended < started || submitted.size < started);

  const latencies = [...submitted].map(([run, at]) => {
    const times = ran.get(run) ?? [];
    if (times.length !== TASKS) throw new Error(`Run ${run} ran ${times.length} tasks instead of ${TASKS}.`);
    return Math.max(...times) - at;
  });
  const inTime = [...ran.values()].flat().filter((time) => time <= end);
  return { tasksPerSecond: inTime.length / seconds, p99Ms: spreadOf(latencies).p99 };
}
