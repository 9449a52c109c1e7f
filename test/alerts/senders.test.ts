import { expect, onTestFinished, test } from "vitest";
import {
  alertmanagerGroup,
  datadogEvent,
  fromAlertmanager,
  fromDatadog,
} from "../../src/alerts/outside/senders.ts";
import { applyRules } from "../../src/model/outside-alert.ts";
import { installWebhook } from "../../src/reports/metrics/webhook.ts";
import { startDatadog } from "../support/datadog.ts";

const NOW = new Date("2027-02-01T12:00:00Z");

const member = (status: string, labels: object) => ({
  status,
  labels,
  annotations: { summary: "It is down", runbook_url: "https://example.com/runbook" },
  startsAt: "2027-02-01T09:51:03.157076+02:00",
  endsAt: status === "firing" ? "0001-01-01T00:00:00Z" : "2027-02-01T08:00:00Z",
  generatorURL: "https://grafana.example.com/alerting/abc/edit",
  fingerprint: "0123456789abcdef",
  silenceURL: "https://grafana.example.com/alerting/silence/new",
  dashboardURL: "",
  values: null,
});
const grafana = (status: string, alerts: object[]) =>
  fromAlertmanager(
    alertmanagerGroup.parse({
      receiver: "signalbox",
      status,
      orgId: 1,
      alerts,
      groupLabels: {},
      version: "1",
      groupKey: "{}:{}",
      truncatedAlerts: 0,
      state: "alerting",
    }),
    NOW,
  );

test("Grafana's payload is read, and a rule finds its alert in a mixed group while that one fires", () => {
  const rules = [{ match: { alertname: "WarehouseDown" }, holds: ["pool:warehouse"] }];
  const other = member("firing", { alertname: "HighCpu", team: "blue" });
  const both = grafana("firing", [other, member("firing", { alertname: "WarehouseDown", team: "blue" })]);
  expect(both).toMatchObject({
    sender: "Grafana",
    firing: true,
    at: Date.parse("2027-02-01T07:51:03.157Z"),
    runbook: "https://example.com/runbook",
  });
  expect(applyRules(rules, both)).toMatchObject({ team: "blue", holds: ["pool:warehouse"] });
  const rest = grafana("firing", [other, member("resolved", { alertname: "WarehouseDown" })]);
  expect([rest.key, rest.name, applyRules(rules, rest).holds]).toEqual([both.key, "HighCpu", []]);
  expect(grafana("resolved", [member("resolved", {})])).toMatchObject({
    key: both.key,
    firing: false,
    at: Date.parse("2027-02-01T08:00Z"),
  });
});

test("the webhook that is installed in Datadog sends what Signalbox reads, and installing again makes no new token", async () => {
  const datadog = await startDatadog();
  onTestFinished(() => datadog.close());
  let made = 0;
  const request = {
    name: "signalbox",
    url: "https://signalbox.example.com/",
    makeToken: async () => `sbx_${++made}`,
  };
  await installWebhook(datadog.env, request);
  expect(await installWebhook(datadog.env, request)).toEqual([
    { name: "Webhook: @webhook-signalbox", outcome: "updated" },
  ]);
  expect([...datadog.variables.values()]).toEqual([
    { name: "SIGNALBOX_TOKEN", value: "sbx_1", is_secret: true },
  ]);
  await expect(installWebhook(datadog.env, { ...request, url: "http://example.com" })).rejects.toThrow(
    "https://",
  );

  const sent = (transition: string, scope: string) =>
    datadog.webhookCall("signalbox", {
      EVENT_TITLE: `[P1] [${transition} on {${scope}}] Host is "down"`,
      TEXT_ONLY_MSG: "It does not answer. @webhook-signalbox",
      ALERT_ID: "1234",
      ALERT_SCOPE: scope,
      ALERT_TRANSITION: transition,
      TAGS: "monitor, team:platform",
      DATE: "1801483200000",
    });
  const read = (transition: string, scope = "az:a, host:db-1") =>
    fromDatadog(datadogEvent.parse(sent(transition, scope).body), NOW);
  expect(sent("Triggered", "")).toMatchObject({
    url: "https://signalbox.example.com/v1/alerts/datadog",
    headers: { Authorization: "Bearer sbx_1" },
  });
  const first = read("Triggered");
  expect(first).toMatchObject({
    name: 'Host is "down"',
    text: "It does not answer.",
    at: 1801483200000,
    labels: { team: "platform", host: "db-1" },
  });
  for (const transition of ["Re-Triggered", "No Data", "Re-No Data", "Warn", "Re-Warn", "Renotify"])
    expect(read(transition)).toMatchObject({ key: first.key, name: first.name, firing: true });
  expect(read("Recovered", "host:db-1,az:a")).toMatchObject({ key: first.key, firing: false });
  expect(read("Triggered", "host:db-2").key).not.toBe(first.key);
});

test("Datadog's default payload is read by its title, and an event of no monitor is refused", () => {
  const read = (title: string) =>
    fromDatadog(datadogEvent.parse({ title, body: "%%%\nDown\n%%%", id: "1", org: {} }), NOW);
  const fired = read("[Triggered on {host:a}] Down");
  expect(read("[Recovered on {host:a}] Down")).toMatchObject({ key: fired.key, firing: false });
  expect(() => read("Someone commented")).toThrow("not from a monitor");
});
