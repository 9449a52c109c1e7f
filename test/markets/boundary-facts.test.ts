import { afterAll, expect, test } from "vitest";
import { startMarkets } from "./setup.ts";

const { api, onboard, query, stop } = await startMarkets();
afterAll(stop);

const strip = (west, east) => [
  [
    [west, 38],
    [east, 38],
    [east, 38.5],
    [west, 38.5],
    [west, 38],
  ],
];
const upload = (...coordinates) =>
  api("PUT", "/v1/markets/louisville/boundary", JSON.stringify({ type: "MultiPolygon", coordinates }));

test("zones that overlap count once", async () => {
  await onboard("Louisville");
  const whole = await upload(strip(-86, -85.5));
  const overlapping = await upload(strip(-86, -85.7), strip(-85.8, -85.5), strip(-85.9, -85.85));
  expect(overlapping.areaKm2).toBeCloseTo(whole.areaKm2, 3);
  expect(overlapping.parts).toBe(1);
});

test("coverage counts each trip end where it really is, however near the edge", async () => {
  await query("update mds_trips set start_lng = -85.75004, end_lng = -85.75016");
  expect((await upload(strip(-85.7501, -85.5))).coverage).toBe(0.5);
});
