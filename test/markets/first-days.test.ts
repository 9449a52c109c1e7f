import { afterAll, afterEach, describe, expect, test } from "vitest";
import { saveBoundary, loadBoundary } from "../../src/markets/tables/markets.ts";
import { MINUTE } from "../../src/model/clock.ts";
import { runCli } from "../support/cli.ts";
import { textOf } from "../support/slack.ts";
import { errorOf, startMarketsInSlack } from "./setup.ts";

const readers = `
name: each-market
partitions: market
schedule: "*/5 * * * *"
tasks: { count: { script: "true" } }
---
name: all-markets
schedule: "*/5 * * * *"
after: [{ pipeline: mds-sync, fresh: 15m }]
tasks: { count: { script: "true" } }
---
name: one-market
schedule: "35 12 * * *"
after: [{ pipeline: mds-sync, partition: acme-louisville, fresh: 15m }]
tasks: { count: { script: "true" } }
---
name: one-window
schedule: "35 12 * * *"
after: [{ pipeline: mds-sync, partition: acme-louisville, since: previous }]
tasks: { count: { script: "true" } }
---
name: on-event
partitions: market
on: [ping]
tasks: { count: { script: "true" } }`;
const { box, slack, operator, api, params, finished, market, query, stop } = await startMarketsInSlack({
  now: "2027-03-05T12:31:00Z",
  files: { "pipelines/readers.yml": readers },
  operator: { tripsPerHour: 4 },
});
afterAll(stop);
afterEach(() => operator.configure({ intercept: undefined }));

const FIRST_DAYS_FROM = "2027-03-02T12";
const isOlder = ({ hour }) => hour < FIRST_DAYS_FROM;
const start = (city, more = {}) =>
  api("POST", "/v1/pipelines/onboard-city/runs", { params: params(city, { historyDays: 4, ...more }) });
const states = async (pipeline, partition = "") =>
  (await box.runs(pipeline)).filter((run) => run.partition === partition).map(({ state }) => state);
const isProvisional = async (key) => (await market(key)).boundaryFacts.provisional;

/** Starts an onboarding, and leaves it with its first days read and the rest of its history unanswered. */
async function halfWay(city, more = {}) {
  let release;
  const held = new Promise((resolve) => (release = resolve));
  const asked = new Promise((resolve) =>
    operator.configure({ intercept: (request) => (isOlder(request) ? (resolve(null), held) : undefined) }),
  );
  const run = await start(city, more);
  await asked;
  return { run, release: (reply?) => release(reply) };
}

/** The same, with a history that fails, so that no request stays open. */
async function failedHalfWay(city, more = {}) {
  operator.configure({ intercept: (request) => (isOlder(request) ? { status: 403 } : undefined) });
  const run = await finished(await start(city, more));
  operator.configure({ intercept: undefined });
  expect(errorOf(run)).toMatch(/refused the credentials/);
  return run;
}

async function nextSlot() {
  await box.advance(5 * MINUTE);
  await box.settle();
}

