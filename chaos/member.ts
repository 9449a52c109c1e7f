import { appendFileSync, renameSync, writeFileSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { type Replica, type ReplicaOptions, startReplica } from "../scripts/replica.ts";
import { MINUTE } from "../src/model/clock.ts";
import { settlesWithin } from "../src/platform/within.ts";
import type { Proxy } from "./proxy.ts";

export interface MemberOptions extends ReplicaOptions {
  name: string;
  kind: "scheduler" | "worker";
  logFile: string;
  clockFile: string;
  /** How wrong its clock usually is, in milliseconds. */
  skew: number;
  postgres: Proxy;
  redis: Proxy;
}

/** Longer than any task here takes, with every wait that a fault can add. */
const LONGEST_DRAIN = 1.5 * MINUTE;

/** One machine of the cluster: a process with its own links to the servers, started again whenever it ends. */
export class Member {
  readonly options: MemberOptions;
  replica!: Replica;
  /** Set while the process is up. */
  url: string | undefined;
  /** A fault has this process to itself. */
  busy = false;
  /** Each time that it ended by itself after it was ready, or did not end well when asked to. */
  readonly badEnds: string[] = [];
  #stopped = false;

  constructor(options: MemberOptions) {
    this.options = options;
    writeFileSync(options.clockFile, String(options.skew));
  }

  /** A start while Postgres is away fails, and is tried again as any supervisor would. */
  async start(): Promise<void> {
    const { env, postgres, redis, logFile, clockFile } = this.options;
    for (let tries = 1; !this.#stopped && !this.url; tries++) {
      const replica = startReplica({
        ...this.options,
        env: { ...env, DATABASE_URL: postgres.url, REDIS_URL: redis.url, CHAOS_CLOCK: clockFile },
        onLine: (line) => appendFileSync(logFile, `${line}\n`),
      });
      this.replica = replica;
      this.url = await replica.ready.catch((error: unknown) =>
        tries < 30 ? sleep(1000, undefined) : Promise.reject(error),
      );
      void replica.exited.then(() => {
        if (this.replica !== replica || !this.url) return undefined;
        this.badEnds.push("ended by itself");
        this.url = undefined;
        return this.start();
      });
    }
  }

  /** Sends SIGTERM, and resolves once the process has ended. Its successor may be started at once. */
  async drain(): Promise<void> {
    const { replica } = this;
    this.url = undefined;
    if (!(await settlesWithin(replica.end("SIGTERM"), LONGEST_DRAIN))) replica.signal("SIGKILL");
    const code = await replica.exited;
    if (code !== 0)
      this.badEnds.push(code === null ? "never ended its drain" : `ended its drain with ${code}`);
  }

  /** Puts its clock this far from where it usually is. */
  setClock(step: number): void {
    const { clockFile, skew } = this.options;
    writeFileSync(`${clockFile}.new`, String(skew + step));
    renameSync(`${clockFile}.new`, clockFile);
    this.replica.signal("SIGUSR2");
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
