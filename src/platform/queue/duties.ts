import type { Logger } from "pino";
import { type Clock, earliest } from "../../model/clock.ts";
import type { Duty } from "../../model/duty.ts";
import { DutyLoop } from "./duty-loop.ts";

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
