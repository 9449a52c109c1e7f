import { afterAll, describe, expect, test } from "vitest";
import { fromPlain } from "../../src/alerts/outside/senders.ts";
import { pipeline } from "../../src/definitions/typescript-api.ts";
import { HOUR, MINUTE } from "../../src/model/clock.ts";
import { LIMITS } from "../../src/model/limits.ts";
import { SYSTEM } from "../../src/model/permissions.ts";
import { receiveAlert } from "../../src/operations/alerts/outside-alerts.ts";
import type { Services } from "../../src/services.ts";
import { apiOf } from "../support/api.ts";
import { startTestSignalbox } from "../support/signalbox.ts";
import { startSlack, textOf } from "../support/slack.ts";

const SETTINGS = `
admins: [U0ADMIN]
operators: [S0OPS]
channels: { alerts: C0ALERTS }
pools: { warehouse: 5 }
connections: { crm: { type: http, url: "http://127.0.0.1:9" } }
teams:
  platform: { owners: [U0OWNER], channel: C0DATA, escalate: { after: 15m, to: [U0ONCALL] } }
alertRules:
  - { match: { alertname: "Warehouse*" }, holds: [pool: warehouse], silentAfter: 1h }
  - { match: { alertname: CrmDown }, holds: [connection:crm, "plain*"] }
`;

let error: string | undefined;
const load = async () => {
  if (error) throw new Error(error);
};
const pipelines = [
  pipeline({ name: "load", owners: ["U0ANA"] }, ({ task }) => task("load", { pool: "warehouse" }, load)),
  pipeline({ name: "report", owners: ["U0MEMBER"], sla: "30m" }, ({ task }) =>
    task("load", { pool: "warehouse" }, load),
  ),
  pipeline({ name: "plain" }, ({ task }) => task("load", {}, async () => {})),
  pipeline({ name: "sync" }, ({ task }) => task("call", { http: { connection: "crm", url: "/" } })),
];
const slack = await startSlack();
const box = await startTestSignalbox({ pipelines, files: { "signalbox.yml": SETTINGS }, env: slack.env });
afterAll(async () => {
  await box.stop();
  await slack.close();
  expect(slack.refusals).toEqual([]);
});

const api = (...call: Parameters<ReturnType<typeof apiOf>>) => apiOf(box)(...call);
async function send(title: string, status = "firing", more = {}) {
  const reply = await api("POST", "/v1/alerts", { key: title, title, status, ...more });
  await box.settle();
  return reply;
}
async function wait(length: number) {
  await box.advance(length);
  await box.settle();
}
async function run(name: string) {
  const { id } = await box.trigger(name);
  await box.settle();
  return id;
}
const messages = (name: string, channel = "C0ALERTS") =>
  slack.messages(channel).filter((one) => textOf(one).includes(name));
const shown = (name: string, channel?: string) => textOf(messages(name, channel).at(-1)!);
const thread = (name: string, channel?: string) =>
  messages(name, channel).flatMap((one) => slack.thread(one).map(textOf));
const open = async () => (await api("GET", "/v1/incidents?state=open")).body.incidents;
const why = async (id: number) => JSON.stringify((await api("GET", `/v1/runs/${id}/why`)).body);

