export interface Spread {
  median: number;
  min: number;
  max: number;
  p99: number;
  samples: number[];
}

export function spreadOf(samples: number[]): Spread {
  const sorted = samples.toSorted((a, b) => a - b);
  const at = (share: number): number => sorted[Math.ceil(share * sorted.length) - 1] ?? NaN;
  const median = (at(0.5) + (sorted[Math.floor(sorted.length / 2)] ?? NaN)) / 2;
  return { median, min: sorted[0] ?? NaN, max: at(1), p99: at(0.99), samples };
}

export const figure = (value: number): string => value.toLocaleString("en", { maximumSignificantDigits: 3 });

export function describeSpread({ median, min, max }: Spread): string {
  return min === max ? figure(median) : `${figure(median)} (${figure(min)} to ${figure(max)})`;
}

/** One sample after another, so that they do not disturb each other. */
export async function repeat(times: number, sample: (index: number) => Promise<number>): Promise<Spread> {
  const samples: number[] = [];
  for (let index = 0; index < times; index++) samples.push(await sample(index));
  return spreadOf(samples);
}

export async function millisecondsOf(work: () => Promise<unknown>): Promise<number> {
  const started = performance.now();
  await work();
  return performance.now() - started;
}
