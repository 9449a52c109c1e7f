import { mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { execa } from "execa";
import pg from "pg";
import { ownedByPostgres, postgresProgram, postgresServer, type Server } from "../scripts/servers.ts";
import { type Proxy, startProxy } from "./proxy.ts";
import { until } from "./until.ts";

interface Host {
  dir: string;
  server: Server;
}

/** An administrator's session is exempt from what it imposes on the others. */
const EXEMPT = "-c statement_timeout=0 -c lock_timeout=0 -c default_transaction_read_only=off";

const urlOf = ({ server }: Host): string => `postgres://postgres@127.0.0.1:${server.port}/postgres`;

async function asAdmin<Result>(host: Host, work: (admin: pg.Client) => Promise<Result>): Promise<Result> {
  const admin = new pg.Client({ connectionString: urlOf(host), options: EXEMPT }).on("error", () => {});
  await admin.connect();
  return work(admin).finally(() => admin.end());
}

async function configure(admin: pg.Client, settings: Record<string, string | undefined>): Promise<void> {
  for (const [name, value] of Object.entries(settings))
    await admin.query(`alter system set ${name} = ${value ? pg.escapeLiteral(value) : "default"}`);
  await admin.query("select pg_reload_conf()");
}

/** A new database, or whatever `fill` puts into its folder. */
async function startHost(fill?: (dir: string) => Promise<void>): Promise<Host> {
  const dir = await mkdtemp(join(tmpdir(), "signalbox-postgres-"));
  await fill?.(dir);
  const server = await postgresServer(dir, /ready to accept (read.only )?connections/);
  await server.start();
  return { dir, server };
}

async function discard({ dir, server }: Host): Promise<void> {
  await server.stop();
  await rm(dir, { recursive: true, force: true, maxRetries: 5 });
}

/** Postgres behind one address, and what its administrators do to it. Do one thing at a time. */
export class Postgres {
  #primary: Host;
  readonly #addresses: Proxy[] = [];

  private constructor(primary: Host) {
    this.#primary = primary;
  }

  static async start(): Promise<Postgres> {
    return new Postgres(await startHost());
  }

  /** Of the primary, until the next failover. */
  get url(): string {
    return urlOf(this.#primary);
  }

  /** A link of one's own, which follows failovers. */
  async link(): Promise<Proxy> {
    const proxy = await startProxy(this.url);
    this.#addresses.push(proxy);
    return proxy;
  }

  async restart(downFor: number): Promise<void> {
    await this.#primary.server.stop();
    await sleep(downFor);
    await this.#primary.server.start();
  }

  readOnly(lasts: number): Promise<void> {
    return this.#withSettings({ default_transaction_read_only: "on" }, () => sleep(lasts));
  }

  /** Whoever waits for the table meets one timeout or the other. */
  lock(table: string, timeout: "statement_timeout" | "lock_timeout", lasts: number): Promise<void> {
    return this.#withSettings({ [timeout]: "250ms" }, async (admin) => {
      await admin.query(`begin; lock table ${table} in access exclusive mode`);
      await sleep(lasts);
      await admin.query("commit");
    });
  }

  /**
   * Makes a synchronous standby, and gives the function that fails over to it. The standby hears nothing for the
   * primary's last moments, so that the primary dies with commits that only it has.
   */
  async prepareFailover(): Promise<(lasts: number) => Promise<void>> {
    const old = this.#primary;
    const replication = await startProxy(this.url);
    const standby = await startHost(async (dir) => {
      const given = [
        "-d",
        replication.url,
        "-D",
        dir,
        "--checkpoint=fast",
        "--no-sync",
        "--no-manifest",
        "-R",
      ];
      await execa(postgresProgram("pg_basebackup"), given, ownedByPostgres(dir));
    });
    await asAdmin(old, async (admin) => {
      const holds = async (condition: string): Promise<boolean> =>
        (await admin.query(`select from pg_stat_replication where ${condition}`)).rowCount === 1;
      await until("the standby streams", () => holds("state = 'streaming'"));
      await configure(admin, { synchronous_standby_names: "*" });
      await until("the standby is synchronous", () => holds("sync_state = 'sync'"));
      // Sessions take up the setting with their next statement. This commit then waits for all that went before.
      await sleep(1000);
      await admin.query("select pg_logical_emit_message(true, 'chaos', '')");
    });
    return async (lasts) => {
      replication.stall();
      await sleep(lasts / 2);
      await old.server.stop();
      replication.close();
      this.#primary = standby;
      for (const address of this.#addresses) address.leadTo(standby.server.port);
      await sleep(lasts / 2);
      await asAdmin(standby, (admin) => admin.query("select pg_promote()"));
      await discard(old);
    };
  }

  async stop(): Promise<void> {
    for (const address of this.#addresses) address.close();
    await discard(this.#primary);
  }

  #withSettings(settings: Record<string, string>, work: (admin: pg.Client) => Promise<void>): Promise<void> {
    return asAdmin(this.#primary, async (admin) => {
      await configure(admin, settings);
      await work(admin);
      await configure(admin, Object.fromEntries(Object.keys(settings).map((name) => [name, undefined])));
    });
  }
}
