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
