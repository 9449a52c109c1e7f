import { afterAll, expect, test, vi } from "vitest";
import { withAlerts } from "../../src/alerts/work.ts";
import { DAY } from "../../src/model/clock.ts";
import { sqlOn, withClient } from "../../src/platform/storage/database.ts";
import { connectPostgres, openPostgres } from "../../src/platform/storage/postgres.ts";
import { beginSlow, otherSession, SCRIPTS } from "../support/postgres.ts";
import { startTestSignalbox } from "../support/signalbox.ts";

const daily = `{ name: daily, schedule: "0 ${(new Date().getUTCHours() + 12) % 24} * * *", tasks: { a: { script: "true" } } }`;
const files = { ...SCRIPTS, "pipelines/daily.yml": daily };
const box = await startTestSignalbox({ servers: true, now: "real", files });
const admin = await otherSession(box.env.DATABASE_URL);
const frozen = await openPostgres(box.env.DATABASE_URL!, box.services.log);
afterAll(async () => {
  await Promise.all([admin.end(), frozen.close()]);
  await box.stop();
});

test("locks are freed from a process that froze during a large result, or was cut off in mid-message", async ({
  onTestFinished,
}) => {
  const holding = async (lock: string) => {
    const client = await frozen.pool.connect();
    onTestFinished(() => {
      client.connection.stream.destroy();
      client.release(true);
    });
    await client.query(`begin; select pg_advisory_xact_lock(${lock})`);
    return client;
  };
  const users = connectPostgres(box.env.DATABASE_URL!, box.services.log);
  const theirs = await users.pool.connect();
  await theirs.query("begin; select pg_advisory_xact_lock(1)");
  theirs.connection.parse({ text: "select 1" });
  const behindTheirs = admin.run("select pg_advisory_xact_lock(1)");
  const reading = await holding("7402002");
  reading.connection.stream.pause();
  reading.query("select repeat('x', 200000) from generate_series(1, 200)").catch(() => {});
  const writing = await holding("hashtext('signalbox alerts')");
  writing.connection.parse({ text: "select 1" });

  const [run] = await Promise.all([box.trigger("quick"), withAlerts(box.services, async () => {})]);
  expect((await box.finished(run.id)).state).toBe("succeeded");

  // The session of a user's code has been silent for longer, and is left alone.
  await theirs.query("commit");
  theirs.release();
  await Promise.all([behindTheirs, users.close()]);
});

test("a statement that is given up on ends on the server too", async () => {
  const waiting = withClient(frozen.pool, (client) => sqlOn(client, 300).query("select pg_sleep(600)"));
  await expect(waiting).rejects.toThrow("timeout");
  await expect
    .poll(() => admin.run("select from pg_stat_activity where query = 'select pg_sleep(600)'"))
    .toEqual([]);
});

test("a step of the machine's clock, either way, starts nothing early and holds nothing back", async ({
  onTestFinished,
}) => {
  const slow = await beginSlow(box);
  const real = Date.now;
  const now = vi.spyOn(Date, "now");
  onTestFinished(() => now.mockRestore());

  now.mockImplementation(() => real() + DAY);
  await box.tick();
  expect.soft((await box.runs("daily")).map(({ state }) => state)).toEqual(["scheduled"]);
  expect.soft((await box.tasks(slow.id)).work.stop).toBeNull();

  now.mockImplementation(() => real() - DAY);
  const [{ before }] = await admin.run("select now() - interval '1 minute' as before");
  expect.soft(+(await box.trigger("quick")).createdAt).toBeGreaterThan(+before);
  await slow.letGo();
  expect((await box.finished(slow.id)).state).toBe("succeeded");
});

test("a task that is passed on while the clock is a day ahead comes round again at once", async ({
  onTestFinished,
}) => {
  const now = vi.spyOn(Date, "now");
  onTestFinished(() => now.mockRestore());
  let deliveries = 0;
  box.services.queue.consume("passed-on", 1, async () => {
    if (++deliveries > 1) return undefined;
    now.mockReturnValue(Date.now() + DAY);
    setImmediate(() => now.mockRestore());
    return 50;
  });
  box.services.queue.offer([{ runId: 0, name: "a", turn: 1, queue: "passed-on", priority: 0 }]);
  await expect.poll(() => deliveries).toBe(2);
});