describe("an outside alert", () => {
  test("is one message that repeats leave alone, and that its resolve edits", async () => {
    await send("DiskFull", "firing", {
      severity: "critical",
      text: "93% used",
      link: "https://example.com/a",
    });
    expect(shown("DiskFull")).toMatch(/DiskFull\W* is firing · critical[^]*93% used/);
    await wait(2 * MINUTE);
    const edits = slack.callsTo("chat.update").length;
    await send("DiskFull", "firing", {
      severity: "critical",
      text: "93% used",
      link: "https://example.com/a",
    });
    expect(slack.callsTo("chat.update")).toHaveLength(edits);
    await send("DiskFull", "resolved");
    expect(messages("DiskFull").map(textOf)).toEqual([expect.stringContaining("Resolved")]);
    expect(thread("DiskFull")).toEqual([expect.stringContaining("Resolved after 2 min")]);
  });

  test("costs one statement for each notification of a storm, and shows the last", async () => {
    await send("Storm", "firing", { text: "host-1" });
    const { db } = box.services;
    const statements: string[] = [];
    const query = (text: string, values?: unknown[]) => (statements.push(text), db.query(text, values));
    // It is given no way to open a transaction or to reach the scheduler.
    const bare = { ...box.services, db: { query }, engine: undefined } as unknown as Services;
    const outcomes = [];
    for (const text of ["host-1", "host-2", "host-2", "host-3"]) {
      const body = { key: "Storm", title: "Storm", status: "firing", text, labels: {} } as const;
      outcomes.push((await receiveAlert(bare, SYSTEM, (now) => fromPlain(body, now))).outcome);
    }
    expect([outcomes, statements.length]).toEqual([["ignored", "accepted", "ignored", "accepted"], 4]);
    await box.settle();
    expect(messages("Storm").map(textOf)).toEqual([expect.stringContaining("host-3")]);
    await send("Storm", "resolved");
  });

  test("says nothing when its resolve comes first", async () => {
    await send("Overtaken", "resolved", { at: "2027-02-01T00:01:00Z" });
    expect((await send("Overtaken", "firing", { at: "2027-02-01T00:00:00Z" })).body).toEqual({
      outcome: "ignored",
    });
    expect(messages("Overtaken")).toEqual([]);
  });

  test("that flaps reopens once, and resolves when it has settled", async () => {
    for (let flap = 0; flap < 5; flap++) {
      await send("Flappy");
      await send("Flappy", "resolved");
      await box.advance(MINUTE);
    }
    expect(shown("Flappy")).toContain("is flapping");
    await wait(15 * MINUTE);
    expect(messages("Flappy")).toHaveLength(1);
    expect(thread("Flappy").map((text) => /Resolved|firing again/.exec(text)?.[0])).toEqual([
      "Resolved",
      "firing again",
      "Resolved",
    ]);
  });

  test("goes to its team, escalates, is acknowledged, and is in Home and its team's report", async () => {
    await send("ApiSlow", "firing", { labels: { team: "Platform" } });
    expect([
      messages("ApiSlow", "C0DATA").length,
      messages("ApiSlow", "U0OWNER").length,
      messages("ApiSlow").length,
    ]).toEqual([1, 1, 0]);
    await wait(15 * MINUTE);
    expect(messages("ApiSlow", "U0ONCALL")).toHaveLength(1);
    expect(textOf(await slack.as("U0OWNER").openHome())).toMatch(/ApiSlow\W* firing since/);
    await slack.as("U0ONCALL").click(messages("ApiSlow", "U0ONCALL")[0]!, "Acknowledge");
    await expect.poll(open).toMatchObject([{ name: "ApiSlow", pipeline: "", state: "acknowledged" }]);
    const digest = async (topic: string) => JSON.stringify((await api("GET", `/v1/digest?${topic}`)).body);
    expect(await digest("")).toContain("ApiSlow");
    expect(await digest("pipeline=plain")).not.toContain("ApiSlow");
    await send("ApiSlow", "resolved");
  });

  test("reaches subscribers by team, name and label, unless they have muted it", async () => {
    const topics = {
      U0ANA: "alert:Cert*",
      U0MEMBER: "label:env=prod",
      U0OPS: "team:web",
      U0ADMIN: "label:env=dev",
      U0OWNER: "team:web",
    };
    for (const [recipient, topic] of Object.entries(topics))
      expect((await api("POST", "/v1/subscriptions", { recipient, topics: [topic] })).status).toBe(200);
    await api("POST", "/v1/mutes", { recipient: "U0OWNER", topic: "alert:CertExpiring" });
    await send("CertExpiring", "firing", { labels: { env: "prod", team: "web" } });
    expect(Object.keys(topics).filter((id) => messages("CertExpiring", id).length > 0)).toEqual([
      "U0ANA",
      "U0MEMBER",
      "U0OPS",
    ]);
    expect((await api("GET", "/v1/incidents?topic=label:env=prod")).body.incidents).toMatchObject([
      { name: "CertExpiring" },
    ]);
    await send("CertExpiring", "resolved");
  });

  test("stays closed for a repeat of what was closed, and opens anew when it fires anew", async () => {
    const at = box.clock.now().toISOString();
    await send("Noisy", "firing", { at });
    await api("PATCH", `/v1/incidents/${(await open())[0].id}`, { close: true });
    await wait(5 * MINUTE);
    await send("Noisy", "firing", { at });
    expect(await open()).toEqual([]);
    await wait(5 * MINUTE);
    await send("Noisy");
    expect(await open()).toHaveLength(1);
    await send("Noisy", "resolved");
  });

  test("pings nobody by its text", async () => {
    const text = "<!channel> @here <@U0ADMIN> <https://example.com|x>";
    const before = slack.pings.length;
    await send(`Loud ${text}`, "firing", { text, severity: text, labels: { [text]: text, team: text } });
    await send(`Loud ${text}`, "resolved");
    expect(messages("Loud")).toHaveLength(1);
    expect(slack.pings.slice(before)).toEqual([]);
  });

  test("takes a token with its scope, which can do nothing else", async () => {
    const tokenFor = async (scope: string) =>
      (await api("POST", "/v1/tokens", { name: scope, scopes: [scope] })).body.token;
    const [alerts, runs] = [await tokenFor("alerts"), await tokenFor("run")];
    const body = { key: "k", title: "t", status: "resolved" };
    expect((await api("POST", "/v1/alerts", body, runs)).status).toBe(403);
    expect((await api("POST", "/v1/alerts", body, alerts)).status).toBe(200);
    expect((await api("GET", "/v1/runs", undefined, alerts)).status).toBe(403);
  });

  test("past the size or the rate is refused", async () => {
    expect((await send("Huge", "firing", { text: "x".repeat(LIMITS.requestBytes) })).status).toBe(413);
    const sender = { ...SYSTEM, id: "flood" };
    const unread = new Error("not read");
    const attempt = () =>
      receiveAlert(box.services, sender, () => {
        throw unread;
      }).catch((thrown) => thrown);
    for (let sent = 1; sent < LIMITS.alertRequestsPerMinute; sent++) await attempt();
    expect(await attempt()).toBe(unread);
    expect(await attempt()).toMatchObject({ code: "unavailable" });
    await box.advance(MINUTE);
    expect(await attempt()).toBe(unread);
  });
});