describe("while a new city's history loads", () => {
  let run;

  test("it has its last days, newest first, and a boundary that says everywhere that it is provisional", async () => {
    const down = { status: 200, body: "Back soon" };
    operator.configure({ intercept: (request) => (isOlder(request) ? down : undefined) });
    run = await start("Louisville");
    await expect
      .poll(async () => (await box.tasks(Number(run.id)))["ingest-history"].state, { timeout: 60_000 })
      .toBe("retrying");

    const older = operator.requests.filter(isOlder).map(({ hour }) => hour);
    expect(older.filter((hour) => hour <= "2027-03-02T06")).toEqual([]);
    expect(older).not.toEqual([]);
    expect(await market("acme-louisville")).toMatchObject({
      state: "onboarding",
      syncing: true,
      dataUntil: "2027-03-05T12:00:00.000Z",
      boundaryFacts: { source: "derived", provisional: true },
    });
    expect((await api("GET", "/v1/markets/louisville/boundary")).properties.provisional).toBe(true);
    expect(await query("select provisional from market_boundaries")).toEqual([{ provisional: true }]);
    const cli = await runCli({ SIGNALBOX_URL: box.url, SIGNALBOX_API_TOKEN: box.token }, [
      "markets",
      "show",
      "louisville",
    ]);
    expect(cli.out).toMatch(/onboarding, syncing.*Boundary +provisional, near/s);
    expect(textOf(await slack.as("U0OPS").ask("/pipelines markets show louisville"))).toMatch(
      /Syncing, history not complete.*provisional, near/s,
    );
    // Holds the retry, so that the clock can move.
    expect((await api("POST", "/v1/pauses", { target: "onboard-city" })).error).toBeUndefined();
  });

  test("it syncs without asking for the history, and nothing else runs for it or reads its sync", async () => {
    operator.requests.length = 0;
    await nextSlot();
    expect(await states("mds-sync", "acme-louisville")).toEqual(["succeeded", "scheduled"]);
    expect(operator.requests).toHaveLength(7);
    expect(await box.runs("each-market")).toEqual([]);
    expect(await states("all-markets")).toEqual(["skipped", "scheduled"]);
    expect(await states("one-window")).toEqual(["skipped", "scheduled"]);
    expect((await box.runs("one-market"))[0]).toMatchObject({
      state: "waiting",
      reason: "Waits for acme-louisville to be set up in full.",
    });
    const asked = await api("POST", "/v1/pipelines/each-market/runs", { partition: "louisville" });
    expect(asked.error.message).toMatch(/not ready for each-market/);
    expect((await api("POST", "/v1/events", { name: "ping", id: "1" })).runs).toEqual([]);
    await api("PUT", "/v1/partitions/market/acme-louisville", { active: true });
    expect(await box.runs("each-market")).toEqual([]);
  });

  test("its sync can be paused and resumed", async () => {
    await api("POST", "/v1/markets/louisville/pause");
    expect(await market("acme-louisville")).toMatchObject({ state: "onboarding", syncing: false });
    const ops = slack.as("U0OPS");
    expect(textOf(await ops.ask("/pipelines markets"))).toMatch(/1 paused.*Paused, history not complete/s);
    expect(textOf(await ops.ask("/pipelines markets paused"))).toMatch(/Paused.*\[Resume/s);
    await api("POST", "/v1/markets/louisville/resume");
    expect(await market("acme-louisville")).toMatchObject({ state: "onboarding", syncing: true });
  });

  test("its last hour makes the boundary final, and then its pipelines start", async () => {
    expect((await api("POST", "/v1/markets/louisville/boundary/recompute")).provisional).toBe(true);
    operator.requests.length = 0;
    await api("POST", "/v1/pauses/resume", { target: "onboard-city" });
    expect((await finished(run)).state).toBe("succeeded");
    await box.settle();
    expect(operator.requests).toHaveLength(24 * 2);
    expect(await market("acme-louisville")).toMatchObject({
      state: "active",
      gaps: [],
      boundaryFacts: { provisional: false },
    });
    expect((await states("one-market"))[0]).toBe("succeeded");
    await nextSlot();
    expect(await states("each-market", "acme-louisville")).toEqual(["succeeded", "scheduled"]);
    expect(await states("all-markets")).toEqual(["skipped", "succeeded", "scheduled"]);
  });

  test("a rerun of it, or a longer history, takes nothing back", async () => {
    await api("POST", `/v1/runs/${run.id}/rerun`, {});
    expect((await finished(run)).state).toBe("succeeded");
    const longer = await halfWay("Louisville", { historyDays: 5 });
    expect(await market("acme-louisville")).toMatchObject({
      state: "active",
      boundaryFacts: { provisional: false },
    });
    expect(await states("each-market", "acme-louisville")).toContain("scheduled");
    longer.release();
    await finished(longer.run);
  });
});

test("no hour is asked for twice, not even one that the feed lacks", async () => {
  const lacking = "2027-03-03T07";
  operator.configure({ intercept: ({ hour }) => (hour === lacking ? { status: 404 } : undefined) });
  operator.requests.length = 0;
  await finished(await start("Denver"));
  const hours = operator.requests.filter(({ city, hour }) => city === "denver" && hour < "2027-03-05");
  expect(hours).toHaveLength((4 * 24 - 12) * 2);
  expect((await market("acme-denver")).gapHours).toBe(1);
});

test("a boundary that someone uploads meanwhile stays, even against one that was being derived", async () => {
  const { run, release } = await halfWay("Portland");
  const [{ id }] = await query("select id from markets where key = 'acme-portland'");
  const derived = await loadBoundary(box.services.db, id);
  const coordinates = [
    [
      [-123, 45],
      [-122, 45],
      [-122.6, 46],
    ],
  ];
  expect(
    await api("PUT", "/v1/markets/portland/boundary", JSON.stringify({ type: "Polygon", coordinates })),
  ).toMatchObject({ provisional: false });
  for (const provisional of [true, false])
    await saveBoundary(box.services.db, id, { ...derived, provisional }, { byPerson: false });
  release();
  expect((await finished(run)).state).toBe("succeeded");
  expect((await market("acme-portland")).boundaryFacts.source).toBe("uploaded");
});

test("cancelling stops the sync, and a rerun starts it again and finishes", async () => {
  const first = await halfWay("Austin");
  await api("POST", `/v1/runs/${first.run.id}/cancel`, {});
  await finished(first.run);
  first.release();
  operator.requests.length = 0;
  await nextSlot();
  expect(operator.requests.filter(({ city }) => city === "austin")).toEqual([]);
  expect(await states("mds-sync", "acme-austin")).toEqual(["succeeded"]);
  expect(await market("acme-austin")).toMatchObject({ state: "onboarding", syncing: false });

  let release;
  const held = new Promise((resolve) => (release = resolve));
  operator.configure({ intercept: (request) => (isOlder(request) ? held : undefined) });
  await api("POST", `/v1/runs/${first.run.id}/rerun`, {});
  await expect.poll(async () => (await market("acme-austin")).syncing).toBe(true);
  release();
  expect((await finished(first.run)).state).toBe("succeeded");
  expect(await market("acme-austin")).toMatchObject({
    state: "active",
    boundaryFacts: { provisional: false },
  });
});

test("a half-made market is deleted with its sync, and can be onboarded afresh", async () => {
  await failedHalfWay("Boston");
  expect(await api("DELETE", "/v1/markets/boston")).toEqual({ key: "acme-boston" });
  expect(await states("mds-sync", "acme-boston")).toEqual([]);
  const { run, release } = await halfWay("Boston");
  expect(await states("mds-sync", "acme-boston")).toEqual(["scheduled"]);
  expect(await states("each-market", "acme-boston")).toEqual([]);
  release();
  await finished(run);
  expect(await states("each-market", "acme-boston")).toEqual(["scheduled"]);
});

test("if the onboarding that replaces a history is given up, the sync finishes it and the boundary", async () => {
  await failedHalfWay("Boston", { mdsUrl: operator.cityUrl("Albany"), sameFeed: "no" });
  expect(await isProvisional("acme-boston")).toBe(true);
  await nextSlot();
  expect(await isProvisional("acme-boston")).toBe(false);
});
