// A limit that is far from full must not make processes take turns. They share its lock, and each adds its own change
// to the count as it commits. Whoever needs a waiter's place in line, or the last places, begins again with the whole lock.
import type { Sql } from "../../platform/storage/database.ts";
import type { LimitUse, Snapshot } from "../rules/snapshot.ts";
import { addToLimits } from "../tables/limits.ts";
import { limitLock, type Locks } from "./locks.ts";

const MOST_KNOWN = 10_000;

const isOnlyCounted = (use: LimitUse): boolean =>
  use.parked === 0 && use.cooling.length === 0 && use.dueAt === null;

/** The limits whose locks one transaction shares. */
export class SharedLimits {
  readonly #locks: Locks;
  /** The places that each had in use when it was loaded. */
  readonly #found = new Map<LimitUse, number>();

  constructor(locks: Locks) {
    this.#locks = locks;
  }

  adopt(use: LimitUse): void {
    if (!this.#locks.shares(limitLock(use.key))) return;
    this.#found.set(use, use.used);
    this.#check(use);
  }

  /** Of these changed limits, those that this transaction has to itself, and so may write whole. */
  leaveOut(uses: Iterable<LimitUse>): LimitUse[] {
    for (const use of this.#found.keys()) this.#check(use);
    return [...uses].filter((use) => !this.#found.has(use));
  }

  /** Send it last before the commit, since the others wait for these rows from then on. */
  async write(sql: Sql, { capacities }: Snapshot): Promise<void> {
    const changes = [...this.#found]
      .map(([{ key, used }, found]) => ({ key, change: used - found, capacity: capacities.get(key) }))
      .filter(({ change }) => change !== 0);
    if (changes.length === 0 || (await addToLimits(sql, changes))) return;
    throw this.#locks.stopSharing(changes.map(({ key }) => limitLock(key)));
  }

  /** After the commit: a limit that let work in, and still has half its places free, is shared next time. */
  learn({ capacities, limits }: Snapshot): void {
    const { shareable } = this.#locks;
    if (shareable.size > MOST_KNOWN) shareable.clear();
    for (const [key, capacity] of capacities) {
      const use = limits.get(key)!;
      if (isOnlyCounted(use) && use.used <= capacity / 2) shareable.add(limitLock(key));
      else shareable.delete(limitLock(key));
    }
  }

  #check(use: LimitUse): void {
    if (!isOnlyCounted(use)) throw this.#locks.stopSharing([limitLock(use.key)]);
  }
}
