interface Waiting<Item> {
  item: Item;
  alone: boolean;
  resolve(result: unknown): void;
  reject(error: unknown): void;
}

const LARGEST_GROUP = 1000;

/** Calls that arrive while a commit is in flight share the next one: an idle system waits for nothing, a busy one pays once. */
export class GroupCommit<Item> {
  readonly #commit: (items: Item[]) => Promise<unknown[]>;
  readonly #failsAll: (error: unknown) => boolean;
  readonly #waiting: Waiting<Item>[] = [];
  #running: Promise<void> | undefined;

  /** `failsAll` knows the errors, such as an outage, that are no single item's fault. */
  constructor(commit: (items: Item[]) => Promise<unknown[]>, failsAll: (error: unknown) => boolean) {
    this.#commit = commit;
    this.#failsAll = failsAll;
  }

  add<Result>(item: Item, alone: boolean): Promise<Result> {
    return new Promise((resolve, reject) => {
      this.#waiting.push({ item, alone, resolve, reject });
      this.#running ??= this.#drain();
    });
  }

  async idle(): Promise<void> {
    await this.#running;
  }

  async #drain(): Promise<void> {
    do {
      // Lets callers that this same turn of the event loop has woken join in.
      await new Promise(setImmediate);
      const firstAlone = this.#waiting.findIndex((entry) => entry.alone);
      const size = firstAlone < 0 ? LARGEST_GROUP : Math.min(Math.max(firstAlone, 1), LARGEST_GROUP);
      await this.#run(this.#waiting.splice(0, size));
    } while (this.#waiting.length > 0);
    this.#running = undefined;
  }

  async #run(group: Waiting<Item>[]): Promise<void> {
    try {
      const results = await this.#commit(group.map((entry) => entry.item));
      for (const [index, entry] of group.entries()) entry.resolve(results[index]);
    } catch (error) {
      if (this.#failsAll(error))
        for (const entry of [...group, ...this.#waiting.splice(0)]) entry.reject(error);
      else if (group.length === 1) group[0]!.reject(error);
      else {
        // Halving finds the item at fault in a few commits, where trying each alone would take one for each.
        await this.#run(group.slice(0, group.length >> 1));
        await this.#run(group.slice(group.length >> 1));
      }
    }
  }
}
