import { afterAll, afterEach, expect, test } from "vitest";
import { nextRead } from "../../src/markets/ingest/read-schedule.ts";
import { HOUR } from "../../src/model/clock.ts";
import { generateTrips } from "../../sandbox/mds/activity.ts";
import { errorOf, startMarkets } from "./setup.ts";

const KEY = "acme-louisville";
const consumer = `
name: hourly-report
partitions: market
schedule: "0 * * * *"
catchup: latest
after: [mds-sync]
tasks: { report: { script: "true" } }
---
name: shift-plan
partitions: market
schedule: "55 4,7,8 * * *"
catchup: none
after: [{ pipeline: mds-sync, fresh: 15m }]
tasks: { plan: { script: "true" } }`;
const { box, operator, api, finished, params, onboard, market, query, stop } = await startMarkets({
  now: "2027-03-05T09:30:00Z",
  files: { "pipelines/report.yml": consumer },
});
afterAll(stop);
afterEach(() => operator.configure({ intercept: undefined, alter: undefined }));

async function syncAt(time) {
  await box.moveTo(time);
  await box.settle();
  const [{ id }] = await query(
    "select min(id) as id from runs where pipeline = 'mds-sync' and started_at = $1",
    [time],
  );
  return api("GET", `/v1/runs/${Number(id)}`);
}
const stored = async (view: string, hour: string) =>
  (await query(`select count(*) from ${view} where hour = $1`, [`${hour}:00Z`]))[0].count;
const staleReports = async (pipeline = "hourly-report") =>
  (await query("select slot from runs where pipeline = $1 and stale order by slot", [pipeline])).map(
    ({ slot }) => slot.toISOString(),
  );

test("a sync reads the running hour's events, and the hour in full once it has ended", async () => {
  await onboard("Louisville");
  await syncAt("2027-03-05T09:55:00Z");
  expect(await stored("market_events", "2027-03-05T09")).toBeGreaterThan(0);
  expect(await stored("market_trips", "2027-03-05T09")).toBe(0);
  const run = await syncAt("2027-03-05T10:00:00Z");
  expect(run.tasks[0].output).toMatchObject({
    trips: generateTrips("louisville", Date.parse("2027-03-05T09:00Z"), 10).length,
    changedHours: [],
  });
  expect(await staleReports()).toEqual([]);
});

const eventsOfTen =
  (count) =>
  (records, { hour, kind }) =>
    hour === "2027-03-05T10" && kind === "events"
      ? Array.from({ length: count }, (_, index) => ({ ...records[0], device_id: `device-${index}` }))
      : records;

test("100 events that become 103 two hours later are stored as 103, and their consumers go stale", async () => {
  operator.configure({ alter: eventsOfTen(100) });
  await syncAt("2027-03-05T11:00:00Z");
  await syncAt("2027-03-05T11:05:00Z");
  expect(await stored("market_events", "2027-03-05T10")).toBe(100);
  await syncAt("2027-03-05T12:55:00Z");
  expect(await staleReports()).toEqual([]);
  expect(await staleReports("shift-plan")).toEqual([]);

  operator.configure({ alter: eventsOfTen(103) });
  const run = await syncAt("2027-03-05T13:05:00Z");
  expect(await stored("market_events", "2027-03-05T10")).toBe(103);
  expect(run.tasks[0].output.changedHours).toEqual(["2027-03-05T10"]);
  expect(await staleReports()).toContain("2027-03-05T11:00:00.000Z");
});

test("a fresh consumer goes stale if it ran after the changed hour began, and a report on another hour does not", async () => {
  expect(await box.runs("shift-plan")).toMatchObject([
    { slot: new Date("2027-03-05T09:55Z"), state: "succeeded", stale: false },
    { slot: new Date("2027-03-05T12:55Z"), state: "succeeded", stale: true },
    { state: "scheduled", stale: false },
  ]);
  expect(await box.runs("hourly-report")).toContainEqual(
    expect.objectContaining({ slot: new Date("2027-03-05T12:00Z"), state: "succeeded", stale: false }),
  );
});

test("withdrawn records go, but neither an empty reply nor a 404 removes an hour", async () => {
  operator.configure({ alter: eventsOfTen(90) });
  await syncAt("2027-03-05T13:10:00Z");
  operator.configure({ alter: () => [] });
  await syncAt("2027-03-05T13:15:00Z");
  operator.configure({ intercept: () => ({ status: 404 }) });
  await syncAt("2027-03-05T13:20:00Z");
  expect(await stored("market_events", "2027-03-05T10")).toBe(90);
  expect(await market(KEY)).toMatchObject({
    events: (await query("select count(*) from market_events"))[0].count,
    gaps: [],
  });
});

