import { once } from "node:events";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { json } from "node:stream/consumers";
import { expect, onTestFinished, test } from "vitest";
import { MINUTE, SECOND } from "../../src/model/clock.ts";
import { startSmtp } from "../support/smtp.ts";
import { startHub } from "./hub.ts";

/** It answers its first call with 503. */
async function startWebhook() {
  const calls: { key: unknown; body: unknown }[] = [];
  const server = createServer((request, response) => {
    void json(request).then((body) => {
      calls.push({ key: request.headers["idempotency-key"], body });
      response.writeHead(calls.length === 1 ? 503 : 200).end();
    });
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => void server.close());
  const url = `http://127.0.0.1:${(server.address() as AddressInfo).port}/hook/s3cret`;
  return { url, calls };
}

test("alerts raised while Slack is down for ten minutes all arrive once, across a restart", async () => {
  const hub = await startHub([{ name: "first" }, { name: "second", sla: "5m" }, { name: "third" }]);
  await hub.follow("U0ANA", "*");
  hub.slack.faults.outage();
  for (const name of ["first", "second", "third"]) {
    hub.errors.set(name, "boom");
    await hub.run(name);
    await hub.box.advance(3 * MINUTE);
    if (name === "second") await hub.box.restart();
  }
  await hub.mend("first");
  await hub.box.advance(MINUTE);
  expect(hub.alerts()).toEqual([]);

  hub.slack.faults.clear();
  await hub.box.liveUntil("2027-02-01T00:42Z");
  for (const place of ["C0ALERTS", "U0ANA"]) {
    expect(
      hub
        .alerts(place)
        .map((text) => text.split(" · ")[0])
        .sort(),
    ).toEqual(["✅ Resolved: *first* recovered", "🔴 *second* failed", "🔴 *third* failed"]);
  }
  expect(hub.thread()).toContainEqual(expect.stringContaining("*second* missed its deadline"));
});

test("an alert gets through a rate limit, an error and a lost reply, once", async () => {
  const hub = await startHub([{ name: "job" }]);
  hub.slack.faults.inject("chat.postMessage", { rateLimit: 30 });
  hub.slack.faults.inject("chat.postMessage", { status: 500 });
  hub.slack.faults.inject("chat.postMessage", { loseReply: true });
  hub.errors.set("job", "boom");
  await hub.run("job");
  await hub.box.advance(29 * SECOND);
  expect(hub.slack.callsTo("chat.postMessage")).toHaveLength(1);
  await hub.box.liveUntil("2027-02-01T00:35Z");
  expect([hub.alerts().length, hub.slack.callsTo("chat.postMessage").length]).toEqual([1, 3]);
  await hub.mend("job");
  expect(hub.alerts()).toEqual([expect.stringContaining("Resolved")]);
});

test("an alert for a channel that is gone goes to the admins, who hear why", async () => {
  const hub = await startHub([{ name: "job", alerts: { channel: "C0GONE" } }]);
  hub.errors.set("job", "boom");
  await hub.run("job");
  expect(hub.alerts("U0ADMIN")).toEqual([
    expect.stringContaining("C0GONE"),
    expect.stringContaining("*job* failed"),
  ]);
});

test("email tells of a failure once, after a busy server, and of its recovery in the same thread", async () => {
  const smtp = await startSmtp();
  onTestFinished(smtp.close);
  const hub = await startHub(
    [{ name: "job", runbook: "https://wiki.example.com/job", alerts: { email: ["data@example.com"] } }],
    { env: smtp.env },
  );
  smtp.refusals.push("451 busy");
  hub.errors.set("job", "a < b & c");
  await hub.run("job");
  await hub.run("job");
  expect(smtp.emails).toEqual([]);
  await hub.box.advance(MINUTE);
  expect(smtp.emails).toMatchObject([{ from: "alerts@example.com", to: ["data@example.com"] }]);
  expect(smtp.emails[0]!.text).toMatch(/load failed: .*a < b & c.*Runbook: https:\/\/wiki.example.com\/job/s);

  await hub.mend("job");
  const [, id] = /^Message-ID:\s+(.*)/m.exec(smtp.emails[0]!.text)!;
  expect(smtp.emails.slice(1).map(({ text }) => text)).toEqual([
    expect.stringMatching(new RegExp(`References:\\s+${id}.*Resolved after`, "s")),
  ]);
});

test("the emails and webhooks of a second environment say which it is", async () => {
  const smtp = await startSmtp();
  onTestFinished(smtp.close);
  const { url, calls } = await startWebhook();
  const alerts = { email: ["data@example.com"], escalate: { after: "10m", to: [url] } };
  const hub = await startHub([{ name: "job", alerts }], { env: smtp.env });
  await hub.box.edit({ "signalbox.yml": "email: { from: alerts@example.com }\nslack: { suffix: staging }" });
  hub.errors.set("job", "boom");
  await hub.run("job");
  await hub.box.liveUntil("2027-02-01T00:45Z");
  const { subject, text } = smtp.emails[0]!.mail;
  expect.soft(subject).toMatch(/^\[Signalbox-staging\] .*job failed/);
  expect.soft(text).toMatch(/type \/pipelines-staging incidents \d+ in Slack/);
  expect(calls[0]!.body).toMatchObject({
    environment: "staging",
    text: expect.stringMatching(/^\[staging\] /),
  });
});

test("without a mail server, the admins hear that an email could not go", async () => {
  const hub = await startHub([{ name: "job", alerts: { email: ["data@example.com"] } }]);
  hub.errors.set("job", "boom");
  await hub.run("job");
  expect(hub.alerts("U0ADMIN")).toEqual([expect.stringContaining("SMTP_URL")]);
});

test("an escalation webhook is retried under one key, hears of the recovery, and its path is shown nowhere", async () => {
  const { url, calls } = await startWebhook();
  const hub = await startHub([{ name: "job", alerts: { escalate: { after: "10m", to: [url] } } }]);
  hub.errors.set("job", "boom");
  await hub.run("job");
  await hub.box.liveUntil("2027-02-01T00:50Z");
  await hub.mend("job");
  const incident = { pipeline: "job", task: "load" };
  expect(calls.map(({ body }) => body)).toMatchObject(
    ["escalated", "escalated", "resolved"].map((event) => ({ event, incident })),
  );
  expect(new Set(calls.map(({ key }) => key)).size).toBe(2);
  expect(JSON.stringify(hub.slack.calls)).not.toContain("s3cret");
});
