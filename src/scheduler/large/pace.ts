import { setTimeout as sleep } from "node:timers/promises";
import type { Batch } from "../engine/batch.ts";
import { Engine } from "../engine/engine.ts";

/** How long a step may keep every other transition waiting, in milliseconds. */
const AIM = 15;
const LARGEST = 1000;
/** Of a step's time. Whoever waited for it has a few commits of their own to make. */
const REST = 0.5;

/** Sizes the transactions of long work by how long the last one took, whatever its rows weigh and the machine can do. */
export class Pace {
  readonly #engine: Engine;
  readonly #least: number;
  #size: number;
  #quickest = Infinity;

  constructor(engine: Engine, least: number) {
    this.#engine = engine;
    this.#least = this.#size = least;
  }

  /** One transaction. `work` handles up to `size` rows, and says whether more are left; so does this. */
  async step(work: (batch: Batch, size: number) => Promise<boolean>): Promise<boolean> {
    let began = 0;
    const more = await Engine.transact(this.#engine, (batch) => {
      began = performance.now();
      return work(batch, this.#size);
    });
    if (!more) {
      this.#size = this.#least;
      return false;
    }
    const took = performance.now() - began;
    this.#quickest = Math.min(this.#quickest, took);
    // Far from the database even the smallest step takes longer than the aim, and would be nearly all waiting.
    const growth = Math.min(2, Math.max(AIM, 1.5 * this.#quickest) / took);
    this.#size = Math.max(this.#least, Math.min(LARGEST, Math.round(this.#size * growth)));
    await sleep(Math.min(took, 4 * AIM) * REST);
    return true;
  }
}
