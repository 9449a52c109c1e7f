import { setTimeout as sleep } from "node:timers/promises";
import { gzipSync } from "node:zlib";
import { afterEach, describe, expect, test } from "vitest";
import { credentialsFrom, credentialsSchema } from "../../src/markets/mds/credentials.ts";
import { detectDialects } from "../../src/markets/mds/detect.ts";
import { fetchHour } from "../../src/markets/mds/feed.ts";
import { readHourRecords } from "../../src/markets/mds/hour-records.ts";
import { openSession } from "../../src/markets/mds/session.ts";
import { MDS_VERSIONS, mediaType } from "../../src/markets/mds/versions.ts";
import { generateTrips } from "../../sandbox/mds/activity.ts";
import { startSampleOperator } from "../../sandbox/mds/operator.ts";

const now = new Date("2027-03-05T12:30:00Z");
const hour = Date.parse("2027-03-04T21:00:00Z");
const served = generateTrips("louisville", hour, 20);
const operators = [];
afterEach(() => Promise.all(operators.splice(0).map((operator) => operator.close())));

async function start(options = {}, sessionOptions = {}) {
  const operator = await startSampleOperator({ now: () => now, ...options });
  operators.push(operator);
  const outcomes = [];
  const connect = (credentials = operator.credentials) => {
    const session = openSession({
      origin: operator.origin,
      credentials: credentialsSchema.parse(credentials),
      allowHosts: ["127.0.0.1"],
      gate: async () => async (outcome) => void outcomes.push(outcome),
      ...sessionOptions,
    });
    const baseUrl = operator.cityUrl("Louisville");
    const version = options.versions?.[0] ?? "1.2";
    const dialect = { version, accept: mediaType(version), trailingSlash: false };
    const fetch = (kind = "trips") => fetchHour({ session, baseUrl, kind, dialect }, hour);
    const read = async (kind = "trips", centre = null) =>
      readHourRecords(kind, (await fetch(kind)).records, hour, centre);
    return { fetch, read, detect: () => detectDialects(session, baseUrl, now, 90) };
  };
  return { operator, outcomes, connect, ...connect() };
}

describe("versions", () => {
  test.each(MDS_VERSIONS)(
    "MDS %s is detected, and gives the same trips and events as the others",
    async (version) => {
      const feed = await start({ versions: [version] });
      expect(await feed.detect()).toMatchObject({ trips: { version }, events: { version } });
      const [trips, events] = [await feed.read("trips"), await feed.read("events")];
      expect(trips.records).toMatchObject(
        served.map(({ id, startTime, endTime, start, end }) => ({
          tripId: id,
          startTime,
          time: endTime,
          start,
          end,
        })),
      );
      const reference = await (await start()).read("events");
      const essentials = ({ time, state, causes, location, batteryPercent, tripId }) => ({
        time,
        state,
        causes,
        location,
        batteryPercent,
        tripId,
      });
      expect(events.records.map(essentials)).toEqual(reference.records.map(essentials));
      expect(events.records).toContainEqual(
        expect.objectContaining({ state: "non_operational", causes: ["maintenance"] }),
      );
      expect({ ...trips.deviations, ...events.deviations }).toEqual({});
    },
  );

  test("trips and events may speak different versions", async () => {
    const intercept = ({ endpoint }) => (endpoint === "events/historical" ? { status: 501 } : undefined);
    const { detect } = await start({ versions: ["2.0", "1.2"], intercept });
    expect(await detect()).toMatchObject({ trips: { version: "2.0" }, events: { version: "1.2" } });
  });

  test("a version that is accepted while its parameters are not is passed over", async () => {
    const intercept = ({ headers }) => (headers.accept.includes("2.0") ? { status: 400 } : undefined);
    expect((await (await start({ versions: ["2.0", "0.4"], intercept })).detect()).trips.version).toBe("0.4");
  });

  test("a server that ignores Accept is taken for what its body says", async () => {
    const { detect } = await start({ intercept: ({ headers }) => void (headers.accept = mediaType("1.2")) });
    expect(await detect()).toMatchObject({ trips: { version: "1.2" }, events: { version: "1.2" } });
  });

  test("a feed that needs a trailing slash gets one", async () => {
    const { detect } = await start({
      intercept: ({ url }) => (url.pathname.endsWith("/") ? undefined : { status: 404 }),
    });
    expect(await detect()).toMatchObject({ trips: { trailingSlash: true }, events: { trailingSlash: true } });
  });

  test("after a 404, the other hours are asked for together", async () => {
    const { detect, operator } = await start({ intercept: () => sleep(20, { status: 404 }) });
    await expect(detect()).rejects.toThrow(/404 for every hour/);
    expect(operator.peak.concurrent).toBeGreaterThan(3);
    expect(operator.requests).toHaveLength(14);
  });

  test("a feed that needs a trailing slash and has only old hours is still found", async () => {
    const { detect } = await start({
      intercept: ({ url, hour }) =>
        url.pathname.endsWith("/") && hour < "2027-03-01" ? undefined : { status: 404 },
    });
    expect(await detect()).toMatchObject({ trips: { version: "1.2", trailingSlash: true } });
  });

  test("missing and broken hours do not hide the version", async () => {
    const statuses = { "2027-03-05T06": 404, "2027-03-04T23": 500 };
    const { detect } = await start({ intercept: ({ hour }) => statuses[hour] && { status: statuses[hour] } });
    expect((await detect()).trips).toMatchObject({ version: "1.2", trailingSlash: false });
  });

  test("a feed without events is used for its trips", async () => {
    const { detect } = await start({
      intercept: ({ kind }) => (kind === "events" ? { status: 403 } : undefined),
    });
    expect((await detect()).events).toBeNull();
  });

  test.each([
    [{ status: 404 }, /404 for every hour tried/],
    [{ status: 200, body: "<html>Welcome</html>" }, /not with MDS trips/],
    [{ status: 403 }, /refused the credentials/],
    [{ status: 406 }, /in none of MDS/],
    [{ status: 503 }, /HTTP 503/],
  ])("a feed that always answers %j is explained", async (reply, explanation) => {
    await expect((await start({ intercept: () => reply })).detect()).rejects.toThrow(explanation);
  });
});

