import { join } from "node:path";
import { afterAll, afterEach, describe, expect, test } from "vitest";
import { cityMapping } from "city-timezones";
import { contradictions, locate } from "../../src/markets/whereabouts.ts";
import { runCli } from "../support/cli.ts";
import { textOf } from "../support/slack.ts";
import { errorOf, startMarketsInSlack } from "./setup.ts";

const { box, slack, operator, api, params, finished, onboard, market, query, stop } =
  await startMarketsInSlack();
afterAll(stop);
afterEach(() => operator.configure({ alter: undefined }));

const swapping = (records) => {
  for (const record of records)
    for (const { geometry } of record.route?.features ?? [record.event_location])
      geometry.coordinates.reverse();
  return records;
};
const latitudeOf = async (key) =>
  (await query("select round(avg(end_lat))::integer as lat from market_trips where market = $1", [key]))[0]
    .lat;
const sync = async (partition) => finished(await api("POST", "/v1/pipelines/mds-sync/runs", { partition }));

const MISTAKES = [
  ["Madrid", "Europe/Madrid", "Depot, -3.70, 40.41", "warehouses", /latitude first: 40.41, -3.7/],
  ["Madrid", "UTC", "Depot, -3.70, 40.41", "warehouses", /near Madrid, Spain.*latitude first: 40.41, -3.7/],
  ["Louisville", "America/New_York", "Depot, 38.25, 85.75", "warehouses", /km from .* near Louisville/],
  ["Austin", "Asia/Tokyo", "", "timezone", /near Austin, Texas.*America\/Chicago/],
  ["Austin", "America/New_York", "", "timezone", /America\/Chicago/],
  ["Rome", "Europe/Istanbul", "", "timezone", /near Rome, Italy/],
  ["Louisville", "Europe/Paris", "Depot, 38.25, -85.75", "timezone", /near Louisville, Kentucky/],
];
const LABELS = { warehouses: "Warehouses", timezone: "Time zone" };

describe.each(MISTAKES)("%s in %s with the warehouse '%s'", (city, timezone, warehouses, field, cause) => {
  const labelled = new RegExp(`${LABELS[field]}: .*${cause.source}`);
  afterEach(async () => expect(await query("select name from markets")).toEqual([]));

  test(`is refused beside ${field} in the modal`, async () => {
    const ops = slack.as("U0OPS");
    await ops.command("/onboard-city");
    const { errors } = await ops.submit(await ops.modal(/MDS URL/), {
      City: city,
      Operator: "Acme",
      "Time zone": timezone,
      "MDS URL": operator.cityUrl(city),
      "MDS token": operator.token,
      "Days of history": "1",
      Warehouses: warehouses,
    });
    expect(errors).toEqual({ [field]: expect.stringMatching(cause) });
    await ops.closeModal();
  });

  test("is refused by the API, the command line and a CSV batch", async () => {
    const { error } = await api("POST", "/v1/markets", { params: params(city, { timezone, warehouses }) });
    expect(error.message).toMatch(labelled);

    const mdsUrl = operator.cityUrl(city);
    await api("PUT", "/v1/operators/Beta/credentials", { mdsUrl, mdsToken: operator.token });
    const cli = (...words) => runCli({ SIGNALBOX_URL: box.url, SIGNALBOX_API_TOKEN: box.token }, words);
    const flags = ["--operator", "Beta", "--timezone", timezone, "--mds-url", mdsUrl];
    const one = await cli("onboard-city", city, ...flags, "--warehouses", warehouses);
    await box.edit({
      "cities.csv": `city,operator,timezone,url,days,warehouses\n${city},Beta,${timezone},${mdsUrl},1,"${warehouses}"`,
    });
    const batch = await cli("onboard-city", join(box.dir, "cities.csv"), "--yes", "--wait");
    for (const { code, out, err } of [one, batch]) {
      expect(code).not.toBe(0);
      expect(out + err).toMatch(labelled);
    }
  });
});

test("no large town on Earth is moved, or refused its own zone", () => {
  const towns = cityMapping.filter(({ pop, timezone }) => pop > 1e6 && timezone);
  expect(towns.length).toBeGreaterThan(300);
  const misjudged = towns.filter((town) => {
    const stated = { name: "Unlisted", timezone: town.timezone };
    return locate([town], stated).swaps || contradictions([town], stated);
  });
  expect(misjudged).toEqual([]);
});

