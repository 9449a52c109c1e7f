import { setTimeout as sleep } from "node:timers/promises";
import { DelayedError, type Queue as Producer, type Processor, WaitingError, type Worker } from "bullmq";
import type { Logger } from "pino";
import type { Duty } from "../../model/duty.ts";
import type { Task, TaskRef } from "../../model/task.ts";
import type { Backend } from "./backend.ts";
import { FULL } from "./redis-probe.ts";
import { MINUTE } from "../../model/clock.ts";
import { messageOf } from "../../model/errors.ts";
import { groupedBy } from "../../model/group-by.ts";

export type Offer = Pick<Task, "runId" | "name" | "turn" | "queue" | "priority">;

/** All that a BullMQ job holds. Postgres has the rest, and decides at the claim whether the task is still to run. */
export interface Delivery extends TaskRef {
  turn: number;
}

export function deliveryId({ runId, turn, name }: Delivery): string {
  return `t${runId}-${turn}-${encodeURIComponent(name)}`;
}

export interface Consumer {
  /** Takes no more jobs. Those in hand go on. */
  pause(): Promise<void>;
  /** It is waiting for a job, and as far as this process can tell, the queue has none. */
  isIdle(): boolean;
  /** Calls the listener whenever it may have become so. */
  whenIdle(listener: () => void): void;
}

/**
 * What a consumer does with a delivery. Nothing: it is dealt with. A number: deliver it again in so many milliseconds,
 * perhaps elsewhere. `fullUntil`: put it back at the head of the queue, and take one job fewer until then.
 */
export type Handled = undefined | number | { fullUntil: Promise<void> };

const FORGET = { removeOnComplete: true, removeOnFail: true };
const JOBS_IN_CALL = 1000;
// How long fewer jobs are queued after Redis was full, and how few at least.
const SPARING_FOR = 10 * MINUTE;
const LEAST_ROOM = 100;
// Wake-ups for another process are sent at most this often.
const WAKE_GAP = 10;

/** BullMQ as Signalbox uses it: ready tasks and wake-ups, to whichever machine is free. Losing any of it loses no work. */
export class Queue {
  readonly #backend: Backend;
  readonly #log: Logger;
  readonly #lease: number;
  readonly #producers = new Map<string, Producer>();
  readonly #consumers: Worker[] = [];
  readonly #wakeConsumers: Worker[] = [];
  readonly #wakers = new Map<string, () => void>();
  /** Each with its queue's name. */
  readonly #sending = new Map<Promise<unknown>, string>();
  /** By queue. A consumer may drain it before the reply to the sending has been read. */
  readonly #onSent = new Map<string, () => void>();
  /** By queue: how many jobs may be added at once, since Redis was full. */
  readonly #room = new Map<string, { jobs: number; until: number }>();
  readonly #emptying = new Set<string>();
  #warnedAt = -Infinity;
  #closed = false;

  constructor(backend: Backend, lease: number, log: Logger) {
    this.#backend = backend;
    this.#lease = lease;
    this.#log = log;
  }

  ready(): boolean {
    return this.#backend.ready();
  }

  /** Tries a write. Within two seconds it resolves, or rejects with the cause in plain words. */
  probe(): Promise<void> {
    return this.#backend.probe();
  }

  /** Offering a turn twice adds nothing. */
  offer(offers: Offer[]): void {
    for (const [queue, its] of groupedBy(offers, (offer) => offer.queue)) {
      const room = this.#room.get(`tasks-${queue}`);
      const fitting = room && performance.now() < room.until ? its.slice(0, room.jobs) : its;
      const jobs = fitting.map(({ runId, name, turn, priority }) => ({
        name: "task",
        data: { runId, name, turn },
        opts: { ...FORGET, jobId: deliveryId({ runId, name, turn }), priority: priority + 1 },
      }));
      for (let from = 0; from < jobs.length; from += JOBS_IN_CALL) {
        this.#send(`tasks-${queue}`, (producer) => producer.addBulk(jobs.slice(from, from + JOBS_IN_CALL)));
      }
    }
  }

  /** Offers that no worker has been given yet. */
  async size(queue: string): Promise<number> {
    if (!this.ready()) return Infinity;
    // Should Redis go away now, the count would wait for it for ever.
    const counting = this.#producer(`tasks-${queue}`).count();
    return Promise.race([counting.catch(() => Infinity), sleep(2000, Infinity, { ref: false })]);
  }

