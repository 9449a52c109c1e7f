import { afterAll, afterEach, expect, test } from "vitest";
import { onboardCity } from "../../src/markets/pipelines.ts";
import { HOUR } from "../../src/model/clock.ts";
import { generateTrips } from "../../sandbox/mds/activity.ts";
import { startSampleOperator } from "../../sandbox/mds/operator.ts";
import { errorOf, startMarkets, tablesHolding } from "./setup.ts";

const TOKEN = "tok+a/b=123";
const extended = onboardCity({
  params: { region: { choices: ["north", "south"], default: "north" } },
  check: (given) => ({
    vans: given.region === "south" && given.vans === 0 ? "The south needs vans." : undefined,
  }),
  tasks({ task, market, boundary }) {
    task("tell-crm", { inputs: { market, boundary } }, ({ inputs, params, log }) => {
      log(`${params.mdsToken} ${encodeURIComponent(params.mdsToken ?? "")}`);
      return { key: inputs.market.key, region: params.region, hasBoundary: inputs.boundary !== null };
    });
  },
});
const {
  box,
  operator,
  api,
  params,
  finished,
  onboard: onboardOnly,
  market,
  query,
  stop,
} = await startMarkets({
  pipelines: [extended],
  operator: { token: TOKEN },
});
afterAll(stop);
afterEach(() =>
  operator.configure({
    intercept: undefined,
    alter: undefined,
    versions: ["1.2"],
    auth: "token",
    token: TOKEN,
  }),
);

/** A new market's first sync is due at this very minute. Left to run, it would add requests and events at any moment. */
async function onboard(city, more = {}) {
  const run = await onboardOnly(city, more);
  await box.settle();
  return run;
}

const tripsOfLastDay = (city) =>
  Array.from({ length: 24 }, (_, index) =>
    generateTrips(city, Date.parse("2027-03-04T12:00Z") + index * HOUR, 10),
  ).flat().length;

test("a city gets its market, history, partition and boundary, and the project's own step runs", async () => {
  const run = await onboard("Louisville", {
    shifts: "14:00, 6am",
    vans: 4,
    warehouses: "Main depot, 38.25, -85.75",
    region: "south",
  });
  expect(run.state, errorOf(run)).toBe("succeeded");
  expect(run.tasks.find(({ name }) => name === "tell-crm").output).toEqual({
    key: "acme-louisville",
    region: "south",
    hasBoundary: true,
  });
  const stored = await market("acme-louisville");
  expect(stored).toMatchObject({
    name: "Louisville",
    timezone: "America/New_York",
    state: "active",
    trips: tripsOfLastDay("louisville"),
    boundary: { type: "MultiPolygon" },
    gaps: [],
  });
  expect(await query(`select timezone, "values" from partitions where set = 'market'`)).toMatchObject([
    {
      timezone: "America/New_York",
      values: { name: "Louisville", operator: "Acme", shifts: ["06:00", "14:00"], vans: 4, region: "south" },
    },
  ]);
  const [views] =
    await query(`select (select count(*) from market_trips) as trips, (select count(*) from market_events) as events,
    (select count(*) from market_events where is_maintenance) as maintenance, (select coverage from market_boundaries) as coverage`);
  expect(views).toMatchObject({ trips: stored.trips, events: stored.events });
  expect(views.maintenance).toBeGreaterThan(0);
  expect(views.coverage).toBeGreaterThan(0.9);
});

test("the token is in no table, raw or encoded", async () => {
  expect(await tablesHolding(box.services.db, "Main depot")).toContain("public.markets");
  expect(await tablesHolding(box.services.db, TOKEN)).toEqual([]);
  expect(await tablesHolding(box.services.db, encodeURIComponent(TOKEN))).toEqual([]);
});

test("onboarding again adds no duplicates and keeps what is left out, and a longer history adds only its own days", async () => {
  const before = await market("acme-louisville");
  await onboard("LOUISVILLE", { mdsToken: undefined });
  expect(await market("acme-louisville")).toMatchObject({
    trips: before.trips,
    events: before.events,
    vans: 4,
    shifts: before.shifts,
  });
  operator.requests.length = 0;
  await onboard("Louisville", { historyDays: 2 });
  expect(operator.requests.length).toBeLessThan(48 + 6);
  expect((await market("acme-louisville")).trips).toBe(
    (await query("select count(distinct trip_id) from market_trips"))[0].count,
  );
});

