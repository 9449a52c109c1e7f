import { pino } from "pino";
import { afterAll, expect, test } from "vitest";
import { isUnavailable, withClient } from "../../src/platform/storage/database.ts";
import { pipelined } from "../../src/platform/storage/pipelining.ts";
import { connectPostgres } from "../../src/platform/storage/postgres.ts";
import { serverStorage } from "../support/database.ts";

const lines = [];
const storage = await serverStorage();
const db = connectPostgres(storage.env.DATABASE_URL, pino({}, { write: (line) => lines.push(line) }));
afterAll(async () => {
  await db.close();
  await storage.drop();
});

test("statements that were sent behind one that met lock_timeout fail as an outage too", async () => {
  const outcomes = await db.transaction(async (maintenance) => {
    await maintenance.query("select pg_advisory_xact_lock(1)");
    return withClient(db.enginePool, async (client) => {
      const sql = pipelined(client, 15_000);
      const texts = [
        "begin",
        "set local lock_timeout = 1",
        "select pg_advisory_xact_lock(1)",
        "select 1",
        "rollback",
      ];
      return Promise.allSettled(texts.map((text) => sql.query(text)));
    });
  });
  expect(outcomes.map(({ reason }) => isUnavailable(reason))).toEqual([false, false, true, true, false]);
});

test("a lost connection is logged with its cause, and without the connection's own fields", async () => {
  const [{ pid }] = await db.query("select pg_backend_pid() as pid");
  await db.watchPool.query("select pg_terminate_backend($1)", [pid]);
  await expect.poll(() => lines.join(), { timeout: 10_000 }).toContain("terminating connection");
  expect(lines.join()).not.toContain("secretKey");
});
