import type { Logger } from "pino";
import { type Clock, earliest } from "../model/clock.ts";
import type { Duty } from "../model/duty.ts";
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

  /** For a clock that is moved by hand: passes until nothing is due and no duty has woken another. */
  async runUntilQuiet(): Promise<Date | undefined> {
    const next = new Map<DutyLoop, Date | undefined>();
    for (const loop of this.#loops) this.#woken.add(loop);
    // A set is iterated in order of insertion, so a duty woken meanwhile comes round again.
    for (const loop of this.#woken) {
      this.#woken.delete(loop);
      const due = await loop.pass();
      next.set(loop, due);
      if (due && due <= this.#clock.now()) this.#woken.add(loop);
    }
    return earliest(next.values());
  }

  async stop(): Promise<void> {
    await Promise.all(this.#loops.map((loop) => loop.stop()));
  }
}
