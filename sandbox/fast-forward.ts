import { setTimeout as sleep } from "node:timers/promises";
import { ALERTS_DUTY } from "../src/alerts/work.ts";
import type { Signalbox } from "../src/app.ts";
import { TICK } from "../src/scheduler/index.ts";
import type { Clock } from "../src/model/clock.ts";
import { isAnyWorkerBusy } from "../src/scheduler/tables/workers.ts";

/** The other duties say when they are due, or are woken; passing them at every step would only add to the wait. */
export const POLLING_DUTIES = [TICK, ALERTS_DUTY];

/** A clock that stands still until it is set. */
export class ManualClock implements Clock {
  #now: Date;

  constructor(now: Date) {
    this.#now = now;
  }

  get standing(): boolean {
    return true;
  }

  now(): Date {
    return new Date(this.#now);
  }

  set(now: Date): void {
    this.#now = now;
  }
}

/** Waits until no worker has anything to do and no duty is due. Says when one next will be. */
export async function settle(app: Signalbox, only?: string[]): Promise<Date | undefined> {
  const { db, engine } = app.services;
  for (;;) {
    for (let pause = 2; await isAnyWorkerBusy(db); pause = Math.min(2 * pause, 25)) await sleep(pause);
    await engine.idle();
    const commits = engine.commits;
    const next = await app.tick(only);
    // Work that began during the tick may have left more for the duties.
    if (engine.commits === commits && !(await isAnyWorkerBusy(db))) return next;
  }
}

/** Lives through the time until `end`, stopping wherever something is due. `only` names the duties to ask at every stop. */
export async function liveUntil(
  app: Signalbox,
  clock: ManualClock,
  end: Date,
  only?: string[],
): Promise<void> {
  for (let next = await settle(app, only); clock.now() < end; next = await settle(app, only)) {
    clock.set(next && next < end ? next : end);
  }
}
