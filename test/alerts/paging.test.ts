import { afterAll, expect, onTestFinished, test } from "vitest";
import { MINUTE } from "../../src/model/clock.ts";
import { nextWithin, parseHours } from "../../src/model/escalation.ts";
import { SYSTEM } from "../../src/model/permissions.ts";
import { acknowledge, listIncidents } from "../../src/operations/alerts/incidents.ts";
import { rerun } from "../../src/operations/reruns/rerun.ts";
import { apiOf } from "../support/api.ts";
import { startPagerDuty } from "../support/pagerduty.ts";
import { startTestSignalbox } from "../support/signalbox.ts";
import { textOf } from "../support/slack.ts";
import { openHub } from "./hub.ts";

const secrets = {
  PD_KEY: "0123456789abcdef".repeat(2),
  PD_HOOK: "hook-5f1e9c2a77",
  HOOK_TOKEN: "tok-8d3b61f0aa",
};
const pagerDuty = await startPagerDuty();
const hub = await openHub([], { now: "2027-02-01T12:00Z", env: secrets });
const { box } = hub;
afterAll(async () => {
  await hub.close();
  pagerDuty.close();
});

const SETTINGS = `
admins: [U0ADMIN]
channels: { alerts: C0ALERTS }
teams: { data: { escalate: { after: 10m, to: { connection: pager } } } }
connections:
  pager: { type: pagerduty, url: "${pagerDuty.url}/v2/enqueue", routingKey: { env: PD_KEY }, webhookSecret: { env: PD_HOOK } }
  typo: { type: pagerduty, url: "${pagerDuty.url}", routingKey: { env: PD_HOOK } }
  hook: { type: http, url: "${pagerDuty.url}/hook", token: { env: HOOK_TOKEN } }
  aws: { type: aws, region: eu-west-1 }
`;

async function define(name: string, keys = "team: data") {
  const yaml = `name: ${name}\n${keys}\ntasks: { job: { heartbeat: { grace: 1d } } }`;
  const { problems } = await box.edit({ "signalbox.yml": SETTINGS, [`pipelines/${name}.yml`]: yaml });
  return problems.map(({ message }) => message);
}
async function beat(name: string, status = "succeeded") {
  await apiOf(box)("POST", `/v1/heartbeats/${name}`, { status, log: `ERROR: ${"é".repeat(3000)}` });
  await box.settle();
}
async function minutes(count: number) {
  await box.advance(count * MINUTE);
  await box.settle();
}
async function failing(name: string, keys?: string) {
  expect(await define(name, keys)).toEqual([]);
  await beat(name, "failed");
  return (await listIncidents(box.services, SYSTEM, { topic: name }))[0]!.id;
}
const pagesOf = (name: string) => pagerDuty.alerts.filter(({ title }) => title.includes(name));
const statuses = (name: string) => pagesOf(name).map(({ status }) => status);

test("trigger, acknowledge and resolve follow the incident, and no secret is stored", async () => {
  const id = await failing("ingest");
  await minutes(9);
  expect(statuses("ingest")).toEqual([]);
  await minutes(1);
  expect(statuses("ingest")).toEqual(["triggered"]);
  expect(hub.thread().join()).toContain("goes to pager");
  await acknowledge(box.services, SYSTEM, id);
  await box.settle();
  expect(statuses("ingest")).toEqual(["acknowledged"]);
  await beat("ingest");
  expect(statuses("ingest")).toEqual(["resolved"]);
  expect(JSON.stringify(await box.services.db.query("select * from outbox"))).not.toContain(secrets.PD_KEY);
});

test("a rerun quiets the pager, and its failure pages again", async () => {
  await failing("export");
  await minutes(10);
  await rerun(box.services, SYSTEM, { runIds: [(await box.runs("export"))[0]!.id] });
  await minutes(1);
  expect(statuses("export")).toEqual(["acknowledged"]);
  const echo = await pagerDuty.sendWebhook(
    `${box.url}/v1/pagerduty`,
    [secrets.PD_HOOK],
    pagesOf("export")[0]!,
    "inbound_integration_reference",
  );
  expect(echo.body).toEqual({ acknowledged: false });
  await beat("export", "failed");
  expect(statuses("export")).toEqual(["resolved", "triggered"]);
});

test("only a signed webhook about this installation's page acknowledges", async () => {
  await failing("model");
  await minutes(10);
  const [page] = pagesOf("model");
  const send = (keys: string[], alert = page!) =>
    pagerDuty.sendWebhook(`${box.url}/v1/pagerduty`, keys, alert);
  expect((await send([])).status).toBe(403);
  expect((await send(["another"])).status).toBe(403);
  const foreign = { ...page!, title: page!.title.replace(/signalbox-\w+/, "signalbox-00000000") };
  expect(await send([secrets.PD_HOOK], foreign)).toEqual({ status: 200, body: { acknowledged: false } });
  expect((await send(["old", secrets.PD_HOOK])).body).toEqual({ acknowledged: true });
  await box.settle();
  expect(hub.alerts().at(-1)).toMatch(/Acknowledged by On Call .* in PagerDuty/);
  expect(hub.slack.pings.map(({ target }) => target)).not.toContain("here");
});

