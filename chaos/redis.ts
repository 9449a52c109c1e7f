import { setTimeout as sleep } from "node:timers/promises";
import { Redis as Client } from "ioredis";
import { redisServer, type Server } from "../scripts/servers.ts";
import { type Proxy, startProxy } from "./proxy.ts";
import { until } from "./until.ts";

// A copy on disk would be loaded at the next start, which must be empty.
const DISKLESS = "--repl-diskless-sync yes --repl-diskless-sync-delay 0 --repl-diskless-load swapdb".split(
  " ",
);

const urlOf = ({ port }: Server): string => `redis://127.0.0.1:${port}`;

function send(server: Server, command: string, ...values: (string | number)[]): Promise<unknown> {
  const client = new Client(urlOf(server)).on("error", () => {});
  return client.call(command, ...values).finally(() => client.disconnect());
}

/** A primary and its replica behind one address. Do one thing to them at a time. */
export class Redis {
  #primary: Server;
  #replica: Server;
  readonly #addresses: Proxy[] = [];

  private constructor(primary: Server, replica: Server) {
    [this.#primary, this.#replica] = [primary, replica];
  }

  static async start(): Promise<Redis> {
    const [primary, replica] = [await redisServer(DISKLESS), await redisServer(DISKLESS)];
    await Promise.all([primary.start(), replica.start()]);
    await send(replica, "replicaof", "127.0.0.1", primary.port);
    return new Redis(primary, replica);
  }

  /** A link of one's own, which follows failovers. */
  async link(watch?: (sent: Buffer) => void): Promise<Proxy> {
    const proxy = await startProxy(urlOf(this.#primary), watch);
    this.#addresses.push(proxy);
    return proxy;
  }

  async empty(): Promise<void> {
    await send(this.#primary, "flushall");
  }

  async restart(downFor: number): Promise<void> {
    await this.#primary.stop();
    await sleep(downFor);
    await this.#primary.start();
  }

  /** What the old primary takes for `lasts` is lost. It then stays up as a replica, with its connections open. */
  async failOver(lasts: number): Promise<void> {
    const [old, next] = [this.#primary, this.#replica];
    await until("the replica of Redis follows", async () =>
      String(await send(next, "info", "replication")).includes("master_link_status:up"),
    );
    await send(next, "replicaof", "no", "one");
    await sleep(lasts);
    [this.#primary, this.#replica] = [next, old];
    for (const address of this.#addresses) address.leadTo(next.port);
    await send(old, "replicaof", "127.0.0.1", next.port);
  }

  async stop(): Promise<void> {
    for (const address of this.#addresses) address.close();
    await Promise.all([this.#primary.stop(), this.#replica.stop()]);
  }
}
