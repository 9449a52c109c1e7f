import { appendFileSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { type Replica, type ReplicaOptions, startReplica } from "../scripts/replica.ts";
import type { Proxy } from "./proxy.ts";

export interface MemberOptions extends ReplicaOptions {
  name: string;
  kind: "scheduler" | "worker";
  logFile: string;
  postgres: Proxy;
  redis: Proxy;
}

/** One machine of the cluster: a process with its own links to the servers, started again whenever it ends. */
export class Member {
  readonly options: MemberOptions;
  replica!: Replica;
  /** Set while the process is up. */
  url: string | undefined;
  /** A fault has this process to itself. */
  busy = false;
  /** How often it ended by itself after it was ready. */
  crashes = 0;
  #stopped = false;

  constructor(options: MemberOptions) {
    this.options = options;
  }

  /** A start while Postgres is away fails, and is tried again as any supervisor would. */
  async start(): Promise<void> {
    const { env, postgres, redis, logFile } = this.options;
    for (let tries = 1; !this.#stopped && !this.url; tries++) {
      const replica = startReplica({
        ...this.options,
        env: { ...env, DATABASE_URL: postgres.url, REDIS_URL: redis.url },
        onLine: (line) => appendFileSync(logFile, `${line}\n`),
      });
      this.replica = replica;
      this.url = await replica.ready.catch((error: unknown) =>
        tries < 30 ? sleep(1000, undefined) : Promise.reject(error),
      );
      void replica.exited.then(() => {
        if (this.replica !== replica || !this.url) return undefined;
        this.crashes++;
        this.url = undefined;
        return this.start();
      });
    }
  }

  async kill(): Promise<void> {
    this.url = undefined;
    await this.replica.end("SIGKILL");
  }

  async stop(): Promise<void> {
    this.#stopped = true;
    await this.kill();
  }
}
