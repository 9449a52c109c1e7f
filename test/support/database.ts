import { createHash, randomUUID } from "node:crypto";
import { cp, mkdir, mkdtemp, readFile, rename, rm, stat } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { Redis } from "ioredis";
import pg from "pg";
import { pino } from "pino";
import { migrations } from "../../migrations/index.ts";
import { migrate } from "../../src/platform/storage/migrate.ts";

const { TEST_DATABASE_URL, TEST_REDIS_URL } = process.env;

export interface TestStorage {
  env: Record<string, string>;
  embeddedDir?: string;
  drop(): Promise<void>;
}

async function onDatabase(url, text) {
  const client = new pg.Client(url);
  await client.connect();
  try {
    return (await client.query(text)).rows;
  } finally {
    await client.end();
  }
}

/** A database on the real Postgres, empty unless it is made from a template. */
export async function serverStorage(template = "template1"): Promise<TestStorage> {
  if (!TEST_DATABASE_URL || !TEST_REDIS_URL)
    throw new Error("This test needs real servers: run `npm run test:servers`.");
  const name = `test_${randomUUID().replaceAll("-", "")}`;
  await onDatabase(TEST_DATABASE_URL, `create database ${name} template ${template}`);
  const url = Object.assign(new URL(TEST_DATABASE_URL), { pathname: `/${name}` }).href;
  return {
    env: { DATABASE_URL: url, REDIS_URL: TEST_REDIS_URL },
    async drop() {
      await emptyRedis({ DATABASE_URL: url, REDIS_URL: TEST_REDIS_URL }).catch(() => {});
      await onDatabase(TEST_DATABASE_URL, `drop database ${name} with (force)`);
    },
  };
}

/** Removes one installation's keys, since test files share a Redis. */
export async function emptyRedis(env) {
  const [{ installation }] = await onDatabase(env.DATABASE_URL, "select installation from catalog");
  const redis = new Redis(env.REDIS_URL);
  const keys = await redis.keys(`signalbox-${installation}:*`);
  if (keys.length > 0) await redis.del(keys);
  redis.disconnect();
}

/** Making and migrating a PGlite takes seconds, so tests copy one that is kept for as long as the migrations stay the same. */
async function embeddedTemplate() {
  const files = Object.keys(migrations).map((name) =>
    readFile(join(import.meta.dirname, `../../migrations/${name}.ts`)),
  );
  const source = Buffer.concat(await Promise.all(files));
  const cache = join(import.meta.dirname, "../../node_modules/.cache/signalbox");
  const template = join(cache, createHash("sha256").update(source).digest("hex").slice(0, 16));
  if (await stat(template).catch(() => false)) return template;
  await mkdir(cache, { recursive: true });
  const building = await mkdtemp(join(cache, "building-"));
  const { openEmbedded } = await import("../../src/platform/storage/embedded.ts");
  const { embeddedBackend } = await import("../../src/platform/queue/embedded-backend.ts");
  const db = await openEmbedded(building, pino({ level: "silent" }));
  await migrate(db);
  await embeddedBackend(db.pool);
  await db.close();
  // Another test file may have got there first.
  await rename(building, template).catch(() => rm(building, { recursive: true }));
  return template;
}

/** Empty, or a copy of one that nothing has open. Copies share their keys in Redis, so use one at a time. */
export async function testStorage(original?: TestStorage): Promise<TestStorage> {
  if (TEST_DATABASE_URL) return serverStorage(original?.env.DATABASE_URL!.split("/").at(-1));
  const embeddedDir = await mkdtemp(join(tmpdir(), "signalbox-test-db-"));
  await cp(original?.embeddedDir ?? (await embeddedTemplate()), embeddedDir, { recursive: true });
  return { env: {}, embeddedDir, drop: () => rm(embeddedDir, { recursive: true, force: true }) };
}