  consume(
    queue: string,
    concurrency: number,
    handle: (delivery: Delivery, priority: number) => Promise<Handled>,
  ): Consumer {
    const name = `tasks-${queue}`;
    const consumer = this.#consume(name, concurrency, async (job, token) => {
      const delay = await handle(job.data as Delivery, job.opts.priority! - 1);
      if (delay === undefined) return;
      if (typeof delay === "object") {
        await Promise.all([job.moveToWait(token), delay.fullUntil]);
        throw new WaitingError();
      }
      await job.moveToDelayed(Date.now() + delay, token);
      // BullMQ times a delay by each machine's time of day, which may step meanwhile. This timer cannot.
      setTimeout(() => void job.promote().catch(() => {}), delay).unref();
      throw new DelayedError();
    });
    const listeners: (() => void)[] = [];
    const tell = (): void => listeners.forEach((listener) => listener());
    // BullMQ sets its flag after it has told of it.
    consumer.on("drained", () => queueMicrotask(tell));
    this.#onSent.set(name, tell);
    return {
      pause: () => consumer.pause(true),
      // BullMQ's own flag, since its events can come in the wrong order: "drained", and then the last job's "active".
      isIdle: () => consumer["drained"] && this.ready() && ![...this.#sending.values()].includes(name),
      whenIdle: (listener) => void listeners.push(listener),
    };
  }

  /** Asks for a pass of the duty soon: here if this process runs it, otherwise wherever one does. */
  wake(duty: string): void {
    this.#wakers.get(duty)?.();
  }

  /** Tells the queue of every duty, and how to wake those that this process runs. */
  routeWakes(duties: Duty[], local: ReadonlyMap<string, () => void>): void {
    for (const duty of duties) this.#wakers.set(duty.name, local.get(duty.name) ?? this.#remoteWaker(duty));
    for (const role of new Set(duties.filter((duty) => local.has(duty.name)).map((duty) => duty.role))) {
      this.#wakeConsumers.push(this.#consume(`wake-${role}`, 1, async (job) => local.get(job.name)?.()));
    }
  }

  /** From now on other processes get every wake-up, this one's included. */
  handOverWakes(duties: Duty[]): void {
    this.routeWakes(duties, new Map());
    for (const consumer of this.#wakeConsumers) consumer.pause(true).catch(() => {});
  }

  async close(): Promise<void> {
    this.#closed = true;
    const parts = [...this.#sending.keys(), ...this.#consumers.map((consumer) => consumer.close(true))];
    // With Redis away these would wait for it for ever.
    if (this.ready()) await Promise.allSettled(parts);
    if (this.ready())
      await Promise.allSettled([...this.#producers.values()].map((producer) => producer.close()));
    await this.#backend.close();
  }

  #remoteWaker({ name, role }: Duty): () => void {
    let timer: NodeJS.Timeout | undefined;
    const send = (): void => {
      timer = undefined;
      const options = { ...FORGET, deduplication: { id: name, keepLastIfActive: true } };
      this.#send(`wake-${role}`, (producer) => producer.add(name, {}, options));
    };
    return () => void (timer ??= setTimeout(send, WAKE_GAP));
  }

  #consume(name: string, concurrency: number, processor: Processor): Worker {
    const consumer = this.#backend.consumer(name, processor, {
      concurrency,
      // A job taken by a worker that died before claiming it comes round again within one lease.
      lockDuration: Math.ceil(this.#lease / 2),
      stalledInterval: Math.ceil(this.#lease / 4),
      maxStalledCount: 1000,
      drainDelay: 3,
      runRetryDelay: 500,
    });
    consumer.on("error", (err) => this.#log.debug({ err }, "A queue consumer met an error"));
    this.#consumers.push(consumer);
    return consumer;
  }

  #producer(name: string): Producer {
    let producer = this.#producers.get(name);
    if (!producer) {
      this.#producers.set(name, (producer = this.#backend.producer(name)));
      producer.on("error", (err) => this.#log.debug({ err }, "A queue producer met an error"));
    }
    return producer;
  }

  /** Nothing is buffered while the queue is away: the sweep and the duties' own timers make up for it. */
  #send(name: string, add: (producer: Producer) => Promise<unknown>): void {
    if (this.#closed || !this.ready()) return;
    const sending = add(this.#producer(name))
      .catch(async (error: unknown) => {
        const cause = messageOf(error);
        if (performance.now() - this.#warnedAt > MINUTE) {
          this.#warnedAt = performance.now();
          this.#log.warn({ cause }, "A job could not be queued; the sweep will queue it again");
        }
        if (FULL.test(cause)) await this.#makeRoom(name).catch(() => {});
      })
      .finally(() => {
        this.#sending.delete(sending);
        this.#onSent.get(name)?.();
      });
    this.#sending.set(sending, name);
  }

  /**
   * A full Redis hands out no job either, so a backlog that filled it would never shrink. The waiting jobs are dropped,
   * and the sweep brings them back in smaller helpings.
   */
  async #makeRoom(name: string): Promise<void> {
    if (this.#emptying.has(name)) return;
    this.#emptying.add(name);
    try {
      const held = await this.#producer(name).count();
      if (held === 0) return;
      const jobs = Math.max(LEAST_ROOM, Math.floor(held / 2));
      this.#room.set(name, { jobs, until: performance.now() + SPARING_FOR });
      await this.#producer(name).drain();
    } finally {
      this.#emptying.delete(name);
    }
  }
}
