import { type Consumer, type Delivery, deliveryId, type Offer } from "../../platform/queue/queue.ts";
import type { Claim } from "../../scheduler/index.ts";

/** How long an offer may wait for a place here before the other workers hear of it. */
export const KEEP_FOR = 250;
const MOST_KEPT = 1000;

/** `since` is by `performance.now()`. */
type Kept = Offer & { since: number };

export interface Outlets {
  /** Gives offers to BullMQ. */
  send(offers: Offer[]): void;
  /** Asks for a commit, in which kept offers can be claimed. */
  claimKept(): void;
}

/**
 * A worker's places for one queue. Tasks reach them through BullMQ, or straight from a commit of this process. The
 * second way is open only while BullMQ has no task waiting, so that none is overtaken.
 */
export class Places {
  readonly #size: number;
  readonly #consumer: Pick<Consumer, "isIdle">;
  readonly #outlets: Outlets;
  #used = 0;
  /** One for each of BullMQ's deliveries that was given back for want of a place. */
  readonly #turnedAway: (() => void)[] = [];
  #lastDeliveredPriority = Infinity;
  /** Offers that BullMQ has not been given, best first. */
  #kept: Kept[] = [];
  #asked = new Set<Offer>();
  #timer: NodeJS.Timeout | undefined;

  constructor(size: number, consumer: Pick<Consumer, "isIdle" | "whenIdle">, outlets: Outlets) {
    this.#size = size;
    this.#consumer = consumer;
    this.#outlets = outlets;
    consumer.whenIdle(() => this.#fill());
  }

  /** Call the result to give the place back. Only its first call counts. */
  take(): () => void {
    let held = true;
    this.#used++;
    return () => {
      if (!held) return;
      held = false;
      this.#used--;
      this.#turnedAway.shift()?.();
    };
  }

  /** Undefined if a delivery from BullMQ may have a place. Otherwise it goes back, and this says when to ask for another. */
  turnAway(priority: number): Promise<void> | undefined {
    this.#lastDeliveredPriority = priority;
    const outranked = this.#kept.length > 0 && this.#kept[0]!.priority < priority;
    if (outranked) this.sendKept();
    if (this.#used >= this.#size) return new Promise((resolve) => this.#turnedAway.push(resolve));
    return outranked ? Promise.resolve() : undefined;
  }

  wanted(): Delivery[] {
    const wanted = this.#kept.slice(0, this.#free());
    this.#asked = new Set(wanted);
    return wanted;
  }

  /** Goes down the kept offers and the new ones, best first. One that `suits` refuses still has a place left for it. */
  choose(offers: Claim[], suits: (offer: Claim) => boolean): Claim[] {
    const fresh = new Map(offers.map((offer) => [deliveryId(offer.task), offer]));
    const loaded = new Map<Offer, Claim>();
    for (const kept of this.#asked) {
      const id = deliveryId(kept);
      if (fresh.has(id)) loaded.set(kept, fresh.get(id)!);
      fresh.delete(id);
    }
    // One that was asked for and did not come is no longer on offer.
    const kept = this.#kept.filter((one) => loaded.has(one) || !this.#asked.has(one));
    for (const offer of fresh.values()) loaded.set(offer.task, offer);
    const line = byPriority<Offer>([...kept, ...[...fresh.values()].map(({ task }) => task)]);
    const first = line.slice(0, this.#free()).filter((one) => loaded.has(one));
    const chosen = new Set(first.filter((one) => suits(loaded.get(one)!)));
    this.#kept = kept.filter((one) => !chosen.has(one));
    if (first.some((one) => this.#asked.has(one) && !chosen.has(one))) this.sendKept();
    return [...chosen].map((one) => loaded.get(one)!);
  }

  /** All of the offers or none. While BullMQ has tasks waiting, only offers that would come after those can wait here. */
  keep(offers: Offer[]): boolean {
    if (this.#kept.length + offers.length > MOST_KEPT) return false;
    if (!this.isOpen && offers.some(({ priority }) => priority < this.#lastDeliveredPriority)) return false;
    const since = performance.now();
    const more = offers.map(({ runId, name, turn, queue, priority }) => ({
      runId,
      name,
      turn,
      queue,
      priority,
      since,
    }));
    this.#kept = byPriority([...this.#kept, ...more]);
    if (!this.#timer) this.#timer = setTimeout(() => this.#sendIfOverdue(), KEEP_FOR).unref();
    this.#fill();
    return true;
  }

  sendKept(): void {
    this.#outlets.send(this.#kept.splice(0));
  }

  get isOpen(): boolean {
    return this.#turnedAway.length === 0 && this.#consumer.isIdle();
  }

  #free(): number {
    return this.isOpen ? this.#size - this.#used : 0;
  }

  #fill(): void {
    if (this.#kept.length > 0 && this.#free() > 0) this.#outlets.claimKept();
  }

  #sendIfOverdue(): void {
    this.#timer = undefined;
    if (this.#kept.length === 0) return;
    const left = Math.min(...this.#kept.map(({ since }) => since)) + KEEP_FOR - performance.now();
    if (left <= 0) this.sendKept();
    else this.#timer = setTimeout(() => this.#sendIfOverdue(), left).unref();
  }
}

/** Equals stay in the order that they came in, as they do in BullMQ. */
function byPriority<One extends Offer>(offers: One[]): One[] {
  return offers.sort((a, b) => a.priority - b.priority);
}
