import { readFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, expect, test } from "vitest";
import { areaKm2, containsTest, coverage } from "../../src/markets/boundary/geometry.ts";
import { recordedTripsByHour } from "./recorded-trips.ts";
import { NOW, startMarkets } from "./setup.ts";

const read = (file) => readFileSync(join(process.env.SIGNALBOX_REFERENCE_DATA, "louisville", file), "utf8");
const tripsCsv = read("trips.csv");
const recorded = recordedTripsByHour(tripsCsv, new Date(NOW));
const { box, operator, onboard, market, query, stop } = await startMarkets({ operator: { recorded } });
afterAll(stop);

test("Louisville's 1,000 real trips are stored once, however often it is onboarded", async () => {
  for (let round = 0; round < 2; round++) {
    expect((await onboard("Louisville", { historyDays: 3 })).state).toBe("succeeded");
    expect((await market("acme-louisville")).trips).toBe(1000);
    expect(await query("select count(*) from market_trips")).toEqual([{ count: 1000 }]);
  }
});

test("its boundary covers the trips, keeps to the official area and is far smaller than their hull", async () => {
  const { boundary } = await market("acme-louisville");
  const ends = tripsCsv
    .trim()
    .split("\n")
    .slice(1)
    .flatMap((line) => {
      const [, lat, lng, endLat, endLng] = line.split(",").map(Number);
      return [
        { lat, lng, count: 1 },
        { lat: endLat, lng: endLng, count: 1 },
      ];
    });
  const grid = [];
  for (let lat = 38; lat < 38.5; lat += 0.001)
    for (let lng = -86; lng < -85.4; lng += 0.001) grid.push({ lat, lng, count: 1 });
  expect(coverage(boundary, ends)).toBeGreaterThanOrEqual(0.95);
  expect(
    coverage(JSON.parse(read("operating-area.geojson")).geometry, grid.filter(containsTest(boundary))),
  ).toBeGreaterThanOrEqual(0.9);
  expect(areaKm2(boundary)).toBeLessThan(121 / 2);
});

test("the periodic sync then picks up a new hour", async () => {
  const trip = { trip_id: "new", end_time: Date.parse("2027-03-05T12:45:00Z") };
  operator.configure({
    alter: (records, { hour, kind }) => (hour === "2027-03-05T12" && kind === "trips" ? [trip] : records),
  });
  await box.moveTo("2027-03-05T13:05:00Z");
  await box.settle();
  expect((await market("acme-louisville")).trips).toBe(1001);
});
