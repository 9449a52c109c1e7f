export type Fault =
  /** HTTP 429, with this many seconds in `Retry-After`. */
  | { rateLimit: number }
  | { status: number }
  /** `ok: false` with this code. */
  | { error: string }
  /** The call takes effect, then the connection is cut. */
  | { loseReply: true }
  /** The connection is cut before the call takes effect. */
  | { disconnect: true }
  | { delayMs: number };

export type Arguments = Record<string, unknown>;

interface Plan {
  method: string;
  fault: Fault;
  times: number;
  when: (args: Arguments) => boolean;
}

/** Failures that a test has asked for. */
export class Faults {
  #plans: Plan[] = [];
  #repeatDelivery = false;

  /** `method` is a Web API method, `response_url`, or `*` for all of them. */
  inject(method: string, fault: Fault, options: Partial<Pick<Plan, "times" | "when">> = {}): void {
    this.#plans.push({ method, fault, times: 1, when: () => true, ...options });
  }

  /** Every call gets HTTP 503 until `clear`. */
  outage(): void {
    this.inject("*", { status: 503 }, { times: Infinity });
  }

  /** The next command, interaction or event reaches the app twice. */
  repeatNextDelivery(): void {
    this.#repeatDelivery = true;
  }

  clear(): void {
    this.#plans = [];
    this.#repeatDelivery = false;
  }

  take(method: string, args: Arguments): Fault | undefined {
    const plan = this.#plans.find(
      (each) => each.times > 0 && [method, "*"].includes(each.method) && each.when(args),
    );
    if (plan) plan.times -= 1;
    return plan?.fault;
  }

  takeRepeat(): boolean {
    const repeat = this.#repeatDelivery;
    this.#repeatDelivery = false;
    return repeat;
  }
}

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

/** An `ok: false` answer. `code` is Slack's own error code. */
export class SlackError extends Error {
  readonly code: string;
  readonly details: string[];

  constructor(code: string, details: string[] = []) {
    super([code, ...details].join(": "));
    this.code = code;
    this.details = details;
  }
}
