import { type Processor, Queue, Worker, type WorkerOptions } from "bullmq";
import { Redis } from "ioredis";
import type { Logger } from "pino";
import { settlesWithin } from "../within.ts";

export type ConsumerOptions = Omit<WorkerOptions, "connection">;

/** Where BullMQ keeps its jobs. */
export interface Backend {
  producer(name: string): Queue;
  consumer(name: string, processor: Processor, options: ConsumerOptions): Worker;
  /** False while the server cannot be reached. */
  ready(): boolean;
  /** Tries a write, and rejects with the cause in plain words. */
  probe(): Promise<void>;
  close(): Promise<void>;
}

const PROBE_WITHIN = 1500;
const RECONNECT_DELAY = 500;
// Longer than any blocking read, so that silence this long means a dead connection.
const SILENT_AFTER = 10_000;

/** `prefix` keeps installations that share a Redis apart. */
export async function redisBackend(url: string, prefix: string, log: Logger): Promise<Backend> {
  const options = {
    maxRetriesPerRequest: null,
    enableAutoPipelining: true,
    retryStrategy: () => RECONNECT_DELAY,
    connectTimeout: 3000,
    socketTimeout: SILENT_AFTER,
  };
  const connection = new Redis(url, options);
  let lost = false;
  connection.on("ready", () => (lost = false));
  connection.on("error", (err) => {
    if (!lost) log.warn({ err }, "Redis cannot be reached; tasks wait in Postgres until it is back");
    lost = true;
  });
  await new Promise((resolve) => connection.once("ready", resolve).once("error", resolve));
  return {
    producer: (name) => new Queue(name, { connection, prefix, streams: { events: { maxLen: 10 } } }),
    consumer: (name, processor, settings) => new Worker(name, processor, { ...settings, connection, prefix }),
    ready: () => connection.status === "ready",
    async probe() {
      if (connection.status !== "ready") throw new Error("Redis cannot be reached.");
      const write = connection.set(`${prefix}:probe`, "", "PX", SILENT_AFTER);
      if (!(await settlesWithin(write, PROBE_WITHIN))) throw new Error("Redis does not answer.");
      await write.catch((error: Error) =>
        Promise.reject(new Error(`Redis refuses writes: ${error.message}`)),
      );
    },
    close: async () => connection.disconnect(),
  };
}
