import { expect, test } from "vitest";
import { concernsOf, routesOf } from "../../src/alerts/notify/route.ts";
import { deadlineOf, incidentOf } from "./given-incident.ts";
import { catalogOf, pipelineOf } from "./given.ts";

const alerts = (channel, ...email) => ({ channel, email, escalate: [] });
const report = pipelineOf("report", {
  owners: ["U0REPORT"],
  alerts: alerts("C0REPORT", "report@example.com"),
});

/** By default "source" has one owner and a channel, and "report" depends on it. */
function routes(incident, { source = {}, channels = {}, subscriptions = [] } = {}) {
  const own = { team: "data", owners: ["U0SOURCE"], alerts: alerts("C0SOURCE"), ...source };
  const catalog = catalogOf([pipelineOf("source", own), report]);
  const detail = incidentOf(incident);
  const settings = { admins: ["U0ADMIN"], channels };
  return routesOf({ catalog, settings, subscriptions }, detail, concernsOf(detail, catalog));
}

const SOURCE = ["C0SOURCE", "U0SOURCE"];
const REPORT = ["C0REPORT", "U0REPORT", "mailto:report@example.com"];
const held = { held: [{ pipeline: "report", partition: "" }] };
const [safe, atRisk, missed] = ["safe", "at-risk", "missed"].map((fate) => ({
  deadlines: [deadlineOf("report", fate)],
}));
const late = { kind: "late", ...atRisk };

test.each([
  ["its channel and owners", {}, {}, SOURCE],
  ["its email", { alerts: alerts("C0SOURCE", "a@example.com") }, {}, [...SOURCE, "mailto:a@example.com"]],
  ["its own channel in place of the default", {}, { alerts: "C0ALL" }, SOURCE],
  ["the default channel if it has none", { alerts: alerts() }, { alerts: "C0ALL" }, ["C0ALL", "U0SOURCE"]],
  ["an owning group only through the channel", { owners: ["S0TEAM"] }, {}, ["C0SOURCE"]],
  ["that group directly if there is no channel", { owners: ["S0TEAM"], alerts: alerts() }, {}, ["S0TEAM"]],
  ["the admins if there is nobody else", { owners: [], alerts: alerts() }, {}, ["U0ADMIN"]],
])("a failure reaches %s", (_, source, channels, expected) => {
  expect([...routes({}, { source, channels }).keys()].sort()).toEqual(expected);
});

test.each([
  ["a dependant that is only blocked adds nobody", held, SOURCE],
  ["nor does its deadline, while that is safe", safe, SOURCE],
  ["a deadline at risk adds its owners", atRisk, [...SOURCE, "U0REPORT"]],
  ["a missed deadline adds its channel and email too", missed, [...SOURCE, ...REPORT]],
  [
    "a delay is posted where the deadline is, and the bottleneck's owners hear",
    late,
    [...REPORT, "U0SOURCE"],
  ],
  ["an escalation adds whom it names", { escalatedTo: ["U0ONCALL"] }, [...SOURCE, "U0ONCALL"]],
])("%s", (_, incident, expected) => expect([...routes(incident).keys()].sort()).toEqual(expected.toSorted()));

test.each([
  ["failure", "sour*", "hears of its failure", {}, true],
  ["sla", "source", "does not hear of its failure", {}, false],
  ["success", "source", "does not hear of its failure", {}, false],
  ["failure", "source", "does not hear that it is slow", late, false],
  ["failure", "report", "does not hear of another's failure", {}, false],
  ["failure", "report", "hears of a failure that blocks it", held, true],
  ["sla", "report", "does not hear that it is blocked", held, false],
  ["sla", "report", "hears that it is at risk", atRisk, true],
  ["sla", "report", "hears that it is missed", missed, true],
])("a %s subscriber of %s %s", (kind, target, _, incident, hears) => {
  const subscriptions = [{ recipient: "U0ANA", scope: "pipeline", target, kinds: [kind] }];
  expect(routes(incident, { subscriptions }).has("U0ANA")).toBe(hears);
});

test("an owner who also subscribes is reached as its owner", () => {
  const subscriptions = [{ recipient: "U0SOURCE", scope: "team", target: "data", kinds: ["failure"] }];
  expect(routes({}, { subscriptions }).get("U0SOURCE")).toMatchObject({
    why: "you own source",
    responsible: true,
  });
});

test("a dependant's channel may mention the owners of the cause as well as its own", () => {
  expect([...routes(missed).get("C0REPORT").owners.keys()]).toEqual(["U0SOURCE", "U0REPORT"]);
});
