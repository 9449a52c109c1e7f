import { afterAll, expect, test } from "vitest";
import { pipeline } from "../../src/definitions/typescript-api.ts";
import { startAlertmanager } from "../support/alertmanager.ts";
import { apiOf } from "../support/api.ts";
import { startTestSignalbox } from "../support/signalbox.ts";
import { startSlack, textOf } from "../support/slack.ts";
import { type Hub, watchPings } from "./hub.ts";

const SETTINGS = `
admins: [U0ADMIN]
operators: [S0OPS]
channels: { alerts: C0ALERTS }
pools: { warehouse: 50 }
teams:
  platform: { owners: [U0ONCALL] }
  ingest: { owners: [U0OWNER] }
  analytics: { owners: [U0ANA] }
  finance: { owners: [U0MEMBER] }
alertRules:
  - { match: { alertname: WarehouseDown }, team: platform, holds: [pool:warehouse] }
`;
const PATIENCE = { timeout: 30_000 };

let goDown!: () => void;
const wentDown = new Promise<void>((resolve) => (goDown = resolve));
let isDown = true;
let begun = 0;
// Ten are under way when it goes down, ten are due during it, and ten come after the first ten.
const pipelines = [...Array(30).keys()].map((index) => {
  const team = ["ingest", "analytics", "finance"][index % 3];
  const when =
    index < 20
      ? { schedule: index < 10 ? "0 1 * * *" : "5 1 * * *" }
      : { schedule: "0 1 * * *", after: [`p${index - 20}`] };
  return pipeline({ name: `p${index}`, team, ...when }, ({ task }) =>
    task("load", { pool: "warehouse" }, async () => {
      begun++;
      await wentDown;
      if (isDown) throw new Error("connection refused");
    }),
  );
});
// Outside the test and its time limit: on a busy machine, the first start of the app can use that up.
const slack = await startSlack();
const { env } = slack;
const files = { "signalbox.yml": SETTINGS };
const box = await startTestSignalbox({ pipelines, files, env, servers: true, now: "2027-02-01T00:30Z" });
const api = apiOf(box);
const { token } = (await api("POST", "/v1/tokens", { name: "alertmanager", scopes: ["alerts"] })).body;
const alertmanager = await startAlertmanager({ url: box.url, token });
afterAll(async () => {
  goDown();
  await alertmanager.stop();
  await box.stop();
  await slack.close();
});

test("an outage that Alertmanager reports is one incident for 30 pipelines, mended by one confirmation", async () => {
  const pings = watchPings({ slack } as Hub);
  const incidents = async () => (await api("GET", "/v1/incidents")).body.incidents;
  const holds = async () => (await box.services.engine.catalog()).holds.length;
  const states = async () =>
    (await box.runs()).filter(({ date }) => date === "2027-02-01").map(({ state }) => state);
  const alert = {
    labels: { alertname: "WarehouseDown", severity: "critical" },
    annotations: { summary: "No connections" },
  };

  await box.moveTo("2027-02-01T01:00Z");
  await expect.poll(() => begun, PATIENCE).toBe(10);
  await alertmanager.post([alert]);
  await expect.poll(holds, PATIENCE).toBe(1);
  goDown();
  await box.moveTo("2027-02-01T01:05Z");
  await expect.poll(() => alertmanager.notificationsSent(), PATIENCE).toBeGreaterThan(2);
  await box.settle();
  expect(begun).toBe(10);
  expect(textOf(slack.messages("C0ALERTS")[0]!)).toMatch(/10 runs wait[^]*10 runs failed/);

  isDown = false;
  await alertmanager.post([{ ...alert, endsAt: new Date().toISOString() }]);
  await expect.poll(holds, PATIENCE).toBe(0);
  await box.settle();
  expect((await states()).filter((state) => state === "succeeded")).toHaveLength(10);
  expect(pings()).toEqual(["U0ANA", "U0MEMBER", "U0ONCALL", "U0OWNER"]);

  const operator = slack.as("U0OPS", "C0ALERTS");
  await operator.click(slack.messages("C0ALERTS")[0]!, "Rerun 10 failed runs…");
  await operator.click(await operator.reply(({ ephemeralTo }) => !!ephemeralTo), "rerun.confirm");
  await expect.poll(states, PATIENCE).toEqual(Array(30).fill("succeeded"));
  await box.settle();
  expect(await incidents()).toMatchObject([{ name: "WarehouseDown", state: "resolved", runs: 10 }]);
  expect(slack.refusals).toEqual([]);
});
