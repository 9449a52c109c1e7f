import { expect, onTestFinished, test } from "vitest";
import { MINUTE } from "../../src/model/clock.ts";
import { begin, projectOf, runTask } from "../jobs/project.ts";
import { serverStorage } from "../support/database.ts";
import { startTestSignalbox } from "../support/signalbox.ts";

test("a query is repeated until it holds, and a mistake in it fails the wait", async () => {
  const storage = await serverStorage();
  const query = "select count(*) as loaded from loads where name = $1";
  const jobs = {
    loaded: { wait: { sql: { query, values: ["{{ params.text }}"] } } },
    garbled: { wait: { sql: { query: "selec 1" } } },
    misnamed: { wait: { sql: { query: "select nothing from loads" }, every: "1h" } },
  };
  const settings = {
    connections: { db: { type: "postgres", url: storage.env.DATABASE_URL } },
    defaults: { tasks: { sql: { connection: "db" } } },
  };
  const box = await startTestSignalbox({ files: projectOf(jobs, settings), storage });
  onTestFinished(() => box.stop());
  await box.services.db.query("create table loads (name text)");

  const run = await begin(box, "loaded", { text: "it's" });
  expect((await run.suspended()).waitingFor).toMatch(/on db \(last check: loaded is 0\)/);
  await box.services.db.query("insert into loads values ('it''s')");
  expect((await run.ended(MINUTE)).output).toEqual([{ loaded: 1 }]);

  expect((await runTask(box, "garbled")).error).toMatch(/^The check failed: syntax error/);
  const misnamed = await begin(box, "misnamed");
  for (let check = 0; check < 5; check++) await box.settle().then(() => box.advance(MINUTE));
  expect((await misnamed.ended(0)).error).toMatch(/5 times in a row: column "nothing" does not exist/);
});