describe("credentials", () => {
  test.each(["token", "oauth2", "login", "jwt"])("%s credentials sign in", async (auth) => {
    expect((await (await start({ auth })).read()).records).toHaveLength(served.length);
  });

  test.each(["oauth2", "login"])(
    "an expired %s token is renewed once for all requests under way",
    async (auth) => {
      const { operator, fetch } = await start({ auth });
      await fetch();
      operator.expireTokens();
      const answers = await Promise.all([fetch(), fetch(), fetch(), fetch()]);
      expect(answers.map(({ outcome }) => outcome)).toEqual(Array(4).fill("records"));
      expect(operator.requests.filter(({ hour }) => !hour)).toHaveLength(2);
    },
  );

  test("a JWT that the operator stops accepting is signed again", async () => {
    let refused;
    const intercept = ({ headers }) =>
      (refused ??= headers.authorization) === headers.authorization ? { status: 401 } : undefined;
    expect((await (await start({ auth: "jwt", intercept })).fetch()).outcome).toBe("records");
  });

  test("no two requests carry the same JWT, not even a repeat after a server error", async () => {
    let count = 0;
    const intercept = () => (count++ === 0 ? { status: 503 } : undefined);
    const { operator, fetch } = await start({ auth: "jwt", intercept });
    await fetch();
    await Promise.all([fetch(), fetch()]);
    const tokens = operator.requests.map(({ headers }) => headers.authorization);
    expect(tokens.length).toBeGreaterThan(3);
    expect(new Set(tokens).size).toBe(tokens.length);
  });

  test("OAuth2 falls back to sending the client in the body", async () => {
    const intercept = ({ headers }) =>
      headers.authorization?.startsWith("Basic") ? { status: 400 } : undefined;
    expect((await (await start({ auth: "oauth2", intercept })).fetch()).outcome).toBe("records");
  });

  test("a refused login is explained without the password that its URL holds", async () => {
    const { operator, connect } = await start({ auth: "login" });
    const login = { ...operator.credentials, sendAs: "query" };
    expect((await connect(login).fetch()).outcome).toBe("records");
    const error = await connect({ ...login, fields: { ...login.fields, password: "hunter2" } })
      .fetch()
      .catch((thrown) => thrown);
    expect(error.message).toMatch(/\/login refused the sign-in \(HTTP 401\)\.$/);
  });

  test("a key can go in any header, with any scheme and extra headers", async () => {
    const { operator, connect } = await start({ intercept: () => ({ status: 404 }) });
    await connect({
      kind: "token",
      token: "abc",
      header: "X-Api-Key",
      extraHeaders: { "App-Version": "3" },
    }).fetch();
    await connect(credentialsFrom({ mdsToken: " Bird abc\n" })).fetch();
    await connect(credentialsFrom({ mdsToken: "Authorization: Bearer abc" })).fetch();
    expect(operator.requests.map(({ headers }) => headers)).toMatchObject([
      { "x-api-key": "abc", "app-version": "3" },
      { authorization: "Bird abc" },
      { authorization: "Bearer abc" },
    ]);
  });

  test("unusable credentials are described without being quoted", () => {
    expect(credentialsFrom({ mdsToken: "line one\nsecret two" })).toBe(
      "The credentials are not usable: token has a line break or a character that HTTP does not allow.",
    );
    expect(credentialsFrom({ mdsCredentials: '{"kind": "oauth2", "clientSecret": "s3cret' })).not.toContain(
      "s3cret",
    );
  });
});

