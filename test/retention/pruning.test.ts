import { afterAll, expect, test } from "vitest";
import { SYSTEM } from "../../src/model/permissions.ts";
import { digest } from "../../src/operations/reports/daily.ts";
import { postEvent } from "../../src/operations/runs/trigger.ts";
import { report } from "../../src/operations/reports/report.ts";
import { rerun } from "../../src/operations/reruns/rerun.ts";
import { SETTINGS, startPlatform } from "../reports/platform.ts";

const { box, broken, flaky, passTime } = await startPlatform({ now: "2027-03-22T00:00:00Z" });
afterAll(() => box.stop());

const idsIn = async (table: string) =>
  (await box.services.db.query<{ runId: number }>(`select distinct run_id from ${table} order by 1`)).map(
    ({ runId }) => runId,
  );
const count = async (rows: string) => (await box.services.db.query(`select from ${rows}`)).length;
const runOn = async (pipeline: string, slot: string) =>
  (await box.runs(pipeline)).find((run) => run.slot?.toISOString().startsWith(slot))!;
const figures = async () => ({
  week: await report(box.services, SYSTEM, { period: "week 22 Mar" }),
  day: { ...(await digest(box.services, SYSTEM, { date: "2027-03-23" })), madeAt: null },
});

test("by default, only succeeded intraday runs lose their details after seven days", async () => {
  flaky.add("ingest 2027-03-23");
  broken.add("ingest 2027-03-22 07").add("placement 2027-03-23");
  await postEvent(box.services, SYSTEM, { name: "dump", id: "old" });
  await passTime("2027-03-22T22:00:00Z");
  broken.delete("ingest 2027-03-22 07");
  await rerun(box.services, SYSTEM, { runIds: [(await runOn("ingest", "2027-03-22T07")).id] });
  await box.settle();
  await passTime("2027-03-31T04:00:00Z");

  const started = (await box.runs()).filter(({ startedAt }) => startedAt);
  const kept = started.filter(
    ({ pipeline, finishedAt }) => pipeline !== "ingest" || finishedAt! >= new Date("2027-03-24T04:00Z"),
  );
  expect(started.length - kept.length).toBe(8);
  const ids = kept.map(({ id }) => id).sort((a, b) => a - b);
  expect(await idsIn("tasks")).toEqual(ids);
  expect(await idsIn("logs")).toEqual(ids);
  expect(await count("events")).toBe(1);
});

test("after everything old is pruned, reports give the same totals and no old text is left", async () => {
  const before = await figures();
  expect(before.week.totals).toMatchObject({ failed: 2, recovered: 1 });
  expect(before.week.flakiest[0]).toMatchObject({ pipeline: "ingest", flakyRuns: 5 });
  const edges = await count("edges");
  await postEvent(box.services, SYSTEM, { name: "dump", id: "new" });
  await box.services.db.query(
    "insert into workers (id, queues, versions, seen_at) values ('dead', '{}', '{}', now() - interval '2 days')",
  );
  await box.edit({ "signalbox.yml": `${SETTINGS}retention: { runs: 1d, intraday: 1d }` });
  await box.settle();

  expect(await count("tasks join runs on id = run_id where runs.finished_at < '2027-03-30T04:00Z'")).toBe(0);
  expect(await count("failed_attempts where error <> ''")).toBe(0);
  expect(await count("generations where tasks::text <> '[]'")).toBe(0);
  expect(await box.services.db.query("select id from events")).toEqual([{ id: "new" }]);
  expect(await count("limits where used = 0")).toBe(0);
  expect(await count("workers where id = 'dead'")).toBe(0);
  expect(await count("workers")).toBe(1);
  expect(await count("edges")).toBe(edges);
  expect(await figures()).toEqual(before);
});

test("a monthly run that depends on pruned runs still starts", async () => {
  await passTime("2027-04-01T10:00:00Z");
  const invoice = await runOn("invoice", "2027-04-01");
  expect(invoice.state).toBe("succeeded");
  expect(
    await count(`edges where child_id = ${invoice.id} and parent_id not in (select run_id from tasks)`),
  ).toBeGreaterThan(30);
});

test("a pruned run can be rerun with its dependants, keeps its past in the report, and is pruned again later", async () => {
  const before = await figures();
  const { id } = await runOn("ingest", "2027-03-22T07");
  const { runs } = await rerun(box.services, SYSTEM, { runIds: [id], downstream: true });
  expect(new Set(runs.map(({ pipeline }) => pipeline))).toEqual(
    new Set(["ingest", "model", "viewership", "invoice"]),
  );
  await box.settle();
  expect(await box.run(id)).toMatchObject({ state: "succeeded", generation: 3 });
  expect((await box.tasks(id)).load).toMatchObject({ state: "succeeded", output: { rows: 7 } });
  expect((await figures()).week).toEqual(before.week);

  await passTime("2027-04-02T16:00:00Z");
  expect(await idsIn("tasks")).not.toContain(id);
  expect(await idsIn("logs")).not.toContain(id);
});
