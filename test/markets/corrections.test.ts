import { afterAll, afterEach, expect, test } from "vitest";
import { buttonsOf } from "../support/slack.ts";
import { errorOf, startMarketsInSlack } from "./setup.ts";

const { box, slack, operator, api, params, onboard, market, stop } = await startMarketsInSlack();
const ops = slack.as("U0OPS");
afterAll(stop);
afterEach(async () => {
  operator.configure({ intercept: undefined });
  while (ops.modals.length > 0) await ops.closeModal();
  expect(slack.refusals).toEqual([]);
});

/** Leaves a half-made market, and returns the message of its incident. */
async function failMidway(city, more) {
  operator.configure({ intercept: ({ hour }) => (hour === "2027-03-05T03" ? { status: 401 } : undefined) });
  await onboard(city, more);
  operator.configure({ intercept: undefined });
  await box.advance(60_000);
  return slack.message("C0ALERTS", new RegExp(`${city}.*Edit and retry`, "is"));
}

test("an incident that a rerun cannot mend offers Edit and retry instead, in lists too", async () => {
  await onboard("Boston");
  operator.configure({ intercept: ({ city }) => (city === "lion" ? { status: 404 } : undefined) });
  await onboard("Lyon", { mdsUrl: operator.cityUrl("Lion") });
  await box.advance(60_000);
  const incident = await slack.message("C0ALERTS", /404/);
  for (const shown of [incident, await ops.ask("/pipelines incidents", /1 open/)]) {
    expect(buttonsOf(shown)).toContain("Edit and retry");
    expect(buttonsOf(shown)).not.toContain("Rerun");
  }
  await ops.click(incident, "Edit and retry");
  await ops.submit(await ops.modal(/404/), { "MDS URL": operator.cityUrl("Lyon") });
  await box.settle();
  expect((await market("acme-lyon")).state).toBe("active");
});

test("a retry keeps what others have edited since, and warns when both changed one field", async () => {
  const incident = await failMidway("Denver", { vans: 1, shifts: "06:00", vanCapacity: 10 });
  await api("PATCH", "/v1/markets/denver", { shifts: "07:00" });
  await ops.click(incident, "Edit and retry");
  const form = await ops.modal(/Vans/);
  expect(form.title.text).toBe("Edit and retry");
  await api("PATCH", "/v1/markets/denver", { vans: 2, vanCapacity: 20 });
  await ops.submit(form, { Vans: "3" });
  await ops.submit(await ops.modal(/Vans.*while this form was open.*2/s));
  await box.settle();
  expect(await market("acme-denver")).toMatchObject({
    state: "active",
    vans: 3,
    shifts: ["07:00"],
    vanCapacity: 20,
  });
});

test("a retry can take a wrong warehouse out of a half-made market", async () => {
  await ops.click(await failMidway("Austin", { warehouses: "Depot, 30.26, -97.74" }), "Edit and retry");
  await ops.submit(await ops.modal(/Vans/), { Warehouses: "" });
  await box.settle();
  expect(await market("acme-austin")).toMatchObject({ state: "active", warehouses: [] });
});

test("a feed from another city is not the same feed, whatever the answer", async () => {
  await onboard("Albany");
  const moved = { mdsUrl: operator.cityUrl("Miami"), sameFeed: "yes" };
  const { error } = await api("POST", "/v1/markets", { params: params("Albany", moved), confirm: true });
  expect(error?.fields.mdsUrl).toMatch(/not the same feed.*near Miami.*near Albany/);
  expect(errorOf(await onboard("Albany", moved))).toMatch(/not the same feed/);
  expect((await market("acme-albany")).mdsUrl).toBe(operator.cityUrl("Albany"));
});

test("a history is not replaced by that of a feed far from the market's stored warehouse", async () => {
  await onboard("Buffalo", { warehouses: "Depot, 42.89, -78.87" });
  const { trips } = await market("acme-buffalo");
  const run = await onboard("Buffalo", { mdsUrl: operator.cityUrl("Tampa"), sameFeed: "no" });
  expect(errorOf(run)).toMatch(/"Depot" is \d+ km from the trips/);
  expect(await market("acme-buffalo")).toMatchObject({ trips, mdsUrl: operator.cityUrl("Buffalo") });
});

test("an update needs neither the zone nor the URL again", async () => {
  await onboard("Dayton");
  const reply = await api("POST", "/v1/markets", { params: { city: "Dayton", operator: "Acme", vans: 9 } });
  expect(reply).toMatchObject({ changes: ["Vans: none → 9"] });
});