test.each([
  ["a wrong token", { mdsToken: "wrong", operator: "Other" }, /refused the credentials \(HTTP 401\)/],
  [
    "no token for a new operator",
    { mdsToken: undefined, operator: "Other" },
    /No credentials are stored for Other/,
  ],
  [
    "a private address",
    { mdsUrl: operator.cityUrl("x").replace("http://127.0.0.1", "https://localhost") },
    /private address/,
  ],
])("%s fails at once with its cause, and nothing is made", async (_, more, cause) => {
  const run = await onboard("Nowhere", more);
  expect(run.tasks[0]).toMatchObject({ state: "failed", attempts: 1, error: expect.stringMatching(cause) });
  expect(
    await query(
      "select from markets where name = 'Nowhere' union all select from secrets where name like 'mds:other%'",
    ),
  ).toEqual([]);
});

const withLogin = operator.cityUrl("x").replace("//", "//user:hunter2@");

test.each([
  ["a password in the URL", { mdsUrl: withLogin }, /mdsUrl: Take the user name and password out/],
  ["a token in its query", { mdsUrl: `${operator.cityUrl("x")}?access_token=hunter2` }, /hold a secret/],
  ["a signature in its query", { mdsUrl: `${operator.cityUrl("x")}?sig=hunter2` }, /hold a secret/],
  ["a token in its fragment", { mdsUrl: `${operator.cityUrl("x")}#token=hunter2` }, /hold a secret/],
  ["a URL that its password breaks", { mdsUrl: withLogin.replace("@", "/x@") }, /not a URL/],
  ["an unknown zone", { timezone: "America/New_Yrok" }, /Did you mean "America\/New_York"/],
  ["unreadable credentials", { mdsToken: undefined, mdsCredentials: "{hunter2" }, /must be JSON/],
])("%s is refused before a run is stored", async (_, more, cause) => {
  const before = await box.runs("onboard-city");
  const { error } = await api("POST", "/v1/pipelines/onboard-city/runs", { params: params("Nowhere", more) });
  expect(error).toMatchObject({ code: "invalid", message: expect.stringMatching(cause) });
  expect(JSON.stringify(error)).not.toContain("hunter2");
  expect(await box.runs("onboard-city")).toHaveLength(before.length);
  expect(await tablesHolding(box.services.db, "hunter2")).toEqual([]);
});

test("a project's own check applies as well as the built-in one", async () => {
  await expect(onboard("Nowhere", { region: "south", vans: 0 })).rejects.toThrow(
    "vans: The south needs vans.",
  );
});

test("stored credentials are not sent to another origin of the same operator", async () => {
  const elsewhere = await startSampleOperator();
  const run = await onboard("Austin", { mdsUrl: elsewhere.cityUrl("Austin"), mdsToken: undefined });
  await elsewhere.close();
  expect(errorOf(run)).toMatch(/No credentials are stored for Acme at http/);
  expect(elsewhere.requests).toEqual([]);
});

test("a rerun after a failed ingest resumes where it stopped", async () => {
  operator.configure({ intercept: ({ hour }) => (hour === "2027-03-05T01" ? { status: 403 } : undefined) });
  const failed = await onboard("Portland");
  expect(failed.tasks.filter(({ state }) => state === "failed")).toMatchObject([{ name: "ingest-history" }]);
  expect((await market("acme-portland")).state).toBe("onboarding");

  operator.configure({ intercept: undefined });
  operator.requests.length = 0;
  await api("POST", `/v1/runs/${failed.id}/rerun`, {});
  expect((await finished(failed)).state).toBe("succeeded");
  expect(
    operator.requests
      .flatMap(({ hour }) => (hour < "2027-03-05T09" ? hour : []))
      .sort((a, b) => a.localeCompare(b))
      .at(-1),
  ).toBe("2027-03-05T01");
  expect((await market("acme-portland")).trips).toBe(tripsOfLastDay("portland"));
});

test("an empty hour is complete, a 404 is a gap, and the time before the service began is neither", async () => {
  const replies = {
    "2027-03-04T20": { status: 200, body: { data: { trips: [], status_changes: [] } } },
    "2027-03-04T21": { status: 404 },
    "2027-03-04T22": { status: 404 },
  };
  operator.configure({ intercept: ({ hour }) => (hour < "2027-03-04T15" ? { status: 404 } : replies[hour]) });
  expect((await onboard("Lisbon")).state).toBe("succeeded");
  expect(await market("acme-lisbon")).toMatchObject({
    gapHours: 2,
    gaps: [
      {
        from: "2027-03-04T21:00:00.000Z",
        to: "2027-03-04T23:00:00.000Z",
        kinds: ["trips", "events"],
        reason: "not_found",
        nextTryAt: expect.any(String),
      },
    ],
  });
});

test("one hour that always fails is a gap, not a failed onboarding", async () => {
  operator.configure({
    intercept: ({ hour, kind }) =>
      hour === "2027-03-04T20" && kind === "trips" ? { status: 500 } : undefined,
  });
  expect((await onboard("Graz", { operator: "Flaky" })).state).toBe("succeeded");
  expect((await market("flaky-graz")).gaps).toMatchObject([
    { from: "2027-03-04T20:00:00.000Z", kinds: ["trips"], reason: "failed" },
  ]);
});

