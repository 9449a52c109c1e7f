import { afterAll, expect, test } from "vitest";
import { SYSTEM } from "../../src/model/permissions.ts";
import { listIncidents } from "../../src/operations/alerts/incidents.ts";
import { startMarkets } from "../markets/setup.ts";

const { box, onboard, operator, stop } = await startMarkets();
afterAll(stop);

test("a failed onboarding recovers with its own city's corrected try, not with another city's", async () => {
  const openAfter = async (city: string, state: string, more = {}) => {
    expect((await onboard(city, more)).state).toBe(state);
    await box.settle();
    return listIncidents(box.services, SYSTEM, { topic: "onboard-city", state: "open" });
  };
  expect(await openAfter("Louisville", "failed", { mdsToken: "mistyped-token" })).toMatchObject([
    { subjects: ["acme-louisville"] },
  ]);
  expect(await openAfter("Austin", "succeeded")).toHaveLength(1);
  const corrected = { operator: "ACME", mdsUrl: `${operator.cityUrl("Louisville")}/` };
  expect(await openAfter("Louisville", "succeeded", corrected)).toEqual([]);
});
