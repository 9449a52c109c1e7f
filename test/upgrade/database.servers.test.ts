import pg from "pg";
import { pino } from "pino";
import { expect, onTestFinished, test } from "vitest";
import { appliedMigrations, migrate } from "../../src/platform/storage/migrate.ts";
import { connectPostgres } from "../../src/platform/storage/postgres.ts";
import { outwaitOlderProcesses } from "../../src/scheduler/index.ts";
import { OPEN, testReleased } from "./released.ts";

testReleased("postgres");

test("the migration waits for older processes, and one that comes back afterwards can change nothing", async () => {
  const storage = await OPEN.postgres();
  const connect = async (name: string) => {
    const client = new pg.Client({ connectionString: storage.env.DATABASE_URL, application_name: name });
    await client.on("error", () => {}).connect();
    return client;
  };
  const db = connectPostgres(storage.env.DATABASE_URL!, pino({ level: "silent" }), true);
  onTestFinished(() => db.close().then(() => storage.drop()));
  const [scheduler, worker] = [await connect("signalbox"), await connect("named-by-its-address")];
  await worker.query("insert into workers (id, queues, seen_at) values ('idle', '{default}', now())");
  await worker.query(`update tasks set worker = 'draining', lease_until = now() + interval '1 min'
    where ctid = (select ctid from tasks where state = 'running' limit 1)`);

  const said: string[][] = [];
  const log = pino({}, { write: (line) => said.push(JSON.parse(line).older) });
  const replicas = Promise.all([1, 2].map(() => outwaitOlderProcesses(db, log).then(() => migrate(db))));
  await expect.poll(() => said).toHaveLength(2);
  expect(said[0]).toEqual(
    expect.arrayContaining([expect.stringMatching(/^session \d+, /), "worker idle", "worker draining"]),
  );
  expect(await appliedMigrations(db)).toHaveLength(7);

  await scheduler.end();
  await worker.query("delete from workers; update tasks set worker = null, lease_until = null");
  await replicas;
  expect(await appliedMigrations(db)).toContain("029-fence");
  // What release 0.1.0 begins with in a transition, a reading of changes and a delivery.
  for (const statement of [
    "select revision, clock_timestamp() as now from catalog",
    "delete from changes returning id, items",
    "update outbox set turn = turn + 1",
  ])
    await expect(worker.query(statement)).rejects.toThrow(/column .* does not exist/);
  await worker.end();
});
