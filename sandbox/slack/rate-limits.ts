export const TIER = { 2: 20, 3: 50, 4: 100 };

export interface Allowance {
  key: string;
  calls: number;
  perMs: number;
}

/** Slack promises only its stated rates, so the sandbox allows no burst beyond them. */
export class RateLimits {
  enabled: boolean;
  readonly #now: () => number;
  readonly #recent = new Map<string, number[]>();

  constructor(enabled: boolean, now: () => number) {
    this.enabled = enabled;
    this.#now = now;
  }

  /** Counts a call and returns 0, or else returns the seconds to wait. */
  admit(allowances: Allowance[]): number {
    if (!this.enabled) return 0;
    const now = this.#now();
    const windows = allowances.map(({ key, calls, perMs }) => {
      const times = (this.#recent.get(key) ?? []).filter((time) => time > now - perMs);
      return { key, times, waitMs: times.length < calls ? 0 : (times[0] ?? now) + perMs - now };
    });
    const waitMs = Math.max(0, ...windows.map((window) => window.waitMs));
    if (waitMs === 0) for (const { key, times } of windows) this.#recent.set(key, [...times, now]);
    return Math.ceil(waitMs / 1000);
  }
}