test("an outage stops the ingest early, and its retry leaves no gap", async () => {
  operator.configure({
    intercept: ({ hour }) =>
      hour >= "2027-03-04T18" && hour < "2027-03-05T06" ? { status: 200, body: "Back soon" } : undefined,
  });
  const started = await api("POST", "/v1/pipelines/onboard-city/runs", {
    params: params("Linz", { operator: "Down" }),
  });
  await expect
    .poll(async () => (await box.tasks(Number(started.id)))["ingest-history"])
    .toMatchObject({ state: "retrying", error: expect.stringMatching(/The feed is down/) });
  expect(operator.requests.filter(({ city }) => city === "linz").length).toBeLessThan(30);
  operator.configure({ intercept: undefined });
  await box.advance(60_000);
  expect((await finished(started)).state).toBe("succeeded");
  expect(await market("down-linz")).toMatchObject({ trips: tripsOfLastDay("linz"), gaps: [] });
});

test("0,0, the operator's own moves and off-street events stay out of the boundary", async () => {
  const depot = (index) => ({ lat: 30.45 + (index % 5) * 0.004, lng: -97.74 });
  const alter = (records, { kind }) =>
    records.map((record, index) => {
      if (kind === "events") return { ...record, vehicle_state: "removed", location: depot(index) };
      return [
        record,
        { ...record, trip_type: ["rebalance"], end_location: depot(index) },
        { ...record, end_location: { lat: 0, lng: 0 } },
      ][index % 3];
    });
  operator.configure({ versions: ["2.0"], alter });
  await onboard("Austin", { operator: "Depot" });
  const latitudes = (await market("depot-austin")).boundary.coordinates.flat(2).map(([, lat]) => lat);
  expect(Math.min(...latitudes)).toBeGreaterThan(30.1);
  expect(Math.max(...latitudes)).toBeLessThan(30.4);
});

test("positions that are plausible either way round are reported as unchecked, until a place decides it", async () => {
  const noteOf = (run) => run.tasks.find(({ name }) => name === "ingest-history").progress.text;
  expect(noteOf(await onboard("Louisville", { operator: "Plain" }))).not.toContain("not checked");
  expect(
    noteOf(
      await onboard("Getafe", { operator: "Bare", timezone: "UTC", mdsUrl: operator.cityUrl("Madrid") }),
    ),
  ).toContain("not checked for swapped latitude and longitude");
  expect((await market("bare-getafe")).deviations.unchecked_coordinates).toBeGreaterThan(0);

  await api("PATCH", "/v1/markets/bare-getafe", { warehouses: "Depot, 40.31, -3.73" });
  await finished(await api("POST", "/v1/pipelines/mds-sync/runs", { partition: "bare-getafe" }));
  expect((await market("bare-getafe")).deviations).toEqual({});
});

test("a history of only 404s fails", async () => {
  operator.configure({ intercept: () => ({ status: 404 }) });
  expect(errorOf(await onboard("Atlantis"))).toMatch(/404 for every hour/);
  // This feed stopped before the history asked for, so its version is found and its history is still empty.
  operator.configure({ intercept: ({ hour }) => (hour >= "2027-03-04T12" ? { status: 404 } : undefined) });
  expect(errorOf(await onboard("Atlantis"))).toMatch(/trips for no hour of the history/);
});

test("bad records are counted, and cost their hours nothing else", async () => {
  operator.configure({
    alter: (records, { kind }) =>
      kind === "trips"
        ? [...records, { trip_id: "x" }, { ...records[0], vehicle_type: "a\u0000\n\\b" }]
        : records,
  });
  expect((await onboard("Berlin")).state).toBe("succeeded");
  expect(await market("acme-berlin")).toMatchObject({
    trips: tripsOfLastDay("berlin"),
    rejected: 24,
    deviations: { no_time: 24, duplicate: 24 },
  });
});

test("a feed that ignores the hour stores its few trips once, and fails", async () => {
  let same;
  operator.configure({ alter: (records, { kind }) => (kind === "trips" ? (same ??= records) : records) });
  const { id } = await api("POST", "/v1/pipelines/onboard-city/runs", {
    params: params("Echo", { historyDays: 3 }),
  });
  await expect
    .poll(async () => errorOf(await api("GET", `/v1/runs/${id}`)))
    .toMatch(/records of another day/);
  await api("POST", `/v1/runs/${id}/cancel`, {});
  expect((await market("acme-echo")).trips).toBe(same.length);
});

