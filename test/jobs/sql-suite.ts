import { afterAll, beforeAll, expect, test } from "vitest";
import { sqlJob } from "../../src/jobs/sql/sql.ts";
import { startTestSignalbox, type TestSignalbox } from "../support/signalbox.ts";
import { begin, HOSTILE, projectOf, runTask } from "./project.ts";

const DIALECTS = {
  postgres: {
    value: "$1",
    version: /^PostgreSQL \d+/,
    sleep: "select pg_sleep(60)",
    sleepers:
      "select 1 from pg_stat_activity where query = 'select pg_sleep(60)' and datname = current_database()",
    many: "select generate_series(1, 300000) as n",
  },
  mysql: {
    value: "?",
    version: /MariaDB/,
    sleep: "select sleep(60)",
    sleepers: "select 1 from information_schema.processlist where info = 'select sleep(60)'",
    many: "select seq as n from seq_1_to_300000",
  },
};

/** The same tests for either database, which `start` provides empty. */
export function testSql(
  type: keyof typeof DIALECTS,
  start: () => Promise<{ url: string; stop(): Promise<void> }>,
) {
  const { value, version, sleep, sleepers, many } = DIALECTS[type];
  const job = (settings: object) => ({ sql: { connection: "warehouse", ...settings } });
  const values = ["{{ params.text }}"];
  const insert = `insert into notes values (${value})`;
  let database: Awaited<ReturnType<typeof start>>;
  let box: TestSignalbox;

  beforeAll(async () => {
    database = await start();
    const jobs = {
      create: job({ file: "create.sql" }),
      replace: job({
        query: ["delete from notes", insert, "select body from notes"],
        values: [...values, "spare"],
      }),
      read: job({ query: "select body from notes" }),
      kinds: job({
        query:
          "select count(*) as n, cast('2027-03-05' as date) as day, 9007199254740993 as big, 1.10 as cost, null as gap",
      }),
      "half-done": job({ query: [insert, "select * from missing"], values }),
      guarded: job({
        query: [insert, "select count(*) = 1 as one_row from notes"],
        values,
        check: "all-true",
      }),
      orphans: job({ query: `select body from notes where body = ${value}`, values, check: "empty" }),
      present: job({ query: "select 1 as n; select body from notes where 1 = 0", check: "not-empty" }),
      zero: job({ query: "select 0.00 as total", check: "all-true" }),
      typo: { ...job({ query: "selec 1" }), retries: 2 },
      many: job({ query: many }),
      counted: job({ query: many, check: "not-empty", output: false }),
      slow: { ...job({ query: sleep }), timeout: "10s" },
      sleepers: job({ query: sleepers }),
    };
    const files = projectOf(jobs, { connections: { warehouse: { type, url: { env: "WAREHOUSE_URL" } } } });
    const create =
      "\uFEFF-- Notes\r\ncreate table notes (body text);\r\ninsert into notes values ('first');\r\n";
    box = await startTestSignalbox({
      files: { ...files, "create.sql": create },
      env: { WAREHOUSE_URL: database.url },
    });
  }, 180_000);
  afterAll(async () => {
    await box.stop();
    await database.stop();
  });

  test("a file of several statements runs, as Windows saves it", async () => {
    expect(await runTask(box, "create")).toMatchObject({
      state: "succeeded",
      log: "0 rows returned, 1 changed\n",
    });
  });

  test("awkward text is bound, and comes back unchanged in the rows", async () => {
    const text = `'); drop table notes; -- \\' ${HOSTILE}`;
    expect((await runTask(box, "replace", { text })).output).toEqual([{ body: text }]);
  });

  test("counts are numbers, dates keep their day, and no digit is lost", async () => {
    const row = { n: 1, day: "2027-03-05", big: "9007199254740993", cost: "1.10", gap: null };
    expect((await runTask(box, "kinds")).output).toEqual([row]);
  });

  test("a failed statement or check undoes the task's changes", async () => {
    await runTask(box, "replace", { text: "kept" });
    expect((await runTask(box, "half-done")).error).toContain("missing");
    expect((await runTask(box, "guarded")).error).toMatch(/^Check failed: one_row is (false|0)/);
    expect((await runTask(box, "read")).output).toEqual([{ body: "kept" }]);
  });

  test("a check fails the task with what it found", async () => {
    expect((await runTask(box, "orphans")).state).toBe("succeeded");
    const found = await runTask(box, "orphans", { text: "kept" });
    expect(found.error).toBe('Check failed: expected no rows, found 1\n{"body":"kept"}');
    expect((await runTask(box, "present")).error).toContain("returned no rows");
    expect((await runTask(box, "zero")).error).toContain('total is "0.00"');
  });

  test("a syntax error is not retried", async () => {
    expect(await runTask(box, "typo")).toMatchObject({
      attempts: 1,
      error: expect.stringContaining("syntax"),
    });
  });

  test("more rows than an output holds are refused, or only counted", async () => {
    expect((await runTask(box, "many")).error).toContain("The 300000 rows are too many");
    expect(await runTask(box, "counted")).toMatchObject({
      state: "succeeded",
      log: expect.stringContaining("300000 rows"),
    });
  });

  test("a timeout stops the statement on the server", async () => {
    const run = await begin(box, "slow");
    const running = async () => (await runTask(box, "sleepers")).output;
    await expect.poll(running).toHaveLength(1);
    await box.advance(10_000);
    expect((await run.ended(0)).error).toMatch(/timed out/i);
    expect(await running()).toEqual([]);
  });

  test("the probe reports the server's version, or why it cannot be reached", async () => {
    expect(await sqlJob.probe!({ type, url: database.url })).toMatch(version);
    await expect(sqlJob.probe!({ type, url: `${database.url}_missing` })).rejects.toThrow(/_missing/);
  });
}
