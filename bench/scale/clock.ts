import { readFileSync, watch, writeFileSync } from "node:fs";
import { join } from "node:path";
import type { Clock } from "../../src/model/clock.ts";
import { wallClock } from "../harness/marks.ts";

/** The scale set always lives through the same night, so that its seeded database never goes out of date. */
export const MIDNIGHT = Date.parse("2027-03-05T00:00:00Z");
export const TODAY = "2027-03-05";
/** After the day's last sync. */
export const SEEDED_AT = MIDNIGHT - 4 * 60_000;

interface Setting {
  time: number;
  /** The real time at which it started running. It stands still without one. */
  since?: number;
}

/** One clock for the driver and the server, shared through a file. */
export class SharedClock implements Clock {
  #setting: Setting = { time: SEEDED_AT };
  readonly #path: string;

  constructor(folder: string) {
    this.#path = join(folder, "clock.json");
  }

  now(): Date {
    const { time, since } = this.#setting;
    return new Date(since === undefined ? time : time + wallClock() - since);
  }

  holdAt(time: number): void {
    this.#set({ time });
  }

  runFrom(time: number): void {
    this.#set({ time, since: wallClock() });
  }

  follow(): void {
    const read = (): void => {
      const text = readFileSync(this.#path, "utf8");
      // The file is empty for an instant while it is rewritten.
      if (text) this.#setting = JSON.parse(text) as Setting;
    };
    watch(this.#path, read).unref();
    read();
  }

  #set(setting: Setting): void {
    this.#setting = setting;
    writeFileSync(this.#path, JSON.stringify(setting));
  }
}