test("a page outlasts PagerDuty's outage and a restart, but not its own incident", async () => {
  await failing("lasting");
  await failing("brief");
  pagerDuty.state.busy = true;
  await minutes(10);
  await beat("brief");
  await box.restart();
  pagerDuty.state.busy = false;
  await minutes(5);
  expect([statuses("lasting"), statuses("brief")]).toEqual([["triggered"], []]);
});

test("a missed deadline pages too", async () => {
  await define("report", "team: data\nsla: 30m");
  await box.trigger("report");
  await minutes(31);
  await minutes(10);
  expect(statuses("report")).toEqual(["triggered"]);
});

test("an outside alert pages its team", async () => {
  await define("spare");
  const alert = { key: "wh", title: "WarehouseDown", labels: { team: "data" } };
  await apiOf(box)("POST", "/v1/alerts", { ...alert, status: "firing" });
  await box.settle();
  await minutes(10);
  expect(statuses("WarehouseDown")).toEqual(["triggered"]);
  await apiOf(box)("POST", "/v1/alerts", { ...alert, status: "resolved" });
  await minutes(1);
  expect(statuses("WarehouseDown")).toEqual(["resolved"]);
});

test("a step waits for its hours, and an http connection gets its token", async () => {
  const step = '{ after: 0s, to: [{ connection: hook }], hours: "22:00-07:00" }';
  await failing("nightly", `timezone: Europe/Berlin\nalerts: { escalate: ${step} }`);
  await hub.at("2027-02-01T20:59Z");
  expect(pagerDuty.others).toEqual([]);
  await hub.at("2027-02-01T21:00Z");
  await hub.at("2027-02-02T09:00Z");
  await beat("nightly");
  expect(pagerDuty.others.map(({ body }) => body.event)).toEqual(["escalated", "resolved"]);
  expect(pagerDuty.others[0]!.headers.authorization).toBe(`Bearer ${secrets.HOOK_TOKEN}`);
});

test("the admins hear of a page that is refused, and mistakes are named", async () => {
  await failing("refused", "alerts: { escalate: { after: 0s, to: { connection: typo } } }");
  expect(hub.slack.messages("D0ADMIN").map(textOf).join()).toContain('"typo" answered 400');
  const problems = (step: string) => define("wrong", `alerts: { escalate: { after: 1m, ${step} } }`);
  expect((await problems("to: { connection: pagr }")).join()).toContain('no connection "pagr"');
  expect((await problems("to: { connection: aws }")).join()).toContain("needs pagerduty or http");
  expect((await problems("to: U0ANA, hours: nights")).join()).toContain('like "22:00-07:00"');
});

test.each([
  ["22:00-07:00", "2027-03-27T05:59Z", "2027-03-27T05:59Z"],
  ["22:00 – 07:00", "2027-03-27T06:00Z", "2027-03-27T21:00Z"],
  ["9:00-17:00", "2027-03-27T16:00Z", "2027-03-28T07:00Z"],
  ["18:00-24:00", "2027-03-27T22:59Z", "2027-03-27T22:59Z"],
])("the hours %s in Berlin, from %s, are next at %s", (typed, from, next) => {
  expect(nextWithin(parseHours(typed)!, "Europe/Berlin", new Date(from))).toEqual(new Date(next));
});

test("the outgoing ping stops while ready work has no worker, and returns once it is gone", async () => {
  const monitor = await startPagerDuty();
  const watched = await startTestSignalbox({
    env: { SIGNALBOX_PING_URL: `${monitor.url}/ping`, SIGNALBOX_QUEUES: "default" },
    files: { "pipelines/a.yml": 'name: train\ntasks: { a: { script: "true", queue: gpu } }' },
  });
  onTestFinished(async () => {
    await watched.stop();
    monitor.close();
  });
  async function pingsInAMinute() {
    await watched.settle();
    const before = monitor.others.length;
    await watched.advance(MINUTE);
    await watched.settle();
    return monitor.others.length - before;
  }
  expect(await pingsInAMinute()).toBe(1);
  const run = await watched.trigger("train");
  expect(await pingsInAMinute()).toBe(0);
  await apiOf(watched)("POST", `/v1/runs/${run.id}/cancel`);
  expect(await pingsInAMinute()).toBe(1);
});
