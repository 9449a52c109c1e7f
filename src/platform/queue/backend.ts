import { type Processor, Queue, Worker, type WorkerOptions } from "bullmq";
import { Redis } from "ioredis";
import type { Logger } from "pino";

export type ConsumerOptions = Omit<WorkerOptions, "connection">;

/** Where BullMQ keeps its jobs. */
export interface Backend {
  producer(name: string): Queue;
  consumer(name: string, processor: Processor, options: ConsumerOptions): Worker;
  /** False while the server cannot be reached. */
  ready(): boolean;
  close(): Promise<void>;
}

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
    close: async () => connection.disconnect(),
  };
}
