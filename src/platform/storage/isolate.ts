// One row that cannot be handled must not keep a duty from the others.
import type { Logger } from "pino";
import { MINUTE } from "../../model/clock.ts";
import { isUnavailable, type Transaction } from "./database.ts";

/** How long a row that could not be handled is left alone. */
export const SET_ASIDE_FOR = MINUTE;

/** Does `work` on all the items or, if that fails, on halves. Logs and returns those that fail alone. */
export async function inHalves<Item>(
  log: Logger,
  what: string,
  items: Item[],
  work: (items: Item[]) => Promise<unknown>,
): Promise<Item[]> {
  if (items.length === 0) return [];
  try {
    await work(items);
    return [];
  } catch (err) {
    if (isUnavailable(err)) throw err;
    if (items.length === 1) {
      log.error({ err, row: namesIn(items[0]) }, `Could not handle ${what}; the others go on`);
      return items;
    }
    const middle = items.length >> 1;
    const first = await inHalves(log, what, items.slice(0, middle), work);
    return [...first, ...(await inHalves(log, what, items.slice(middle), work))];
  }
}

/** Enough to find the row by, and none of people's values. */
function namesIn(item: unknown): unknown {
  if (typeof item !== "object" || item === null) return item;
  const { id, runId, pipeline, task, recipient } = item as Record<string, unknown>;
  return { id, runId, pipeline, task, recipient };
}

/** The same inside a transaction: what a failed try wrote is undone, and the rest is kept. */
export function inSavepoints<Item>(
  { log, tx }: { log: Logger; tx: Transaction },
  what: string,
  items: Item[],
  work: (items: Item[]) => Promise<unknown>,
): Promise<Item[]> {
  return inHalves(log, what, items, async (some) => {
    await tx.query("savepoint isolated");
    try {
      await work(some);
    } catch (error) {
      if (!isUnavailable(error)) await tx.query("rollback to savepoint isolated; release savepoint isolated");
      throw error;
    }
    await tx.query("release savepoint isolated");
  });
}

/** For rows that stay due until they are handled: it remembers the bad ones, and leaves them out for a while. */
export class SetAside {
  readonly #log: Logger;
  readonly #what: string;
  readonly #until = new Map<string, number>();

  constructor(log: Logger, what: string) {
    this.#log = log;
    this.#what = what;
  }

  /** How many rows are left out now. A search with a limit must look that much further. */
  get size(): number {
    return this.#until.size;
  }

  /** `work` is one transaction, which first asks `takes` about each row that it finds. False if it took none. */
  async run(work: (takes: (key: string) => boolean) => Promise<unknown>): Promise<boolean> {
    for (const [key, until] of this.#until) if (until <= performance.now()) this.#until.delete(key);
    const taken: string[] = [];
    try {
      await work((key) => !this.#until.has(key) && taken.push(key) > 0);
    } catch (error) {
      if (isUnavailable(error) || taken.length === 0) throw error;
      const bad = await inHalves(this.#log, this.#what, taken, (keys) => {
        const half = new Set(keys);
        return work((key) => half.has(key));
      });
      for (const key of bad) this.#until.set(key, performance.now() + SET_ASIDE_FOR);
    }
    return taken.length > 0;
  }
}
