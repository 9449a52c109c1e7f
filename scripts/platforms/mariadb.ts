import { existsSync } from "node:fs";
import { mkdtemp, rm } from "node:fs/promises";
import { tmpdir, userInfo } from "node:os";
import { join } from "node:path";
import { execa } from "execa";
import { createConnection } from "mysql2/promise";
import { freePort } from "../servers.ts";
import { startDaemon } from "./daemon.ts";

const SERVER = "/usr/sbin/mariadbd";

/** A private MariaDB on loopback, with an empty database. `options` go to the server. */
export async function startMariaDb(options: string[] = []): Promise<{ url: string; stop(): Promise<void> }> {
  if (!existsSync(SERVER)) throw new Error("MariaDB is missing. Install it: apt-get install mariadb-server");
  const dir = await mkdtemp(join(tmpdir(), "signalbox-mariadb-"));
  const port = await freePort();
  const common = ["--no-defaults", `--datadir=${dir}/data`, `--user=${userInfo().username}`];
  await execa("mariadb-install-db", [
    ...common,
    "--auth-root-authentication-method=normal",
    "--skip-test-db",
  ]);
  const listening = ["--bind-address=127.0.0.1", `--port=${port}`, `--socket=${dir}/socket`];
  const server = startDaemon([SERVER, ...common, ...listening, ...options], dir);
  await server.until(async () => {
    const connection = await createConnection({ host: "127.0.0.1", port, user: "root" });
    return connection
      .query("create database warehouse character set utf8mb4")
      .finally(() => connection.end());
  });
  return {
    url: `mysql://root@127.0.0.1:${port}/warehouse`,
    async stop() {
      await server.stop();
      await rm(dir, { recursive: true, force: true });
    },
  };
}
