import { expect } from "vitest";

/** Holds tasks where a test wants them. A task calls `await gates.pass(name, signal)`; the test opens it when ready. */
export function makeGates() {
  const waiting = new Map<string, () => void>();
  const entered: string[] = [];
  let allOpen = false;
  return {
    /** Every name that has come, in order. */
    entered,
    inside: () => [...waiting.keys()],
    pass(name: string, signal?: AbortSignal) {
      entered.push(name);
      if (allOpen) return Promise.resolve();
      return new Promise<void>((resolve) => {
        waiting.set(name, resolve);
        signal?.addEventListener("abort", () => resolve());
      }).finally(() => waiting.delete(name));
    },
    reached: (name: string) => expect.poll(() => waiting.has(name)).toBe(true),
    async open(name: string) {
      await this.reached(name);
      waiting.get(name)!();
    },
    openAll() {
      allOpen = true;
      for (const resolve of waiting.values()) resolve();
    },
  };
}
