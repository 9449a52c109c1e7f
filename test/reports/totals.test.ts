import { parse } from "csv-parse/sync";
import { afterAll, beforeAll, expect, test } from "vitest";
import { SYSTEM } from "../../src/model/permissions.ts";
import type { Run } from "../../src/model/run.ts";
import { backfill, rerun } from "../../src/operations/reruns/rerun.ts";
import { cancel, mark } from "../../src/operations/runs/change-run.ts";
import { digest } from "../../src/operations/reports/daily.ts";
import { editIncident, listIncidents } from "../../src/operations/alerts/incidents.ts";
import { report } from "../../src/operations/reports/report.ts";
import { today } from "../../src/operations/reports/daily.ts";
import { countOf, startPlatform } from "./platform.ts";

const { box, broken, flaky, passTime } = await startPlatform();
afterAll(() => box.stop());

const runOn = async (pipeline: string, slot: string) =>
  (await box.runs(pipeline)).find((run) => run.slot?.toISOString().startsWith(slot))!;
const begun = async (keep: (run: Run) => boolean) =>
  (await box.runs()).filter((run) => run.state !== "scheduled" && keep(run));
const get = (path: string) => fetch(box.url + path, { headers: { authorization: `Bearer ${box.token}` } });

async function expectTrueCounts(date: string) {
  const filters = [
    [{}, () => true],
    [{ team: "platform" }, (run: Run) => run.pipeline === "ingest"],
    [{ market: "Pune" }, (run: Run) => run.partition === "acme-pune"],
  ] as const;
  for (const [filter, keep] of filters) {
    const onDate = await begun((run) => keep(run) && run.date === date);
    expect((await today(box.services, SYSTEM, { ...filter, date })).totals).toMatchObject(countOf(onDate));
    expect((await digest(box.services, SYSTEM, { ...filter, date })).totals).toMatchObject({
      ...countOf(onDate),
      expected: onDate.length,
    });
    const inMarch = await begun(
      (run) => keep(run) && run.date >= "2027-03-01" && run.date <= box.clock.now().toISOString(),
    );
    const { totals } = await report(box.services, SYSTEM, { ...filter, period: "March" });
    expect(totals).toMatchObject({ ...countOf(inMarch), runs: inMarch.length });
  }
}

beforeAll(async () => {
  flaky.add("model 2027-03-02").add("model 2027-03-05");
  broken.add("ingest 2027-03-02 19").add("placement 2027-03-03").add("ingest 2027-03-08 07");
  await passTime("2027-03-03T06:30:00Z");
});

test("the board sets the calendar against the runs, and points at the cause", async () => {
  const board = await today(box.services, SYSTEM, { pipeline: "*", date: "2027-03-03" });
  const rows = Object.fromEntries(board.rows.map((row) => [row.name, row]));
  expect(rows.ingest).toMatchObject({
    expected: 4,
    succeeded: 1,
    toCome: 3,
    nextAt: new Date("2027-03-03T07:00:00Z"),
  });
  expect(rows.placement).toMatchObject({ expected: 2, failed: 1, toCome: 1 });
  expect(board.troubles.map(({ name, run }) => [name, run?.state])).toEqual([
    ["placement", "failed"],
    ["model", "blocked"],
    ["viewership", "blocked"],
  ]);
  expect(board.deadlines).toEqual({ met: 0, missed: 1 });
});

test("totals equal an independent count through reruns, marks, cancels and backfills", async () => {
  await expectTrueCounts("2027-03-03");
  broken.delete("ingest 2027-03-02 19");
  const changes = [
    async () => rerun(box.services, SYSTEM, { runIds: [(await runOn("ingest", "2027-03-02T19")).id] }),
    async () => rerun(box.services, SYSTEM, { runIds: [(await runOn("ingest", "2027-03-02T01")).id] }),
    async () =>
      mark(box.services, SYSTEM, {
        runId: (await runOn("placement", "2027-03-02T23")).id,
        state: "succeeded",
      }),
    async () => cancel(box.services, SYSTEM, { runId: (await runOn("ingest", "2027-03-03T07")).id }),
    () => backfill(box.services, SYSTEM, { pipeline: "placement", from: "2027-02-26", to: "2027-03-02" }),
    () => box.trigger("export"),
    () => box.trigger("ingest"),
  ];
  for (const change of changes) {
    await change();
    await box.settle();
    for (const date of ["2027-02-27", "2027-03-02"]) {
      const { totals } = await today(box.services, SYSTEM, { date });
      expect(totals).toMatchObject(countOf(await begun((run) => run.date === date)));
    }
  }
  await expectTrueCounts("2027-03-02");
  const cancelled = await runOn("ingest", "2027-03-03T07");
  await mark(box.services, SYSTEM, { runId: cancelled.id, state: "succeeded" });
  await passTime("2027-03-09T12:00:00Z");
  await expectTrueCounts("2027-03-08");
});

