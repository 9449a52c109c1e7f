import { afterAll, beforeAll, expect, test } from "vitest";
import { type Hub, openHub } from "../alerts/hub.ts";
import { apiOf } from "../support/api.ts";
import { textOf } from "../support/slack.ts";

let hub: Hub;
beforeAll(async () => {
  hub = await openHub([
    { name: "billing", team: "finance", tags: ["tier1", "pii"] },
    { name: "ranking", team: "ml", tags: "tier1" },
    { name: "scratch", team: "ml" },
  ]);
  for (const name of ["billing", "ranking", "scratch"]) hub.errors.set(name, `${name} broke`);
});
afterAll(() => hub.close());

const ask = (user: string, command: string, answer: RegExp) => hub.slack.as(user).ask(command, answer);

test("a tag's subscriber hears of its pipelines, but for those under a tag that they muted", async () => {
  await ask("U0ANA", "/subscribe tag:Tier1", /tag tier1/);
  await ask("U0ANA", "/pipelines mute tag pii 2h", /tag pii/);
  for (const name of ["billing", "ranking", "scratch"]) await hub.run(name);
  expect(hub.alerts("U0ANA")).toEqual([expect.stringContaining("ranking")]);
});

test("a tag narrows lists and reports, in Slack and over HTTP", async () => {
  const incidents = textOf(await ask("U0ANA", "/pipelines incidents tag:tier1", /ranking/));
  expect([incidents.includes("billing"), incidents.includes("scratch")]).toEqual([true, false]);
  const api = apiOf(hub.box);
  const rows = async (query: string) =>
    (await api("GET", `/v1/today?${query}`)).body.rows.map(({ name }) => name).sort();
  expect(await rows("tag=tier1")).toEqual(["billing", "ranking"]);
  expect(await rows("tag=tier1&team=ml")).toEqual(["ranking"]);
  expect(await api("GET", "/v1/today?tag=teir1")).toMatchObject({ status: 404 });
  expect(await api("GET", "/v1/today?by=tag")).toMatchObject({ status: 400 });
});

test("pausing a tag holds its pipelines and no other", async () => {
  hub.errors.clear();
  const paused = await apiOf(hub.box)("POST", "/v1/pauses", { kind: "tag", target: "tier1" });
  expect(paused.status).toBeLessThan(300);
  const [held, free] = [await hub.run("ranking"), await hub.run("scratch")];
  expect([(await hub.box.run(held.id)).state, (await hub.box.run(free.id)).state]).toEqual([
    "queued",
    "succeeded",
  ]);
  await hub.slack.as("U0OPS").ask("/pipelines resume tag:tier1", /[Rr]esumed/);
  expect((await hub.box.finished(held.id)).state).toBe("succeeded");
});
