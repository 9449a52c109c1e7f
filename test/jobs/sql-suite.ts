import { afterAll, beforeAll, expect, test } from "vitest";
import { sqlJob } from "../../src/execution/jobs/sql/sql.ts";
import { startTestSignalbox, type TestSignalbox } from "../support/signalbox.ts";
import { begin, HOSTILE, projectOf, runTask } from "./project.ts";

const DIALECTS = {
  postgres: {
    value: "$1",
    version: /^PostgreSQL \d+/,
    sleep: "select pg_sleep(60)",
    sleepers:
      "select 1 from pg_stat_activity where query = 'select pg_sleep(60)' and datname = current_database()",
    limited: (user: string) => [`create role ${user} login connection limit 1`],
    bit: "boolean",
    huge: "select repeat(repeat('x', 1000000), 40) as cell",
    many: "select generate_series(1, 300000) as n",
  },
  mysql: {
    value: "?",
    version: /MariaDB/,
    sleep: "select sleep(60)",
    sleepers: "select 1 from information_schema.processlist where info = 'select sleep(60)'",
    limited: (user: string) => [
      `create user ${user}@localhost with max_user_connections 1`,
      `grant select on warehouse.* to ${user}@localhost`,
    ],
    bit: "bit(1)",
    huge: "select repeat('x', 15000000) as a, repeat('y', 15000000) as b, repeat('z', 15000000) as c",
    many: "select seq as n from seq_1_to_300000",
  },
};