test.each([
  ["0.4", "login"],
  ["2.0", "oauth2"],
  ["1.0", "jwt"],
])("MDS %s with %s credentials ingests through an expiry and a 429", async (version, auth) => {
  const throttled = [{ status: 429, headers: { "retry-after": "0" } }];
  const intercept = ({ hour }) =>
    hour === "2027-03-05T01" && throttled.length > 0 ? (operator.expireTokens(), throttled.pop()) : undefined;
  operator.configure({ versions: [version], auth, intercept });
  const run = await onboard("Paris", {
    operator: auth,
    mdsToken: undefined,
    mdsCredentials: JSON.stringify(operator.credentials),
  });
  expect(run.state, errorOf(run)).toBe("succeeded");
  expect(await market(`${auth}-paris`)).toMatchObject({
    mdsVersion: version,
    trips: tripsOfLastDay("paris"),
    gaps: [],
  });
});

test("a token that works for one city only does not replace the operator's", async () => {
  operator.configure({
    intercept: ({ headers, city }) => {
      if (city === "oslo") headers.authorization = `Bearer ${TOKEN}`;
    },
  });
  expect(errorOf(await onboard("Oslo", { mdsToken: "oslo-only" }))).toMatch(
    /do not work for .*share one set/,
  );
});

test("rotated credentials are checked first, then serve all the operator's cities", async () => {
  operator.configure({ token: "rotated" });
  expect((await api("PUT", "/v1/operators/acme/credentials", { mdsToken: "typo" })).error.message).toMatch(
    /refused the credentials/,
  );
  expect((await api("PUT", "/v1/operators/acme/credentials", { mdsToken: "rotated" })).cities).toEqual(
    expect.arrayContaining(["Louisville", "Portland"]),
  );
  const sync = await finished(
    await api("POST", "/v1/pipelines/mds-sync/runs", {
      partition: "acme-portland",
      params: { lookbackHours: 1 },
    }),
  );
  expect(sync.state, errorOf(sync)).toBe("succeeded");
  const [first] = await box.runs("onboard-city");
  await api("POST", `/v1/runs/${first.id}/rerun`, {});
  expect(await finished(first)).toMatchObject({ generation: 2, state: "succeeded" });
  operator.configure({ token: TOKEN });
  await api("PUT", "/v1/operators/acme/credentials", { mdsToken: TOKEN });
});

test("an uploaded boundary outlasts onboarding again, until someone recomputes it", async () => {
  const around = (lng, lat) =>
    JSON.stringify({
      type: "Polygon",
      coordinates: [
        [
          [lng - 1, lat - 1],
          [lng + 1, lat - 1],
          [lng, lat + 1],
        ],
      ],
    });
  expect((await api("PUT", "/v1/markets/portland/boundary", around(45, 12))).error.message).toMatch(
    /none of Portland's trips/,
  );
  expect(await api("PUT", "/v1/markets/portland/boundary", around(-122.67, 45.52))).toMatchObject({
    source: "uploaded",
    coverage: 1,
  });
  await onboard("Portland");
  expect((await api("GET", "/v1/markets/portland/boundary")).properties.source).toBe("uploaded");
  expect((await api("POST", "/v1/markets/portland/boundary/recompute")).source).toBe("derived");
});

test("a market can be edited, paused, retired and brought back", async () => {
  expect(
    (await api("PATCH", "/v1/markets/portland", { timezone: "tijuana", shifts: ["05:30"] })).changes,
  ).toEqual(["Time zone: America/Los_Angeles → America/Tijuana", "Shifts: none → 05:30"]);
  expect(
    await query(`select timezone, "values"->'shifts' as shifts from partitions where key = 'acme-portland'`),
  ).toEqual([{ timezone: "America/Tijuana", shifts: ["05:30"] }]);
  for (const [action, state] of [
    ["pause", "paused"],
    ["resume", "active"],
    ["retire", "retired"],
  ]) {
    await api("POST", `/v1/markets/portland/${action}`);
    expect((await market("acme-portland")).state).toBe(state);
  }
  const again = { params: params("Portland", { timezone: "America/Tijuana", mdsToken: undefined }) };
  expect(await api("POST", "/v1/markets", again)).toEqual({
    key: "acme-portland",
    changes: ["It is retired, and becomes active again"],
  });
  await finished((await api("POST", "/v1/markets", { ...again, confirm: true })).run);
  expect((await market("acme-portland")).state).toBe("active");
});

test("a market that is unknown or ambiguous is answered with what would work", async () => {
  expect((await market("acme-portlnd")).error).toMatchObject({
    code: "not_found",
    message: expect.stringContaining('"acme-portland"'),
  });
  expect((await market("paris")).error.message).toMatch(/jwt-paris, login-paris, oauth2-paris/);
});
