import { mkdir, mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { PGlite } from "@electric-sql/pglite";
import { PGLiteSocketServer } from "@electric-sql/pglite-socket";
import type { Logger } from "pino";
import lockfile from "proper-lockfile";
import { Refusal } from "../../model/errors.ts";
import { createDatabase, type Database, irreplaceable } from "./database.ts";
import { createPool } from "./postgres.ts";

async function lock(dir: string, log: Logger): Promise<() => Promise<void>> {
  try {
    // The retries outlast the lock of a process that was killed.
    return await lockfile.lock(dir, {
      stale: 10_000,
      retries: { retries: 24, factor: 1, minTimeout: 500 },
      onCompromised: (err) => log.warn({ err }, "The embedded database's lock was disturbed"),
    });
  } catch {
    throw new Refusal("conflict", `Another Signalbox is using the database in ${dir}. Stop that one first.`);
  }
}

/** PGlite in a folder. It survives a killed process but never calls fsync, which is why `start` wants a real Postgres. */
export async function openEmbedded(dir: string, log: Logger): Promise<Database> {
  await mkdir(dir, { recursive: true });
  const unlock = await lock(dir, log);
  const pglite = await PGlite.create(dir);
  // A private folder keeps other users off the socket, and keeps its path short enough.
  const socketDir = await mkdtemp(join(tmpdir(), "signalbox-"));
  const server = new PGLiteSocketServer({ db: pglite, path: join(socketDir, ".s.PGSQL.5432") });
  await server.start();
  // One connection only: the socket server would interleave the messages of several.
  const config = { host: socketDir, port: 5432, user: "postgres", ssl: false, max: 1, idleTimeoutMillis: 0 };
  const pool = createPool(config, log);
  irreplaceable.add(pool);
  const close = async (): Promise<void> => {
    await pool.end();
    await server.stop();
    await pglite.close();
    await rm(socketDir, { recursive: true, force: true });
    await unlock();
  };
  return createDatabase({ pool, enginePool: pool, leasePool: pool, watchPool: pool }, close);
}
