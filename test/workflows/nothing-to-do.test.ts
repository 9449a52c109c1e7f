import { expect, test } from "vitest";
import { pipeline } from "../../src/index.ts";
import { SYSTEM } from "../../src/model/permissions.ts";
import { rerun } from "../../src/operations/reruns/rerun.ts";
import { digest, today } from "../../src/operations/reports/daily.ts";
import { explain, recorder, runOn, start } from "../scheduling/world.ts";

test("nothing to do passes down without blocking or alerting, and a rerun that finds work takes the dependants along", async () => {
  const { ran, define } = recorder();
  let files: string[] = [];
  const ingest = pipeline({ name: "ingest", schedule: "0 2 * * *", sla: "03:00" }, ({ task }) => {
    const list = task("list", () => files);
    const gate = task("gate", { when: list, otherwise: "skip-run" }, () => {});
    task("load", { needs: [gate], inputs: { list } }, () => void ran.push("load"));
  });
  const box = await start({
    pipelines: [
      ingest,
      define("prices", { schedule: "0 2 * * *" }),
      define("model", { schedule: "0 2 * * *", after: ["ingest"] }),
      define("report", { schedule: "0 2 * * *", after: ["model"], sla: "06:00" }),
      define("both", { schedule: "0 2 * * *", after: ["ingest", "prices"] }),
      define("recent", { schedule: "0 4 * * *", after: [{ pipeline: "ingest", fresh: "6h" }] }),
    ],
    now: "2027-01-31T23:00Z",
  });
  await box.liveUntil("2027-02-01T08:00Z");
  const names = ["ingest", "model", "report", "recent", "both"];
  const runs = () => Promise.all(names.map((name) => runOn(box, name, "02-01")));
  const [first, , report, , both] = await runs();
  expect((await runs()).map((run) => run.skip ?? run.state)).toEqual([
    ...Array(4).fill("nothing-to-do"),
    "succeeded",
  ]);
  expect([ran.sort(), both.partial]).toEqual([["both 02-01", "prices 02-01"], false]);
  expect(await explain(box, first.id)).toMatch(/had nothing to do\.\n.*the condition of gate did not hold/);
  expect(await explain(box, report.id)).toMatch(/model \(1 Feb.*\) had nothing to do/);
  expect(await box.services.db.query("select id from incidents")).toEqual([]);
  const deadlines = await box.services.db.query("select state from deadlines where run_id = any($1)", [
    [first.id, report.id],
  ]);
  expect(deadlines).toEqual([{ state: "waived" }, { state: "waived" }]);
  const counts = { expected: 6, succeeded: 2, skipped: 4, blocked: 0 };
  expect((await today(box.services, SYSTEM)).totals).toMatchObject(counts);
  expect((await digest(box.services, SYSTEM, { date: "2027-02-01" })).totals).toMatchObject(counts);

  files = ["late.csv"];
  await rerun(box.services, SYSTEM, { runIds: [first.id], downstream: true, exclude: ["report"] });
  await box.settle();
  expect((await runs()).map(({ state, stale }) => (stale ? "stale" : state))).toEqual(
    names.map((name) => (name === "report" ? "stale" : "succeeded")),
  );
});
