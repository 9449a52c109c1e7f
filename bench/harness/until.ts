import { setTimeout as sleep } from "node:timers/promises";

const PATIENCE_MS = 180_000;

export async function until(what: string, holds: () => unknown, everyMs = 10): Promise<void> {
  const deadline = performance.now() + PATIENCE_MS;
  while (!(await holds())) {
    if (performance.now() > deadline) throw new Error(`Gave up waiting for ${what}.`);
    await sleep(everyMs);
  }
}
