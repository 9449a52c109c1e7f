import { createHash } from "node:crypto";

/** A stream of numbers that depends only on the seed and its name, so the load and the faults do not disturb each other. */
export class Random {
  readonly #seed: string;
  #drawn = 0;

  constructor(seed: number, stream: string) {
    this.#seed = `${seed} ${stream}`;
  }

  between(low: number, high: number): number {
    const digest = createHash("sha256")
      .update(`${this.#seed} ${this.#drawn++}`)
      .digest();
    return low + (digest.readUInt32BE() / 2 ** 32) * (high - low);
  }

  pick<Item>(items: readonly Item[]): Item {
    return items[Math.floor(this.between(0, items.length))]!;
  }

  shuffled<Item>(items: Item[]): Item[] {
    return items
      .map((item) => ({ item, place: this.between(0, 1) }))
      .sort((a, b) => a.place - b.place)
      .map(({ item }) => item);
  }

  /** Deals from a shuffled deck holding each name as often as its weight, so that none stays away for long. */
  *deal<Name extends string>(weights: Record<Name, number>): Generator<Name, never> {
    const deck = (Object.keys(weights) as Name[]).flatMap((name) => Array<Name>(weights[name]).fill(name));
    for (;;) yield* this.shuffled(deck);
  }
}
