import { setTimeout as sleep } from "node:timers/promises";
import { MINUTE } from "../src/model/clock.ts";

/** Whether it came to hold in that time. */
export async function holdsWithin(time: number, holds: () => unknown): Promise<boolean> {
  for (const began = performance.now(); !(await holds()); await sleep(100))
    if (performance.now() - began > time) return false;
  return true;
}

/** For the run's own machinery, whose failure is no finding about Signalbox. */
export async function until(what: string, holds: () => unknown): Promise<void> {
  if (!(await holdsWithin(2 * MINUTE, holds))) throw new Error(`The run gave up waiting until ${what}.`);
}
