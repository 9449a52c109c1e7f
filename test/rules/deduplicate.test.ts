import { expect, test } from "vitest";
import { deduplicate } from "../../src/alerts/notify/deduplicate.ts";
import { recipientAt } from "../../src/model/recipient.ts";
import { deadlineOf, incidentOf, muteFor } from "./given-incident.ts";
import { NOW } from "./given.ts";

const cause = { role: "cause", pipeline: "source", partition: "" };
const report = (role) => ({ role, pipeline: "report", partition: "" });
const mute = muteFor("U0ANA", "source");

/** A recipient as the routing and muting stages hand it on. With `earlier`, it has the incident's message already. */
function to(address, { concerns = [cause], responsible = false, owners = [], ...fields } = {}) {
  const recipient = recipientAt(address);
  const route = {
    recipient,
    concerns,
    responsible,
    owners: new Map(owners.map((owner) => [owner, concerns])),
  };
  return { recipient, route, unwarned: [], memberMutes: new Map(), ownerMutes: new Map(), ...fields };
}

function notices(recipients, fields = {}) {
  const ledger = { told: {}, said: {} };
  return deduplicate(
    { detail: incidentOf(), ledger, mutes: [], news: [], escalatingTo: [], ...fields },
    recipients,
  );
}

const kindsIn = ([notice]) => notice.news.map(({ kind }) => kind);

const followers = {
  channel: to("C0ALERTS", { earlier: {} }),
  email: to("mailto:a@example.com", { earlier: {} }),
  owner: to("U0OWNER", { earlier: {}, responsible: true }),
  subscriber: to("U0ANA", { earlier: {} }),
  blocked: to("U0BLOCKED", { earlier: {}, concerns: [report("held")] }),
  late: to("U0LATE", { earlier: {}, concerns: [report("missed")] }),
  muted: to("U0MUTED", { earlier: {}, responsible: true, mute }),
  unsubscribed: to("C0GONE", { earlier: {}, route: undefined }),
};

test.each([
  ["failed-again", ["channel", "email", "owner", "subscriber"], {}],
  ["rerun-failed", ["channel", "owner"], {}],
  ["resolved", ["channel", "email"], {}],
  ["reopened", ["channel", "blocked"], {}],
  ["missed", ["channel", "late"], { deadlines: [deadlineOf("report", "missed")] }],
  ["escalated", ["channel", "subscriber"], { to: ["U0ANA"] }],
])("the news %j brings a reply to %j, and only an edit to the rest", (kind, expected, fields) => {
  const all = notices(Object.values(followers), { news: [{ kind, ...fields }] });
  expect(all).toHaveLength(Object.keys(followers).length);
  expect(Object.keys(followers).filter((_, index) => all[index].news.length > 0)).toEqual(expected);
});

const over = { detail: incidentOf({ resolvedAt: NOW }) };

test.each([
  ["gets an open incident", {}, {}, 1],
  ["gets nothing while muted", { mute }, {}, 0],
  ["gets an escalation in spite of their mute", { mute }, { escalatingTo: ["U0ANA"] }, 1],
  ["is not told of an incident that is over", {}, over, 0],
  ["is told if it was over before anyone heard", {}, { ...over, first: true }, 1],
])("someone with no message yet %s", (_, recipient, update, count) => {
  expect(notices([to("U0ANA", recipient)], update)).toHaveLength(count);
});

test.each([
  ["what is still wrong alerts again", {}, ["unmuted"]],
  ["what has recovered does not", over, []],
])("when a mute ends, %s", (_, update, kinds) => {
  expect(kindsIn(notices([to("U0ANA", { earlier: { silenced: true } })], update))).toEqual(kinds);
});

test("a warning is noted, so that it is given once", () => {
  const unwarned = [deadlineOf("report", "at-risk")];
  expect(notices([to("U0ANA", { earlier: {}, concerns: [report("at-risk")], unwarned })])).toMatchObject([
    { news: [{ kind: "at-risk" }], told: { warned: true } },
  ]);
});

const channel = (address, ...owners) => to(address, { owners });

test.each([
  ["is mentioned in the channel", [channel("C0A", "U0ANA")], [], [["U0ANA"]]],
  ["is not mentioned as well as written to", [channel("C0A", "U0ANA"), to("U0ANA")], [], [[], []]],
  [
    "is mentioned in only one of two channels",
    [channel("C0A", "S0TEAM"), channel("C0B", "S0TEAM")],
    [],
    [["S0TEAM"], []],
  ],
  ["is not mentioned while they have it muted", [channel("C0A", "U0ANA")], [mute], [[]]],
])("an owner %s", (_, recipients, mutes, expected) => {
  expect(notices(recipients, { mutes }).map(({ pings }) => pings)).toEqual(expected);
});

test("a group's mention leaves out those who get a direct message", () => {
  expect(notices([channel("C0A", "S0TEAM"), to("U0ANA")])[0].spared).toEqual({ S0TEAM: ["U0ANA"] });
});
