import { mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { Redis } from "ioredis";
import type { Setting } from "../systems/system.ts";
import { Marks } from "./marks.ts";
import { freshDatabase } from "./postgres.ts";

/** The Postgres and Redis that the bench started for itself. */
export type OwnServers = Pick<Setting, "databaseUrl" | "redisUrl">;
export type Arena = Omit<Setting, "pipelines"> & { marks: Marks };

/** Lends an empty folder, an empty Redis and a new database (a copy of `template`, if one is named). */
export async function inArena<T>(
  servers: OwnServers,
  work: (arena: Arena) => Promise<T>,
  template?: string,
): Promise<T> {
  const redis = new Redis(servers.redisUrl);
  await redis.flushall();
  redis.disconnect();
  const databaseUrl = await freshDatabase(servers.databaseUrl, "arena", template);
  const folder = await mkdtemp(join(tmpdir(), "signalbox-bench-"));
  const marks = new Marks(join(folder, "marks"));
  try {
    return await work({ folder, databaseUrl, redisUrl: servers.redisUrl, marks, marksPath: marks.path });
  } finally {
    await rm(folder, { recursive: true, force: true });
  }
}