describe("origins", () => {
  test.each([
    ["redirect", (elsewhere) => ({ status: 302, headers: { location: `${elsewhere}/louisville/trips` } })],
    [
      "next link",
      (elsewhere) => ({
        status: 200,
        body: { data: { trips: [] }, links: { next: `${elsewhere}/louisville/trips` } },
      }),
    ],
  ])("a %s to another origin is not followed", async (_, reply) => {
    const other = await start();
    const { fetch } = await start({ intercept: () => reply(other.operator.origin) });
    await expect(fetch()).rejects.toThrow(/never sent to another origin/);
    expect(other.operator.requests).toEqual([]);
  });

  test("a sign-in is not redirected to another origin either", async () => {
    const other = await start();
    const { fetch } = await start({
      auth: "login",
      intercept: () => ({ status: 307, headers: { location: `${other.operator.origin}/login` } }),
    });
    await expect(fetch()).rejects.toThrow(/never sent to another origin/);
    expect(other.operator.requests).toEqual([]);
  });

  test("a redirect within the origin is followed", async () => {
    const intercept = ({ url }) =>
      url.pathname.endsWith("/")
        ? undefined
        : { status: 301, headers: { location: `${url.pathname}/${url.search}` } };
    expect((await (await start({ intercept })).read()).records).toHaveLength(served.length);
  });
});

describe("replies", () => {
  test("pages are followed to the end", async () => {
    const { operator, read } = await start({ pageSize: 10 });
    expect((await read()).records).toHaveLength(served.length);
    expect(operator.requests).toHaveLength(Math.ceil(served.length / 10));
  });

  test.each([{}, { next: null }, { next: "" }, { next: "?end_time=2027-03-04T21" }])(
    "links %j end the paging",
    async (links) => {
      const body = {
        version: "2.0.0",
        trips: [{}],
        links,
        ttl: { ttl: 0 },
        last_updated: { last_updated: 1 },
      };
      expect(
        (await (await start({ intercept: () => ({ status: 200, body }) })).fetch()).records,
      ).toHaveLength(1);
    },
  );

  test("an hour whose later page is missing is not taken for complete", async () => {
    const { fetch } = await start({
      pageSize: 10,
      intercept: ({ url }) => (url.searchParams.has("offset") ? { status: 404 } : undefined),
    });
    await expect(fetch()).rejects.toThrow(/HTTP 404 for page 2/);
  });

  test("endless paging ends the detection at once, with its own message", async () => {
    let page = 0;
    const { detect } = await start({
      intercept: () => ({ status: 200, body: { trips: [], links: { next: `?page=${++page}` } } }),
    });
    await expect(detect()).rejects.toThrow(/more than 2000 pages/);
    expect(page).toBe(2000);
  });

  test("a compressed reply is read", async () => {
    const reply = {
      status: 200,
      headers: { "content-encoding": "gzip" },
      body: gzipSync('{"trips": [{}, {}]}'),
    };
    expect((await (await start({ intercept: () => reply })).fetch()).records).toHaveLength(2);
  });

  test.each([102, 202])("%i means not ready", async (status) => {
    const { fetch } = await start({ intercept: () => ({ status }) }, { timeoutMs: 300 });
    expect(await fetch()).toEqual({ outcome: "not_ready", status });
  });

  test("429 and 5xx are tried again, and tell the limit to back off", async () => {
    const replies = [{ status: 429, headers: { "retry-after": "7" } }, { status: 502 }];
    const { fetch, outcomes } = await start({ intercept: () => replies.shift() });
    expect((await fetch()).outcome).toBe("records");
    expect(outcomes).toEqual([
      { strained: true, retryAfterSeconds: 7 },
      { strained: true },
      { strained: false },
    ]);
  });

  test("a request that hangs times out, a bounded number of times", async () => {
    const { fetch, outcomes } = await start({ intercept: () => new Promise(() => {}) }, { timeoutMs: 50 });
    await expect(fetch()).rejects.toThrow(/no answer in 0.05 s/);
    expect(outcomes).toHaveLength(3);
  });
});

