/** Everything but leases and network pacing takes its time from here, so that tests and the demo can move it. */
export interface Clock {
  now(): Date;
  /** It moves only when it is set. */
  readonly standing?: boolean;
}

export const systemClock: Clock = { now: () => new Date() };

export const SECOND = 1000;
export const MINUTE = 60 * SECOND;
export const HOUR = 60 * MINUTE;
export const DAY = 24 * HOUR;

export function later(time: Date, milliseconds: number): Date {
  return new Date(time.getTime() + milliseconds);
}

export function earliest(times: Iterable<Date | null | undefined>): Date | undefined {
  let first: Date | undefined;
  for (const time of times) if (time && (!first || time < first)) first = time;
  return first;
}
