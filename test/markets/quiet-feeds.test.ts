import { afterAll, afterEach, expect, test } from "vitest";
import { errorOf, startMarkets } from "./setup.ts";

const { box, operator, api, finished, onboard, market, stop } = await startMarkets({
  operator: { tripsPerHour: 3 },
});
afterAll(stop);
afterEach(() => operator.configure({ intercept: undefined, alter: undefined, versions: ["1.2"] }));

const list = (records) => ({ status: 200, body: { data: { trips: records, status_changes: records } } });
const only = (version, otherwise) => (request) =>
  request.headers.accept.endsWith(`version=${version}`) ? undefined : otherwise;
const sync = async (partition) => finished(await api("POST", "/v1/pipelines/mds-sync/runs", { partition }));
const retire = (key) => api("POST", `/v1/markets/${key}/retire`);

async function onboarded(city, more = {}) {
  const run = await onboard(city, more);
  expect(run.state, errorOf(run)).toBe("succeeded");
  await box.settle();
  return market(`acme-${city}`);
}

test.each([
  ["answers other versions with an empty list", "1.2", only("1.2", list([]))],
  ["answers other versions with null", "0.4", only("0.4", list(null))],
  ["insists on a patch number", "1.2", only("1.2.0", { status: 406 })],
  ["has only 2.1", "2.1", undefined],
])("a feed that %s is read in the version that has records", async (name, version, intercept) => {
  operator.configure({ versions: [version], intercept });
  const { key, feed, trips, events } = await onboarded(`town-${name.length}`);
  await retire(key);
  expect(feed).toBe(`MDS ${version}`);
  expect(Math.min(trips, events)).toBeGreaterThan(24);
});

test("a feed with no records yet is asked again, and its history is read once they prove a version", async () => {
  operator.configure({ intercept: () => list([]) });
  expect((await onboarded("early")).trips).toBe(0);
  operator.configure({ intercept: only("1.2", list([])) });
  await sync("acme-early");
  expect(await market("acme-early")).toMatchObject({ feed: "MDS 1.2" });
  expect((await market("acme-early")).trips).toBeGreaterThan(24);
  await retire("acme-early");
});

const atNight = (reply) => (request) => (/T0[1-8]/.test(request.hour) ? reply : undefined);

test("a list that is null is a quiet hour", async () => {
  operator.configure({ intercept: atNight(list(null)) });
  expect(await onboarded("nulls")).toMatchObject({ gapHours: 0 });
  await retire("acme-nulls");
});

test("a sync counts withdrawn records apart from new ones", async () => {
  await onboarded("fickle");
  operator.configure({
    alter: (records, { hour, kind }) =>
      hour === "2027-03-04T21" && kind === "trips" ? records.slice(2) : records,
  });
  expect((await sync("acme-fickle")).tasks[0].progress.text).toMatch(/^0 new trips, .*2 trips withdrawn/);
  await retire("acme-fickle");
});

test("404s in the same hours every night are a curfew, while an outage is still a gap", async () => {
  const curfew = atNight({ status: 404 });
  operator.configure({ intercept: curfew });
  expect(await onboarded("curfew", { historyDays: 3 })).toMatchObject({ gapHours: 0, gaps: [] });
  for (const time of ["2027-03-06T08:30Z", "2027-03-06T18:00Z"]) {
    await box.moveTo(time);
    await box.settle();
    expect((await market("acme-curfew")).gapHours).toBe(0);
  }

  operator.configure({
    intercept: (request) => (request.hour >= "2027-03-06T18" ? { status: 404 } : curfew(request)),
  });
  await box.moveTo("2027-03-08T23:00Z");
  await box.settle();
  const { gapHours, behind } = await market("acme-curfew");
  expect(gapHours).toBeGreaterThanOrEqual(47 - 2 * 8);
  expect(behind).toBe(true);
});