/** The same tests for either database, which `start` provides empty. */
export function testSql(
  type: keyof typeof DIALECTS,
  start: () => Promise<{ url: string; stop(): Promise<void> }>,
) {
  const { value, version, sleep, sleepers, many, limited, bit, huge } = DIALECTS[type];
  const job = (settings: object) => ({ sql: { connection: "warehouse", ...settings } });
  const values = ["{{ params.text }}"];
  const insert = `insert into notes values (${value})`;
  const user = `single_${process.pid}`;
  const among = (operator: string, list: unknown[]) =>
    job({
      query: `select x from (select 'a' as x union select 'b' union select 'c') t where x ${operator} ( ${value} ) order by x`,
      values: [list],
    });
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
      huge: job({ query: huge, output: false }),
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
      twins: job({ query: "select 1 = 0 as ok, 1 = 1 as ok", check: "all-true" }),
      unnamed: job({ query: "select count(null) = count(*), count(*) > 0", check: "all-true" }),
      columns: job({ query: "select 1 as id, 2 as id, 3 as id_2" }),
      flag: job({
        query: [
          `create temporary table flags (ok ${bit})`,
          "insert into flags values (false)",
          "select ok from flags",
        ],
        check: "all-true",
      }),
      "row-value": job({ query: "select (1 = 1, 1 = 0) as ok", check: "all-true" }),
      "no-money": job({ query: "select 0::money as ok", check: "all-true" }),
      "first-untrue": job({ query: ["select 0 as a", "select 1 as b"], check: "all-true" }),
      "first-has-rows": job({ query: "select 1 as a; select 1 from notes where 1 = 0", check: "empty" }),
      "first-has-none": job({ query: "select 1 from notes where 1 = 0; select 1 as a", check: "not-empty" }),
      "no-query": job({ query: "delete from notes where 1 = 0", check: "empty" }),
      among: among("in", ["a", "c"]),
      "among-none": among("in", []),
      outside: among("not in", ["a"]),
      "outside-none": among("not in", []),
      quoted: job({
        query: `select /* $5? it's */ 'why? $4;' as a, concat(${value}, '') as b -- or $3?`.replace(
          "$1",
          "$$1::text",
        ),
        values: ["one", "two", "three", "four", "five"],
      }),
      short: job({ query: type === "mysql" ? "select ?, ?" : "select $1, $2", values: ["one"] }),
      second: job({ query: "select $2::int + $2 as n", values: ["unused", 2] }),
      script: job({
        query: `delete from notes where body = ${value}; select body from notes where body = ${value};`,
        values: ["x", "x"],
      }),
      instants: job({
        query: `select '2027-03-05 10:00:00.123456+02'::timestamptz as zoned, '2027-03-05 10:00:00.000001'::timestamp as plain,
          array['2027-03-05 10:00:00.9999+00'::timestamptz] as list, '2027-03-05 10:00:00.5+00'::timestamptz as short`,
      }),
      vacuum: job({ query: "vacuum notes; analyze notes;", transaction: false }),
      "vacuum-inside": { ...job({ query: "vacuum notes; analyze notes;" }), retries: 1 },
      bodies: job({
        query: `create function pg_temp.f(int) returns int language sql begin atomic select case when true then $1 end; end;
          do $x$ begin perform ';'; end $x$; /* a /* ; */ ; */ select pg_temp.f(2) as "a;b", E'\\';' as c; -- done`,
        transaction: false,
      }),
      uncommitted: job({ query: ["begin", "insert into notes values ('lost')"], transaction: false }),
      limit: job({ query: limited(user) }),
      single: { sql: { connection: "single", query: sleep }, timeout: "10s" },
      kill: job({ query: `kill user ${user}` }),
      unlimit: job({ query: `drop user ${user}${type === "mysql" ? "@localhost" : ""}` }),
    };
    const warehouse = { type, url: { env: "WAREHOUSE_URL" } };
    const files = projectOf(jobs, { connections: { warehouse, single: { ...warehouse, username: user } } });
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

  test("columns that share a name are all checked and all kept", async () => {
    expect((await runTask(box, "twins")).error).toMatch(/^Check failed: ok is (false|0)/);
    expect((await runTask(box, "unnamed")).state).toBe("failed");
    expect((await runTask(box, "columns")).output).toEqual([{ id: 1, id_3: 2, id_2: 3 }]);
  });

  if (type === "postgres") {
    test.each(["row-value", "no-money"])(
      "a false or zero that arrives as longer text is not true: %s",
      async (name) => {
        expect((await runTask(box, name)).error).toMatch(/^Check failed: ok is/);
      },
    );
  }

  test("a flag that is off is not true", async () => {
    expect((await runTask(box, "flag")).error).toMatch(/^Check failed: ok is (false|0)/);
  });

  test.each([
    ["first-untrue", "Check failed in query 1 of 2: a is 0"],
    ["first-has-rows", "Check failed in query 1 of 2: expected no rows, found 1"],
    ["first-has-none", "Check failed in query 1 of 2: the query returned no rows"],
    ["no-query", "nothing to check"],
  ])("a check covers every query: %s", async (pipeline, error) => {
    expect((await runTask(box, pipeline)).error).toContain(error);
  });

  test.each([
    ["among", "ac"],
    ["among-none", ""],
    ["outside", "bc"],
    ["outside-none", "abc"],
  ])("a list stands for its items after IN: %s", async (pipeline, found) => {
    expect((await runTask(box, pipeline)).output).toEqual(found.split("").map((x) => ({ x })));
  });

  test("a placeholder in a comment or a string is none, and one without a value is named", async () => {
    expect((await runTask(box, "quoted")).output).toEqual([{ a: "why? $4;", b: "one" }]);
    expect((await runTask(box, "short")).error).toContain("asks for value 2, but values has 1");
  });

  if (type === "postgres") {
    test("a timestamp keeps its microseconds", async () => {
      expect((await runTask(box, "instants")).output).toEqual([
        {
          zoned: "2027-03-05T08:00:00.123456Z",
          plain: "2027-03-05 10:00:00.000001",
          list: ["2027-03-05T10:00:00.9999Z"],
          short: "2027-03-05T10:00:00.500Z",
        },
      ]);
    });

    test("a statement may use any of the values, also in a text of several", async () => {
      expect((await runTask(box, "second")).output).toEqual([{ n: 4 }]);
      expect((await runTask(box, "script")).output).toEqual([]);
    });

    test("without a transaction each statement runs by itself, and with one the error says so", async () => {
      expect((await runTask(box, "vacuum")).state).toBe("succeeded");
      expect((await runTask(box, "bodies")).output).toEqual([{ "a;b": 2, c: "';" }]);
      expect(await runTask(box, "vacuum-inside")).toMatchObject({
        attempts: 1,
        error: expect.stringContaining("transaction: false"),
      });
    });
  } else {
    test("a text of several statements with values is refused with the reason", async () => {
      expect((await runTask(box, "script")).error).toContain("Make query a list");
    });
  }

  test("a transaction that is left open is no success", async () => {
    expect((await runTask(box, "uncommitted")).error).toContain("never committed");
  });

  test("a statement that a second session cannot stop is not counted as stopped while it runs", async () => {
    expect((await runTask(box, "limit")).state).toBe("succeeded");
    const run = await begin(box, "single");
    const running = async () => (await runTask(box, "sleepers")).output;
    await expect.poll(running).toHaveLength(1);
    await box.advance(10_000);
    if (type === "mysql") {
      await expect.poll(run.log).toContain("may still be running");
      expect((await run.task()).state).toBe("running");
      await runTask(box, "kill");
    }
    expect((await run.ended(0)).error).toMatch(/timed out/i);
    expect(await running()).toEqual([]);
    await runTask(box, "unlimit");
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

  test("a row too large to hold fails its task, and not the worker", async () => {
    expect(await runTask(box, "huge")).toMatchObject({
      state: "failed",
      error: expect.stringContaining("A row is larger than 32 MiB"),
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
