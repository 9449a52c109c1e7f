import { setTimeout as sleep } from "node:timers/promises";
import { type Job, type Processor, Queue, Worker, type WorkerOptions } from "bullmq";
import type { Logger } from "pino";
import { Refusal } from "../../model/errors.ts";
import { settlesWithin } from "../within.ts";
import { connectRedis } from "./redis-client.ts";
import { DEMOTED, probeRedis, redisProblem } from "./redis-probe.ts";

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

/** After an error that is not a lost connection, BullMQ would ask for a job again at once, and so take a whole core. */
class PatientWorker extends Worker {
  protected override moveToActive(token: string, name?: string): Promise<Job> {
    return super.moveToActive(token, name).catch(async (error: unknown) => {
      await sleep(RECONNECT_DELAY, undefined, { ref: false });
      throw error;
    });
  }
}

const leftAt = new WeakMap<object, number>();

/**
 * After a failover the same address leads to the new primary, but only for a new connection. `this` is one connection's
 * options, and a batch of refused commands ends it once.
 */
function reconnectOnError(this: object, { message }: Error): boolean {
  if (!DEMOTED.test(message) || performance.now() - (leftAt.get(this) ?? -Infinity) < RECONNECT_DELAY)
    return false;
  leftAt.set(this, performance.now());
  return true;
}

/** `prefix` keeps installations that share a Redis apart. It refuses a set-up that waiting will not mend. */
export async function redisBackend(url: string, prefix: string, log: Logger): Promise<Backend> {
  const options = {
    maxRetriesPerRequest: null,
    enableAutoPipelining: true,
    connectTimeout: 3000,
    socketTimeout: SILENT_AFTER,
    reconnectOnError,
  };
  const connection = connectRedis(url, options, RECONNECT_DELAY);
  let lost: unknown;
  connection.on("ready", () => (lost = undefined));
  connection.on("error", (error) => {
    // Only the message is logged, since the error of a refused login holds the password.
    if (!lost) log.warn(`${redisProblem(error).message} Tasks wait in Postgres until it is back.`);
    lost = error;
  });

  async function tryWrite(): Promise<void> {
    if (connection.status !== "ready") throw lost ?? new Error("the connection is being made again");
    const trying = probeRedis(connection, prefix);
    if (!(await settlesWithin(trying, PROBE_WITHIN))) throw new Error("it does not answer");
    await trying;
  }

  await new Promise((resolve) => connection.once("ready", resolve).once("error", resolve));
  const problem = await tryWrite().then(() => undefined, redisProblem);
  if (problem?.lasting) {
    connection.disconnect();
    throw new Refusal("invalid", `${problem.message} ${problem.fix}`);
  }
  // BullMQ learns the version from INFO, and never recovers if that is refused. Without it, delays are whole seconds.
  let skipVersionCheck = true;
  if (!problem)
    await settlesWithin(
      connection.info("server").then(() => (skipVersionCheck = false)),
      PROBE_WITHIN,
    );
  return {
    producer: (name) =>
      new Queue(name, { connection, prefix, skipVersionCheck: true, streams: { events: { maxLen: 10 } } }),
    consumer: (name, processor, settings) =>
      new PatientWorker(name, processor, { ...settings, connection, prefix, skipVersionCheck }),
    ready: () => connection.status === "ready",
    probe: () => tryWrite().catch((error: unknown) => Promise.reject(new Error(redisProblem(error).message))),
    close: async () => connection.disconnect(),
  };
}
