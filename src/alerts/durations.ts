/** What the latest successes took, in milliseconds. */
export interface Timing {
  /** From start to finish, shortest first. */
  work: number[];
  /** From being ready to starting, shortest first. */
  waits: number[];
}

export interface History extends Pick<Timing, "work"> {
  /** From slot to finish, shortest first. */
  lags: number[];
  tasks: Map<string, Timing>;
}

export const NO_TIMING: Timing = { work: [], waits: [] };

/** With fewer past runs than this, slowness alone raises no alarm. */
export const ENOUGH_HISTORY = 3;

/** Work that has outlasted its history is expected to overrun by this share again. */
const FURTHER_OVERRUN = 0.4;
/** Fewer long cases than this are mishaps, and say nothing of how long this one will be. */
const TELLING_SHARE = 0.25;

/** The median, or zero with no history. */
export function usual(sorted: number[]): number {
  const middle = (sorted.length - 1) / 2;
  return ((sorted[Math.floor(middle)] ?? 0) + (sorted[Math.ceil(middle)] ?? 0)) / 2;
}

/** How much longer something will take, judged by the past cases that lasted at least as long. */
export function remaining(sorted: number[], elapsed: number): number {
  if (sorted.length === 0) return 0;
  const longer = sorted.filter((sample) => sample > elapsed);
  const overrun = Math.max(0, elapsed - usual(sorted));
  const likePast = longer.length >= sorted.length * TELLING_SHARE ? usual(longer) - elapsed : 0;
  return Math.max(likePast, overrun * FURTHER_OVERRUN);
}
