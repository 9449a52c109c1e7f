import type { Logger } from "pino";
import { type Clock, SECOND } from "../../model/clock.ts";
import type { Duty } from "../../model/duty.ts";
import { isUnavailable } from "../storage/database.ts";

const DEFAULT_EVERY = 4 * SECOND;
// Wake-ups in a rush share one pass.
const WAKE_GAP = 20;
const RETRY_AFTER = SECOND;

/** Runs one duty's passes, one at a time: when woken, when it said more is due, and on its own timer. */
export class DutyLoop {
  readonly duty: Duty;
  /** What the last pass answered. */
  due: Date | undefined;
  readonly #clock: Clock;
  readonly #log: Logger;
  #timer: NodeJS.Timeout | undefined;
  #timerAt = Infinity;
  #last: Promise<unknown> = Promise.resolve();
  #lastBegan = 0;
  #stopped = false;
  #failing = false;
  #queued = false;

  constructor(duty: Duty, clock: Clock, log: Logger) {
    this.duty = duty;
    this.#clock = clock;
    this.#log = log.child({ duty: duty.name });
  }

  wake(): void {
    this.#passIn(this.#lastBegan + WAKE_GAP - performance.now());
  }

  /** One pass, after any that is under way. It answers with when more is due. */
  pass(): Promise<Date | undefined> {
    const pass = this.#last.then(() => {
      this.#queued = false;
      this.#lastBegan = performance.now();
      return this.#stopped ? undefined : this.duty.pass(this.#clock.now());
    });
    this.#last = pass.then(
      (next) => {
        this.#failing = false;
        this.due = next;
        const due = next ? next.getTime() - this.#clock.now().getTime() : Infinity;
        this.#passIn(Math.min(due, this.duty.every ?? DEFAULT_EVERY));
      },
      (err: unknown) => {
        if (!this.#failing || !isUnavailable(err))
          this.#log.error({ err }, "A pass failed and will be tried again");
        this.#failing = true;
        this.#passIn(RETRY_AFTER);
      },
    );
    return pass;
  }

  async stop(): Promise<void> {
    this.#stopped = true;
    clearTimeout(this.#timer);
    await this.#last;
  }

  #passIn(delay: number): void {
    const at = performance.now() + Math.max(0, delay);
    if (this.#stopped || this.#queued || at >= this.#timerAt) return;
    clearTimeout(this.#timer);
    this.#timerAt = at;
    this.#timer = setTimeout(
      () => {
        this.#timerAt = Infinity;
        this.#queued = true;
        this.pass().catch(() => {});
      },
      Math.max(0, delay),
    );
  }
}
