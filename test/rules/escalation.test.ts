import { expect, test } from "vitest";
import { escalate } from "../../src/alerts/notify/news.ts";
import { HOUR, MINUTE } from "../../src/model/clock.ts";
import { deadlineOf, incidentOf } from "./given-incident.ts";
import { at, catalogOf, NOW, pipelineOf } from "./given.ts";

const PAGER = "https://pager.example.com/key";
const escalating = (name, ...steps) => pipelineOf(name, { alerts: { email: [], escalate: steps } });
const catalog = catalogOf([
  escalating("source", { after: 15 * MINUTE, to: ["S0ONCALL"] }, { after: HOUR, to: ["U0ADMIN", PAGER] }),
  escalating("report", { after: 15 * MINUTE, to: ["U0REPORT"] }),
]);
const emptyLedger = () => ({ told: {}, said: {} });
const [atRisk, missed] = ["at-risk", "missed"].map((fate) => ({ deadlines: [deadlineOf("report", fate)] }));

test.each([
  ["waits for its first step", {}, "12:14:59", [], "12:15"],
  ["takes a step when it is due", {}, "12:15", ["S0ONCALL"], "13:00"],
  ["takes overdue steps together", {}, "14:00", ["S0ONCALL", "U0ADMIN", PAGER], undefined],
  ["stops when acknowledged", { acknowledgedAt: NOW }, "14:00", [], undefined],
  ["stops when resolved", { resolvedAt: NOW }, "14:00", [], undefined],
  ["waits while muted for everyone", { mutedUntil: at("15:00") }, "14:00", [], "15:00"],
  ["leaves out a dependant that is only at risk", atRisk, "12:15", ["S0ONCALL"], "13:00"],
  ["adds the steps of one that has missed its deadline", missed, "12:15", ["S0ONCALL", "U0REPORT"], "13:00"],
  [
    "takes only the deadline's steps if nothing failed",
    { kind: "late", ...atRisk },
    "12:15",
    ["U0REPORT"],
    undefined,
  ],
])("an incident from 12:00 %s", (_, incident, now, to, next) => {
  expect(escalate(incidentOf(incident), catalog, emptyLedger(), +at(now))).toEqual({
    to,
    next: next && at(next),
  });
});

test("each step is taken once, and again only after a reopening, from which it then counts", () => {
  const [incident, ledger] = [incidentOf(), emptyLedger()];
  const reached = (now) => escalate(incident, catalog, ledger, +at(now)).to;
  expect(["12:15", "12:16"].map(reached)).toEqual([["S0ONCALL"], []]);
  ledger.said.reopened = +at("16:00");
  expect(["16:14", "16:15"].map(reached)).toEqual([[], ["S0ONCALL"]]);
});

test("a webhook's address is not listed among those it was escalated to", () => {
  const incident = incidentOf();
  escalate(incident, catalog, emptyLedger(), +at("14:00"));
  expect(incident.escalatedTo).toEqual(["S0ONCALL", "U0ADMIN"]);
});