test("a run is counted the moment it finishes, before any pass has tallied it", async () => {
  const { id } = await box.trigger("export");
  await box.finished(id);
  expect((await today(box.services, SYSTEM, { pipeline: "export" })).totals).toMatchObject({
    expected: 1,
    succeeded: 1,
  });
});

test("a report keeps failures that were mended, with causes, recovery, flaky tasks and the trend", async () => {
  const week = await report(box.services, SYSTEM, { period: "last week" });
  const rows = Object.fromEntries(week.pipelines.map((row) => [row.pipeline, row]));
  expect(week.totals).toMatchObject({
    from: "2027-03-01",
    to: "2027-03-07",
    failed: 1,
    recovered: 2,
    failures: 3,
    missed: 1,
  });
  expect(rows.ingest).toMatchObject({ failed: 0, failures: 1, incidents: 1, timeToRecover: 8.5 * 3_600_000 });
  expect(rows.viewership).toMatchObject({ met: 5, missed: 1 });
  expect(week.causes.reduce((sum, { failedRuns }) => sum + failedRuns, 0)).toBe(3);
  expect(week.flakiest[0]).toEqual({ pipeline: "model", task: "load", flakyRuns: 2, failedAttempts: 2 });

  const current = await report(box.services, SYSTEM, { period: "week" });
  expect(current).toMatchObject({
    soFar: true,
    totals: { failures: 1 },
    before: { from: "2027-03-01", to: "2027-03-02", failures: 1 },
  });
});

test("people's notes never become spreadsheet formulas", async () => {
  const incidents = await listIncidents(box.services, SYSTEM, { state: "resolved" });
  const notes = { ingest: ' =HYPERLINK("http://example.com","é")', placement: "-1;=2+3\n@SUM(A1)" };
  for (const [pipeline, note] of Object.entries(notes)) {
    await editIncident(box.services, SYSTEM, {
      id: incidents.find((each) => each.pipeline === pipeline)!.id,
      note,
    });
  }
  const response = await get("/v1/report?period=last+week&format=csv");
  expect(response.headers.get("content-type")).toMatch(/^text\/csv/);
  const text = await response.text();
  const rows = Object.fromEntries(parse<any>(text, { columns: true }).map((row) => [row.pipeline, row]));
  expect(rows.ingest).toMatchObject({
    runs: "29",
    failures: "1",
    notes: `'=HYPERLINK("http://example.com","é")`,
  });
  expect(rows.placement.notes).toBe("'-1,=2+3 @SUM(A1)");
  expect(text).not.toMatch(/(^|[;\t])"?[=+@-]/m);
});

test("the API gives the same figures, and names what it does not know", async () => {
  const board: any = await (await get("/v1/today?date=2027-03-08&team=Platform")).json();
  expect(board.rows).toMatchObject([
    { name: "ingest", expected: 4, failed: 1, troubleId: expect.any(String) },
  ]);
  expect(((await (await get("/v1/digest?date=yesterday")).json()) as any).totals.failed).toBe(1);
  for (const [path, status, message] of [
    ["/v1/today?team=platfrom", 404, /Did you mean "platform"/],
    ["/v1/today?date=03/05", 400, /3 May or 5 Mar/],
    ["/v1/digest?date=2027-04-01", 400, /has not begun/],
    ["/v1/report?period=fortnight", 400, /not a week or month/],
  ] as const) {
    const response = await get(path);
    expect([response.status, ((await response.json()) as any).error.message]).toEqual([
      status,
      expect.stringMatching(message),
    ]);
  }
});