test("one sync catches up after an outage, and waits for hours that are not published yet", async () => {
  operator.configure({ intercept: ({ hour }) => (hour >= "2027-03-08T10" ? { status: 202 } : undefined) });
  expect((await syncAt("2027-03-08T12:00:00Z")).state).toBe("succeeded");
  expect(await market(KEY)).toMatchObject({
    dataUntil: "2027-03-08T10:00:00.000Z",
    gapHours: 0,
    behind: false,
  });
  operator.configure({ intercept: undefined });
  await syncAt("2027-03-08T12:05:00Z");
  expect(await query("select count(distinct hour) from market_trips")).toEqual([{ count: 4 * 24 + 3 }]);
});

test("a quiet sync asks only for the last three hours and the running one", async () => {
  operator.requests.length = 0;
  await syncAt("2027-03-08T12:10:00Z");
  expect(operator.requests).toHaveLength(3 * 2 + 1);
});

test("a gap is tried again, and filled when the feed has the hour", async () => {
  operator.configure({ intercept: ({ hour }) => (hour === "2027-03-08T12" ? { status: 404 } : undefined) });
  await syncAt("2027-03-08T20:00:00Z");
  expect((await market(KEY)).gapHours).toBe(1);
  operator.configure({ intercept: undefined });
  const run = await syncAt("2027-03-08T20:15:00Z");
  expect(run.tasks[0].output.changedHours).toEqual(["2027-03-08T12"]);
  expect((await market(KEY)).gapHours).toBe(0);
});

test("a gap that stays is given up after a bounded number of tries", () => {
  let next = { tries: 0, nextReadAt: new Date(24 * HOUR) };
  while (next.nextReadAt) next = nextRead(0, "gap", next.tries, next.nextReadAt);
  expect(next.tries).toBe(7);
});

test("a feed that moves to another version is followed without duplicates", async () => {
  const before = await market(KEY);
  operator.configure({ versions: ["2.0"] });
  const run = await syncAt("2027-03-08T20:20:00Z");
  expect(run.state, errorOf(run)).toBe("succeeded");
  expect(await market(KEY)).toMatchObject({ mdsVersion: "2.0", trips: before.trips });
  expect(
    await query("select from market_events group by device_id, occurred_at, causes having count(*) > 1"),
  ).toEqual([]);
});

test("a feed that has gone silent fails its sync instead of passing for fresh", async () => {
  operator.configure({ intercept: () => ({ status: 404 }) });
  expect(errorOf(await syncAt("2027-03-10T00:00:00Z"))).toMatch(/no trips since 2027-03-08T19:00 UTC/);
  expect((await market(KEY)).behind).toBe(true);
});

test("a key that joined the set without a feed has nothing to sync, and raises no failure", async () => {
  await api("PUT", "/v1/partitions/market/by-hand", { timezone: "UTC" });
  const run = await finished(await api("POST", "/v1/pipelines/mds-sync/runs", { partition: "by-hand" }));
  expect(run).toMatchObject({ state: "succeeded", tasks: [{ output: null }] });
});

test("a sync leaves a longer history to the onboarding that reads it, and takes over if that is given up", async () => {
  await onboard("Austin");
  await box.settle();
  const isOld = ({ city, hour }) => city === "austin" && hour < "2027-03-08T12";
  const down = ({ city, hour }) => city === "austin" && hour < "2027-03-09T00";
  operator.configure({
    intercept: (request) => (down(request) ? { status: 200, body: "Back soon" } : undefined),
  });
  const { id } = await api("POST", "/v1/pipelines/onboard-city/runs", {
    params: params("Austin", { historyDays: 2 }),
  });
  await expect.poll(async () => (await box.tasks(Number(id)))["ingest-history"].state).toBe("retrying");

  operator.configure({ intercept: undefined });
  const oldHoursAsked = async () => {
    operator.requests.length = 0;
    const request = { partition: "acme-austin", params: { lookbackHours: 1 } };
    expect((await finished(await api("POST", "/v1/pipelines/mds-sync/runs", request))).state).toBe(
      "succeeded",
    );
    return operator.requests.filter(isOld).length;
  };
  expect(await oldHoursAsked()).toBe(0);
  await api("POST", `/v1/runs/${id}/cancel`, {});
  await finished({ id });
  expect(await oldHoursAsked()).toBe(12 * 2);
});
