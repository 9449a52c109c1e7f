import type { Logger } from "pino";
import { type Clock, earliest, SECOND } from "../../model/clock.ts";
import type { Duty } from "../../model/duty.ts";
import { isUnavailable } from "../storage/database.ts";

const DEFAULT_EVERY = 4 * SECOND;
// Wake-ups in a rush share one pass.
const WAKE_GAP = 20;
const RETRY_AFTER = SECOND;

/** Runs one duty's passes, one at a time: when woken, when it said more is due, and on its own timer. */
class DutyLoop {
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
    const wait = Math.max(0, delay);
    const at = performance.now() + wait;
    if (this.#stopped || this.#queued || at >= this.#timerAt) return;
    clearTimeout(this.#timer);
    this.#timerAt = at;
    this.#timer = setTimeout(() => {
      this.#timerAt = Infinity;
      this.#queued = true;
      this.pass().catch(() => {});
    }, wait);
  }
}

/** The duties that this process runs. Each has a loop of its own, so a slow one holds up no other. */
export class Duties {
  readonly wakers = new Map<string, () => void>();
  readonly #loops: DutyLoop[];
  readonly #clock: Clock;
  readonly #woken = new Set<DutyLoop>();

  constructor(duties: Duty[], clock: Clock, log: Logger) {
    this.#clock = clock;
    this.#loops = duties.map((duty) => new DutyLoop(duty, clock, log));
    for (const loop of this.#loops) {
      this.wakers.set(loop.duty.name, () => {
        this.#woken.add(loop);
        loop.wake();
      });
    }
  }

  start(): void {
    for (const loop of this.#loops) loop.wake();
  }

  /**
   * For a clock that is moved by hand: passes until nothing is due and no duty has woken another. With `only`, the
   * duties it does not name pass only if they were woken or said they would be due.
   */
  async runUntilQuiet(only?: string[]): Promise<Date | undefined> {
    const isDue = ({ due }: DutyLoop): boolean => due !== undefined && due <= this.#clock.now();
    for (const loop of this.#loops) {
      if (!only || only.includes(loop.duty.name) || isDue(loop)) this.#woken.add(loop);
    }
    // A set is iterated in order of insertion, so a duty woken meanwhile comes round again.
    for (const loop of this.#woken) {
      this.#woken.delete(loop);
      await loop.pass();
      if (isDue(loop)) this.#woken.add(loop);
    }
    return earliest(this.#loops.map((loop) => loop.due));
  }

  async stop(): Promise<void> {
    await Promise.all(this.#loops.map((loop) => loop.stop()));
  }
}
