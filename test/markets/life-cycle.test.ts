import { afterAll, afterEach, describe, expect, test } from "vitest";
import { up } from "../../migrations/010-market-life-cycle.ts";
import { runCli } from "../support/cli.ts";
import { startMarkets } from "./setup.ts";

const { box, operator, api, params, finished, onboard, market, query, stop } = await startMarkets({
  files: {
    "pipelines/report.yml": `
name: report
partitions: market
schedule: "*/10 * * * *"
after: [{ pipeline: mds-sync, fresh: 15m }]
tasks: { count: { script: "true" } }`,
  },
});
afterAll(stop);
afterEach(() => operator.configure({ intercept: undefined }));

const ask = (key, action) => api("POST", `/v1/markets/${key}/${action}`);
const refusal = async (reply) => (await reply).error?.message;
const stateOf = async (key) => (await market(key)).state;
const csv = (header, ...rows) =>
  api("POST", "/v1/market-batches", [`city,operator,timezone,mdsUrl${header}`, ...rows].join("\n"));
const tripIds = async (key) =>
  (await query("select trip_id from market_trips where market = $1 order by 1", [key])).map(
    (row) => row.tripId,
  );
const openIncidents = async () => {
  await box.advance(60_000);
  return query("select id from incidents where resolved_at is null");
};

async function rerun(run) {
  expect((await api("POST", `/v1/runs/${run.id}/rerun`, {})).error).toBeUndefined();
  await box.settle();
  return api("GET", `/v1/runs/${run.id}`);
}

describe("a market's life cycle", () => {
  test("retiring ends its pause, so that it comes back active with its history", async () => {
    await onboard("Austin");
    const { historyFrom } = await market("acme-austin");
    await ask("austin", "pause");
    await ask("austin", "retire");
    expect((await api("GET", "/v1/pauses")).pauses).toEqual([]);
    await box.advance(2 * 3_600_000);
    await ask("austin", "restore");
    await box.advance(300_000);
    await box.settle();
    expect(await market("acme-austin")).toMatchObject({
      state: "active",
      historyFrom,
      dataUntil: "2027-03-05T14:00:00.000Z",
    });

    await ask("austin", "pause");
    await ask("austin", "retire");
    await onboard("Austin");
    expect(await stateOf("acme-austin")).toBe("active");
  });

  test("a change that its state rules out is refused with that state", async () => {
    await onboard("Boston");
    await ask("boston", "pause");
    expect(await refusal(ask("austin", "resume"))).toBe("Austin (Acme) is not paused.");
    expect(await refusal(ask("austin", "restore"))).toMatch(/is not retired/);
    expect(await refusal(api("DELETE", "/v1/markets/austin"))).toMatch(/Retire it first/);
    await ask("boston", "retire");
    for (const action of ["pause", "resume", "retire"])
      expect(await refusal(ask("boston", action))).toMatch(/Boston \(Acme\) is retired/);
  });

  test.each(["checked", "ingested"])("a city whose feed is being %s cannot be paused yet", async (stage) => {
    let release;
    const held = new Promise((resolve) => (release = resolve));
    const asked = new Promise((resolve) =>
      operator.configure({
        intercept: ({ hour }) =>
          stage === "checked" || hour === "2027-03-05T03" ? (resolve(null), held) : undefined,
      }),
    );
    const run = onboard(`Being ${stage}`);
    await asked;
    const answers = [
      await refusal(ask(`being-${stage}`, "pause")),
      await refusal(api("DELETE", `/v1/markets/being-${stage}`)),
    ];
    release();
    await run;
    expect(answers).toEqual(Array(2).fill(expect.stringMatching(/is being onboarded/)));
  });

  test("a rerun of an old onboarding neither undoes an edit nor brings a retired market back", async () => {
    const run = await onboard("Denver", { vans: 2 });
    await api("PATCH", "/v1/markets/denver", { vans: 9 });
    await ask("denver", "retire");
    expect((await rerun(run)).state).toBe("succeeded");
    expect(await market("acme-denver")).toMatchObject({ state: "retired", vans: 9 });
  });

  test("a batch that was previewed before a market was retired does not bring it back", async () => {
    const { batch } = await csv("", `Austin,Acme,America/New_York,${operator.cityUrl("Austin")}`);
    await ask("austin", "retire");
    expect(await refusal(api("POST", `/v1/market-batches/${batch.id}/start`))).toMatch(/Austin.*has changed/);
    expect(await stateOf("acme-austin")).toBe("retired");
  });

  test("a deleted market leaves no data, stays deleted at a rerun, and can be onboarded afresh", async () => {
    const run = await onboard("Detroit", { vans: 2 });
    const [{ id }] = await query("select id from markets where key = 'acme-detroit'");
    await ask("detroit", "retire");
    expect(await api("DELETE", "/v1/markets/detroit")).toEqual({ key: "acme-detroit" });
    for (const table of ["mds_trips", "mds_events", "mds_hours", "boundaries"])
      expect(await query(`select from ${table} where market_id = $1`, [id])).toEqual([]);
    expect(JSON.stringify((await rerun(run)).tasks)).toMatch(/deleted after this onboarding/);
    expect((await market("acme-detroit")).error.code).toBe("not_found");
    await onboard("Detroit");
    expect(await market("acme-detroit")).toMatchObject({ state: "active", vans: null });
  });

  test("deleting a half-made market ends its incident", async () => {
    operator.configure({ intercept: ({ hour }) => (hour === "2027-03-05T03" ? { status: 401 } : undefined) });
    expect((await onboard("Dalas")).state).toBe("failed");
    operator.configure({ intercept: undefined });
    expect(await openIncidents()).toHaveLength(1);
    await api("DELETE", "/v1/markets/dalas");
    expect(await openIncidents()).toEqual([]);
  });
});