test("a swap into a neighbour with the same clocks is told by the zone's own name", () => {
  const [telAviv, cyprus] = [
    { lat: 32.08, lng: 34.78 },
    { lat: 34.78, lng: 32.08 },
  ];
  const stated = { name: "Ramat Gan", timezone: "Asia/Jerusalem" };
  expect(locate([cyprus], stated)).toMatchObject({ centre: telAviv, swaps: true });
  expect(locate([telAviv], stated).swaps).toBe(false);
  expect(locate([cyprus], { ...stated, warehouses: [{ name: "Depot", ...cyprus }] }).swaps).toBe(false);
});

test("a URL is blamed when the name and the zone agree with each other and not with its trips", async () => {
  const run = await onboard("Lisbon", { timezone: "Europe/Lisbon", mdsUrl: operator.cityUrl("Austin") });
  expect(errorOf(run)).toMatch(/^MDS URL: .*near Austin, Texas/);
});

test("the result names where on Earth the boundary is, and any zone with the same clocks will do", async () => {
  const run = await onboard("Madrid", { timezone: "Europe/Paris", warehouses: "Depot, 40.41, -3.70" });
  expect(run.tasks.find(({ name }) => name === "assign-boundary").progress.text).toContain(
    "near Madrid, Spain",
  );
  expect(await market("acme-madrid")).toMatchObject({ boundaryFacts: { place: "near Madrid, Spain" } });
  expect((await market("acme-madrid")).deviations).toEqual({});
});

test.each([
  [{ warehouses: "Depot, -3.70, 40.41" }, /^Warehouses: .*latitude first/],
  [{ deploymentSpots: "Sol, 48.85, 2.35" }, /^Deployment spots: .*near Madrid/],
  [{ timezone: "Africa/Nairobi" }, /^Time zone: .*Europe\/Madrid/],
])("the edit %j is refused, since the trips are elsewhere", async (fields, cause) => {
  expect((await api("PATCH", "/v1/markets/acme-madrid", fields)).error?.message).toMatch(cause);
});

test("a wrong warehouse that is stored already moves no record", async () => {
  await query(`update markets set warehouses = '[{"name": "Depot", "lat": -3.7, "lng": 40.41}]'`);
  await sync("acme-madrid");
  expect(await latitudeOf("acme-madrid")).toBe(40);
});

test("a feed that does swap is corrected from the zone alone", async () => {
  operator.configure({ alter: swapping });
  await onboard("Getafe", { timezone: "Europe/Madrid", mdsUrl: operator.cityUrl("Madrid") });
  expect(await latitudeOf("acme-getafe")).toBe(40);
  expect(Object.keys((await market("acme-getafe")).deviations)).toEqual(["swapped_coordinates"]);
});

test("with nothing to tell the order by, records stay as sent with a short warning, until the zone is set", async () => {
  operator.configure({ alter: swapping });
  await onboard("Leganés", { timezone: "UTC", mdsUrl: operator.cityUrl("Madrid"), historyDays: 3 });
  expect(await latitudeOf("acme-leganes")).toBe(-4);
  const page = textOf(await slack.as("U0OPS").ask("/pipelines markets show acme-leganes", /Kenya/));
  expect(/⚠️ Latitude.*/.exec(page)[0]).toMatch(/^[^<&]{50,170}$/);

  await api("PATCH", "/v1/markets/acme-leganes", { timezone: "Europe/Madrid" });
  await sync("acme-leganes");
  expect(await latitudeOf("acme-leganes")).toBe(40);
  expect((await market("acme-leganes")).boundaryFacts.place).toBe("near Madrid, Spain");
  expect(Object.keys((await market("acme-leganes")).deviations)).toEqual(["swapped_coordinates"]);
});

test("a history that an earlier release swapped by mistake is read again", async () => {
  await onboard("Rome", { historyDays: 3 });
  await box.settle();
  const ofRome = "market_id = (select id from markets where key = 'acme-rome')";
  await query(`update mds_trips set end_lat = end_lng, end_lng = end_lat where ${ofRome}`);
  await query(
    `update mds_hours set digest = 'swapped', deviations = '{"swapped_coordinates": 1}' where ${ofRome}`,
  );
  await sync("acme-rome");
  expect(await latitudeOf("acme-rome")).toBe(42);
  expect((await market("acme-rome")).deviations).toEqual({});
});

test("a zone is checked against the history when the hours tried first had no trips", async () => {
  operator.configure({ alter: (records, { hour }) => (hour === "2027-03-05T01" ? records : []) });
  expect(errorOf(await onboard("Austin", { timezone: "Asia/Tokyo" }))).toMatch(/^Time zone: .*near Austin/);
});