describe("a hold", () => {
  test("keeps work waiting across a restart, explains it, and takes its deadline", async () => {
    await send("WarehouseDown");
    const [held, free] = [await run("report"), await run("plain")];
    expect((await box.run(free)).state).toBe("succeeded");
    await box.restart();
    expect(await why(held)).toContain("the alert WarehouseDown holds the pool warehouse");
    expect(shown("WarehouseDown")).toMatch(/1 run waits, in report[^]*report\W* is at risk/);
    await wait(31 * MINUTE);
    expect(shown("WarehouseDown")).toContain("missed its deadline");
    expect(await open()).toHaveLength(1);
    await send("WarehouseDown", "resolved");
    expect((await box.run(held)).state).toBe("succeeded");
    expect(await open()).toEqual([]);
  });

  test("covers a connection's tasks and a pipeline's runs", async () => {
    await send("CrmDown");
    const [task, whole] = [await run("sync"), await run("plain")];
    for (const id of [task, whole]) expect(await why(id)).toContain("holds the connection crm and plain*");
    await api("POST", `/v1/runs/${task}/cancel`);
    await send("CrmDown", "resolved");
    expect((await box.run(whole)).state).toBe("succeeded");
  });

  test("asks when its sender is silent, and can be lifted; failures then still join it", async () => {
    await send("WarehouseSlow");
    const held = await run("load");
    await wait(HOUR);
    const [question] = slack.thread(messages("WarehouseSlow", "U0ADMIN")[0]!);
    expect(textOf(question!)).toContain("has said nothing of this since");
    error = "timed out";
    await slack.as("U0ADMIN").click(question!, "Lift the hold");
    expect((await box.finished(held)).state).toBe("failed");
    await send("WarehouseSlow", "resolved");
    expect(await open()).toMatchObject([{ name: "WarehouseSlow", runs: 1 }]);

    // A rerun that fails after the outage has a cause of its own.
    await api("POST", `/v1/runs/${held}/rerun`);
    await box.settle();
    expect(await open()).toMatchObject([{ name: "load" }]);
  });

  test("takes along the failures of the minutes before it", async () => {
    await send("WarehouseGone");
    await send("WarehouseGone", "resolved");
    error = undefined;
    const owner = slack.as("U0ANA");
    await owner.click(messages("WarehouseGone", "U0ANA")[0]!, "Rerun 1 failed run…");
    await owner.click(await owner.reply("This reruns"), "rerun.confirm");
    await expect.poll(async () => (await box.settle(), open()), { timeout: 20_000 }).toEqual([]);
  });
});