describe("a new URL for a market that has records", () => {
  const corrected = (city, more = {}) =>
    api("POST", "/v1/markets", { params: params(city, { historyDays: undefined, ...more }), confirm: true });

  test("is refused on every route until someone says whether it is the same feed", async () => {
    await onboard("Miami", { mdsUrl: operator.cityUrl("Tampa") });
    expect(await api("POST", "/v1/markets", { params: params("Miami") })).toMatchObject({
      question: expect.stringMatching(/same feed/),
    });
    expect(await refusal(corrected("Miami"))).toMatch(/same feed/);
    const { problems } = await csv("", `Miami,Acme,America/New_York,${operator.cityUrl("Miami")}`);
    expect(problems[0].problem).toMatch(/same feed/);
    expect(JSON.stringify((await onboard("Miami")).tasks)).toMatch(/same feed/);
    expect((await market("acme-miami")).mdsUrl).toBe(operator.cityUrl("Tampa"));
  });

  test("replaces the history and the boundary if it is another feed, for good", async () => {
    const [wrongRun] = await query("select min(id) as id from runs where params->>'city' = 'Miami'");
    const wrong = { ids: await tripIds("acme-miami"), ...(await market("acme-miami")) };
    await finished((await corrected("Miami", { sameFeed: false })).run);
    await rerun(wrongRun);
    const ids = await tripIds("acme-miami");
    const right = await market("acme-miami");
    expect(ids.length).toBeGreaterThan(100);
    expect(ids.filter((id) => wrong.ids.includes(id))).toEqual([]);
    expect(right).toMatchObject({
      trips: ids.length,
      historyFrom: wrong.historyFrom,
      mdsUrl: operator.cityUrl("Miami"),
    });
    expect(right.boundary).not.toEqual(wrong.boundary);
  });

  test("marks what read the replaced history as stale", async () => {
    expect((await onboard("Newark", { mdsUrl: operator.cityUrl("Albany") })).state).toBe("succeeded");
    const reports = () =>
      query(
        "select stale from runs where pipeline = 'report' and partition = 'acme-newark' and state = 'succeeded'",
      );
    while ((await reports()).length === 0) await box.advance(300_000).then(() => box.settle());
    expect(await reports()).toEqual([{ stale: false }]);
    await finished((await corrected("Newark", { sameFeed: "no" })).run);
    await box.advance(300_000);
    await box.settle();
    expect(await reports()).toEqual([{ stale: true }]);
  });

  test("keeps the history if the feed has only moved", async () => {
    const ids = await tripIds("acme-miami");
    const mdsUrl = `${operator.cityUrl("Miami")}?region=south`;
    await finished((await corrected("Miami", { mdsUrl, sameFeed: true })).run);
    expect(await tripIds("acme-miami")).toEqual(ids);
    expect((await market("acme-miami")).mdsUrl).toBe(mdsUrl);
  });
});

test("edits of different fields at the same moment are all kept", async () => {
  const edits = [{ vans: 7 }, { vanCapacity: 20 }, { shifts: ["06:00"] }];
  await Promise.all(edits.map((edit) => api("PATCH", "/v1/markets/miami", edit)));
  const expected = Object.assign({}, ...edits);
  expect(await market("acme-miami")).toMatchObject(expected);
  expect(await query(`select "values" from partitions where key = 'acme-miami'`)).toMatchObject([
    { values: expected },
  ]);
});

test("the command line asks about a new URL, brings a market back, and previews a deletion", async () => {
  const cli = (line) => runCli({ SIGNALBOX_URL: box.url, SIGNALBOX_API_TOKEN: box.token }, line.split(" "));
  await onboard("Dayton", { mdsUrl: operator.cityUrl("Buffalo") });
  const update = `onboard-city Dayton --operator Acme --timezone America/New_York --mds-url ${operator.cityUrl("Dayton")}`;
  expect((await cli(update)).out).toMatch(/same feed\?.*--same-feed/s);
  expect((await cli(`${update} --same-feed no`)).out).toMatch(/trips and events are deleted/);
  await ask("dayton", "retire");
  expect((await cli("markets restore dayton")).out).toMatch(/Brought back acme-dayton/);
  await ask("dayton", "retire");
  expect((await cli("markets delete dayton")).out).toMatch(/cannot be undone. Add --yes/);
  expect(await stateOf("acme-dayton")).toBe("retired");
  expect((await cli("markets delete dayton --yes")).out).toMatch(/^Deleted acme-dayton/);
});

test("an onboarding from before the upgrade does not undo an edit either", async () => {
  const run = await onboard("Toledo", { vans: 2 });
  await api("PATCH", "/v1/markets/toledo", { vans: 9 });
  await box.services.db.knex.transaction(async (tx) => {
    await tx.raw(`drop table market_onboardings, closed_forms;
      alter table markets drop column unfinished, drop column history_replaced`);
    await up(tx);
  });
  await rerun(run);
  expect((await market("acme-toledo")).vans).toBe(9);
});
