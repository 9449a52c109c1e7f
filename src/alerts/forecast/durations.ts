/** What the latest successes took, in milliseconds. */
export interface Timing {
  /** From start to finish, shortest first. */
  work: number[];
  /** From being ready to starting, shortest first. */
  waits: number[];
}

export interface DurationHistory extends Pick<Timing, "work"> {
  /** From slot to finish, shortest first. */
  lags: number[];
  tasks: Map<string, Timing>;
}

export const NO_TIMING: Timing = { work: [], waits: [] };

/** With fewer past runs than this, slowness alone raises no alarm. */
export const ENOUGH_HISTORY = 3;
/** With fewer past repairs than this, a failure is taken to last. */
export const ENOUGH_REPAIRS = 5;

/** The median, or zero with no history. */
export function usual(sorted: number[]): number {
  const middle = (sorted.length - 1) / 2;
  return ((sorted[Math.floor(middle)] ?? 0) + (sorted[Math.ceil(middle)] ?? 0)) / 2;
}
