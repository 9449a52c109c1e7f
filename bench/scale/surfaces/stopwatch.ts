import { type Spread, spreadOf } from "../../harness/statistics.ts";

export interface Timings {
  /** Milliseconds, slowest first. */
  each: Record<string, Spread>;
  all: Spread;
  /** An error is not a timing: these are left out of the figures. */
  failed: Record<string, string>;
  /** What the product has and the benchmark does not try. */
  untried: string[];
}

export class Stopwatch {
  readonly #samples = new Map<string, number[]>();
  readonly #failed: Record<string, string> = {};

  async time<T>(name: string, work: () => Promise<T>): Promise<T | undefined> {
    const started = performance.now();
    try {
      const result = await work();
      this.#samples.set(name, [...(this.#samples.get(name) ?? []), performance.now() - started]);
      return result;
    } catch (error) {
      this.#failed[name] = String(error).slice(0, 500);
      console.log(`    FAILED ${name}: ${this.#failed[name]}`);
      return undefined;
    }
  }

  /** Each of `expected` should be the first words of some name that was timed. */
  timings(expected: string[]): Timings {
    const tried = [...this.#samples.keys(), ...Object.keys(this.#failed)];
    const each = [...this.#samples].map(([name, samples]) => [name, spreadOf(samples)] as const);
    return {
      each: Object.fromEntries(each.sort(([, a], [, b]) => b.median - a.median)),
      all: spreadOf([...this.#samples.values()].flat()),
      failed: this.#failed,
      untried: expected.filter((start) => !tried.some((name) => `${name} `.startsWith(`${start} `))),
    };
  }
}