describe("deviations", () => {
  const clean = served.map(({ endTime, start, end }) => ({ time: endTime, start, end }));
  const each = (change) => (records) => records.map((record) => (change(record), record));
  const points = (trip) => trip.route.features.map(({ geometry }) => geometry.coordinates);
  const readAltered = async (alter, kind = "trips", centre = null) =>
    (await start({ alter })).read(kind, centre);

  test.each([
    ["time_in_seconds", (trip) => (trip.end_time /= 1000)],
    ["time_as_text", (trip) => (trip.end_time = String(trip.end_time))],
    ["time_as_text", (trip) => (trip.end_time = new Date(trip.end_time).toISOString())],
    ["swapped_coordinates", (trip) => points(trip).forEach((point) => point.reverse())],
    ["impossible_distance", (trip) => (trip.trip_distance = -3)],
    ["impossible_distance", (trip) => (trip.trip_distance = 9e12)],
    ["unusable_start_time", (trip) => (trip.start_time = "soon")],
    ["no_vehicle", (trip) => delete trip.device_id],
  ])("%s is repaired and counted", async (deviation, change) => {
    const { records, deviations } = await readAltered(each(change));
    expect(records).toMatchObject(clean);
    expect(deviations).toEqual({ [deviation]: served.length });
  });

  test("a swap that stays in range is found from the market's own places", async () => {
    const inParis = each((trip) => points(trip).forEach((point) => point.splice(0, 2, 48.86, 2.35)));
    expect((await readAltered(inParis, "trips", { lat: 48.8, lng: 2.3 })).records[0].end).toEqual({
      lat: 48.86,
      lng: 2.35,
    });
  });

  test("test data from another city is counted", async () => {
    expect((await readAltered(undefined, "trips", { lat: 48.8, lng: 2.3 })).deviations).toEqual({
      far_from_market: served.length,
    });
  });

  test("route points out of order give the right ends", async () => {
    expect((await readAltered(each((trip) => trip.route.features.reverse()))).records).toMatchObject(clean);
  });

  test("0,0 and a missing route are no location", async () => {
    const { records, deviations } = await readAltered(([a, b]) => [
      (points(a)[1].fill(0), a),
      { ...b, route: null },
    ]);
    expect(records.map(({ end }) => end)).toEqual([null, null]);
    expect(deviations).toEqual({ no_location: 2 });
  });

  test("bad records are rejected with their position, and the rest of the hour is kept", async () => {
    const read = await readAltered(([a, ...rest]) => [
      null,
      { ...a, end_time: "n/a" },
      { ...a, trip_id: undefined },
      { ...a, end_time: 1.6e12 },
      ...rest,
    ]);
    expect(read.records).toHaveLength(served.length - 1);
    expect(read.examples).toEqual(
      ["not_a_record", "no_time", "no_id", "wrong_hour"].map((reason, index) => ({
        position: index + 1,
        reason,
      })),
    );
    expect(read.rejected).toBe(4);
  });

  test("identical events are one, while different events of one vehicle at one instant are all kept", async () => {
    const read = await readAltered(
      ([event]) => [
        event,
        event,
        { ...event, event_types: ["teleported"] },
        { ...event, event_types: undefined },
      ],
      "events",
    );
    expect(read.records.map(({ causes }) => causes[0])).toEqual([
      expect.any(String),
      "teleported",
      undefined,
    ]);
    expect(read.deviations).toEqual({ duplicate: 1, no_cause: 1 });
  });

  test("another operator's record with the same id is another record", async () => {
    const { records } = await readAltered(([trip]) => [trip, { ...trip, provider_id: "other" }]);
    expect(records.map(({ providerId }) => providerId)).toEqual([expect.any(String), "other"]);
  });
});
