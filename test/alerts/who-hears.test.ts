import { afterAll, afterEach, beforeAll, expect, test } from "vitest";
import { SYSTEM } from "../../src/model/permissions.ts";
import { HOUR, later, MINUTE } from "../../src/model/clock.ts";
import { editIncident, listIncidents } from "../../src/operations/alerts/incidents.ts";
import { mute } from "../../src/operations/alerts/mutes.ts";
import { pause } from "../../src/operations/pauses/pause.ts";
import { rerun } from "../../src/operations/reruns/rerun.ts";
import { unsubscribe } from "../../src/operations/alerts/subscriptions.ts";
import { buttonsOf, textOf } from "../support/slack.ts";
import { openHub, startHub, watchPings, type Hub, type Sketch } from "./hub.ts";

let hub: Hub;
const owners = ["U0OWNER"];
const paged = { escalate: { after: "15m", to: ["S0ONCALL"] } };

beforeAll(async () => {
  hub = await openHub([
    ...["left", "quiet", "spread", "followed", "hushed", "batch", "seen", "over"].map((name) => ({
      name,
      owners,
    })),
    { name: "shared", owners: ["S0OPS"] },
    { name: "retried", owners, waits: true, alerts: paged },
    { name: "paged", owners, alerts: paged },
    { name: "known", owners, alerts: paged },
  ]);
});
afterAll(() => hub.close());
afterEach(() => expect(hub.slack.refusals).toEqual([]));

const about = (name: string, place = "C0ALERTS") =>
  hub.slack.messages(place).findLast((one) => textOf(one).includes(`*${name}* failed`))!;

async function fail(name: string) {
  hub.errors.set(name, "boom");
  return hub.run(name);
}

async function pass(milliseconds: number) {
  await hub.box.advance(milliseconds);
  await hub.box.settle();
}

async function rerunAs(id: string, runId: number) {
  await rerun(hub.box.services, { kind: "slack", id, groups: [], standing: "member" }, { runIds: [runId] });
  await hub.box.settle();
}

test("an escalation reaches the person on call once, and comes first in their Home with what they may do", async () => {
  await fail("paged");
  await hub.follow("U0ONCALL", "followed");
  await fail("followed");
  const pings = watchPings(hub);
  await pass(15 * MINUTE);
  expect(pings()).toEqual(["U0ONCALL"]);

  const onCall = hub.slack.as("U0ONCALL");
  const home = await onCall.openHome();
  expect(textOf(home)).toMatch(/Needs you\s+🔴 \*paged\*.*Escalated to you.*\*followed\* failing/s);
  expect(buttonsOf(home).slice(0, 3)).toEqual(["Acknowledge", "Details", "Details"]);
  await onCall.click(home, "Acknowledge");
  await onCall.home(/<@U0ONCALL> is on it/);
});

test("someone on call who already has the incident gets one reply under it", async () => {
  await hub.follow("U0ONCALL", "known");
  await fail("known");
  const pings = watchPings(hub);
  await pass(15 * MINUTE);
  expect([pings(), hub.slack.thread(about("known", "U0ONCALL")).length]).toEqual([["U0ONCALL"], 1]);
});

test("a direct message and a private reply have only the buttons that their reader may use", async () => {
  for (const reader of ["U0MEMBER", "U0OPS"]) await hub.follow(reader, "spread");
  await fail("spread");
  const buttonsFor = (reader: string) => buttonsOf(about("spread", reader));
  expect(buttonsFor("U0MEMBER")).toEqual(["Logs"]);
  expect(textOf(about("spread", "U0MEMBER"))).toContain("[⋯ Mute]");
  // An operator only through a user group.
  expect(buttonsFor("U0OPS")).toEqual(["Rerun", "Acknowledge", "Logs"]);
  for (const words of ["incidents", "incidents 1", "digest", "today"]) {
    const reply = await hub.slack.as("U0MEMBER").ask(`/pipelines ${words}`);
    expect(buttonsOf(reply).join(), words).not.toMatch(/Rerun|Acknowledge/);
  }
  expect(buttonsOf(await hub.slack.as("U0OPS").ask("/pipelines incidents"))).toContain("Rerun");
});

test("private replies about runs and pauses offer changes only to those who may make them", async () => {
  await fail("seen");
  await pause(hub.box.services, SYSTEM, { kind: "pipeline", target: "seen" });
  for (const words of ["show seen", "why seen", "logs seen", "history seen", "show over", "resume"]) {
    const offered = async (reader: string) =>
      buttonsOf(
        await hub.slack.as(reader).ask(`/pipelines ${words}`, (reply) => reply.ephemeralTo === reader),
      ).join();
    expect(await offered("U0MEMBER"), words).not.toMatch(/Rerun|Start a run|Resume/);
    expect(await offered("U0OWNER"), words).toMatch(/Rerun|Start a run|Resume/);
  }
});

test("an answer in a thread has every button, and names the owners without pinging them", async () => {
  const pings = watchPings(hub);
  await hub.slack.as("U0MEMBER").say("@Signalbox show", about("seen"));
  const answer = await hub.slack.message("C0ALERTS", /owned by <@U0OWNER>/);
  expect(buttonsOf(answer)).toContain("Rerun");
  expect(pings()).not.toContain("U0OWNER");
});

test("mute, under an incident that is over, mutes its pipeline for the asker", async () => {
  await fail("over");
  const alert = about("over");
  await hub.mend("over");
  const owner = hub.slack.as("U0OWNER");
  await owner.say("@Signalbox mute 2h", alert);
  expect(textOf(await owner.reply(/is muted/))).toContain("*over* is muted for you");
});

test("owners are pinged once, however many channels follow their pipeline", async () => {
  for (const channel of ["C0DATA", "C0ANALYTICS"]) await hub.follow(channel, "shared");
  const pings = watchPings(hub);
  await fail("shared");
  expect(pings()).toEqual(["U0OPS"]);
  expect(textOf(about("shared", "C0DATA"))).toContain("<!subteam^S0OPS>");
});

test("a channel that has unsubscribed gets edits and nothing else", async () => {
  await hub.follow("C0DATA", "left");
  const run = await fail("left");
  const alert = about("left", "C0DATA");
  await unsubscribe(hub.box.services, SYSTEM, { recipient: "C0DATA", topics: ["left"] });
  await rerunAs("U0ADMIN", run.id);
  await hub.mend("left");
  expect([textOf(alert), hub.slack.thread(alert)]).toEqual([expect.stringContaining("Resolved"), []]);
});

test("successes that were gathered are not sent after an unsubscribe or under a mute", async () => {
  const readers = ["U0ANA", "U0MEMBER", "U0ADMIN"];
  for (const reader of readers) await hub.follow(reader, "batch", "success");
  for (let run = 0; run < 3; run++) await hub.run("batch");
  await unsubscribe(hub.box.services, SYSTEM, { recipient: "U0ANA", topics: ["batch"] });
  await mute(hub.box.services, SYSTEM, { recipient: "U0MEMBER", topic: "batch" });
  const pings = watchPings(hub);
  await pass(10 * MINUTE);
  expect(pings()).toEqual(["U0ADMIN"]);
});

test("an owner who has muted a pipeline is neither mentioned nor told of its reruns, and Home says so", async () => {
  await mute(hub.box.services, SYSTEM, { recipient: "U0OWNER", topic: "quiet" });
  const pings = watchPings(hub);
  await rerunAs("U0ADMIN", (await fail("quiet")).id);
  expect(pings()).toEqual([]);
  const home = await hub.slack.as("U0OWNER").openHome();
  expect(textOf(home)).toMatch(/\*quiet\* failing[^[]*🔕 Muted for you until[^🔴]*\[Unmute/u);
  await hub.mend("quiet");
});

test("a muted incident has Unmute", async () => {
  await fail("hushed");
  const owner = hub.slack.as("U0OWNER");
  await owner.ask("/pipelines mute hushed 2h everyone", /muted for everyone/);
  await hub.box.settle();
  await owner.click(about("hushed"), "Unmute hushed");
  await expect.poll(() => textOf(about("hushed"))).not.toContain("Muted");
});

test("a rerun acknowledges its incident until it fails", async () => {
  const run = await hub.run("retried");
  await hub.finish("retried", "failed");
  await pass(2 * MINUTE);
  await rerunAs("U0OWNER", run.id);
  const pings = watchPings(hub);
  await pass(20 * MINUTE);
  expect(pings()).toEqual([]);
  expect(textOf(about("retried"))).toContain("Acknowledged by <@U0OWNER>");
  expect(textOf(await hub.slack.as("U0OWNER").ask("/pipelines incidents retried"))).toMatch(
    /Being rerun(?!.*\[Rerun\])/s,
  );
  await hub.finish("retried", "failed");
  expect(pings()).toEqual(["U0ONCALL", "U0OWNER"]);
  expect(buttonsOf(about("retried"))).toContain("Acknowledge");
});

const feedAndReport = (report: Partial<Sketch>): Sketch[] => [
  { name: "feed", schedule: "0 2 * * *" },
  {
    name: "report",
    schedule: "0 2 * * *",
    after: ["feed"],
    sla: "06:00",
    alerts: { channel: "C0DATA" },
    ...report,
  },
];

test("a deadline missed behind a closed incident leads its own message, which its owners can acknowledge", async () => {
  const day = await startHub(feedAndReport({ owners: ["S0ONCALL"] }));
  day.errors.set("feed", "boom");
  await day.at("2027-02-01T02:00Z");
  await editIncident(day.box.services, SYSTEM, { id: 1, close: true });
  const pings = watchPings(day);
  await day.at("2027-02-01T05:00Z");
  await day.at("2027-02-01T06:00Z");
  expect(day.alerts("C0DATA")).toEqual([
    expect.stringMatching(/^⏰ \*report\* missed its deadline[^\n]*<!subteam\^S0ONCALL>/),
  ]);
  expect(pings()).toEqual(["U0ONCALL"]);
  const owner = day.slack.as("U0ONCALL");
  expect(textOf(await owner.openHome())).toMatch(/Needs you\s+⏰ \*feed\*.*Holds up report/s);
  await owner.click(day.slack.messages("C0DATA")[0]!, "Acknowledge");
  await expect
    .poll(() => listIncidents(day.box.services, SYSTEM, { state: "open" }))
    .toMatchObject([{ acknowledgedBy: "slack:U0ONCALL" }]);
});

test("a member of a group that is written to can mute it for themselves, and hears when the mute ends", async () => {
  const groups = [{ id: "S0TEAM", handle: "team", members: ["U0ANA", "U0MEMBER"] }];
  const day = await startHub(feedAndReport({ owners: ["S0TEAM"] }), { slack: { groups } });
  const until = later(day.box.clock.now(), 3 * HOUR);
  await mute(day.box.services, SYSTEM, { recipient: "U0ANA", topic: "report", until });
  day.errors.set("feed", "boom");
  const pings = watchPings(day);
  await day.at("2027-02-01T02:00Z");
  expect(pings()).toEqual(["U0MEMBER"]);
  await day.at(until.toISOString());
  expect(pings()).toEqual(["U0ANA"]);
});

test("a group's mention spares those who get a direct message or have muted it, until that mute ends", async () => {
  const groups = [{ id: "S0TEAM", handle: "team", members: ["U0ANA", "U0MEMBER", "U0OWNER"] }];
  const day = await startHub([{ name: "feed", owners: ["S0TEAM"] }], { slack: { groups } });
  const until = later(day.box.clock.now(), HOUR);
  for (const recipient of ["U0ANA", "U0ADMIN"])
    await mute(day.box.services, SYSTEM, { recipient, topic: "feed", until });
  await day.follow("U0MEMBER", "feed");
  day.errors.set("feed", "boom");
  const pings = watchPings(day);
  const run = await day.run("feed");
  expect(pings()).toEqual(["U0MEMBER", "U0OWNER"]);
  expect(day.alerts()[0]).toMatch(/^[^\n]* · <!subteam\^S0TEAM>\n/);

  await rerun(
    day.box.services,
    { kind: "slack", id: "U0OWNER", groups: ["S0TEAM"], standing: "member" },
    { runIds: [run.id] },
  );
  await day.box.settle();
  expect(day.thread()).toEqual([expect.stringContaining("The rerun of")]);
  expect(pings()).not.toContain("U0ANA");
  await day.at(until.toISOString());
  expect(pings()).toEqual(["U0ANA"]);
  expect(day.alerts("U0ANA")).toEqual([expect.stringMatching(/The mute is over.*\[Details\]/s)]);
});

test("Home tells an owner of a deadline that is still at risk after its incident was closed", async () => {
  const day = await startHub(feedAndReport({ owners: ["U0ANA"] }));
  day.errors.set("feed", "boom");
  await day.at("2027-02-01T02:00Z");
  const needs = async (id: string) => textOf(await day.slack.as(id).openHome()).split("Today ·")[0];
  expect(await needs("U0ANA")).not.toContain("is due");
  await editIncident(day.box.services, SYSTEM, { id: 1, close: true });
  expect(await needs("U0ANA")).toMatch(/^Needs you\s+⚠️ \*report\* is due.*held up by feed\s+\[Why\?\]/);
  expect(await needs("U0MEMBER")).toContain("Nothing needs you");
});

test("a delay that is over is told in the past tense", async () => {
  const day = await startHub([{ name: "import", sla: "30m", waits: true }]);
  await day.run("import");
  await day.at("2027-02-01T01:00Z");
  await day.finish("import");
  const list = await day.slack.as("U0ADMIN").ask("/pipelines incidents all");
  for (const text of [day.alerts()[0], textOf(list)]) expect(text).toMatch(/resolved.*load was waiting/is);
});

test("an incident whose pipeline is removed is closed, since nothing recovered", async () => {
  await hub.box.edit({ "pipelines/gone.yml": "name: gone\ntasks: { a: { script: 'exit 1' } }" });
  await hub.run("gone");
  const alert = about("gone");
  await hub.box.edit({ "pipelines/gone.yml": null });
  await hub.box.settle();
  expect(textOf(alert)).toMatch(/^✅ Closed: the failure of \*gone\*.*Closed by Signalbox/s);
  expect(
    (await listIncidents(hub.box.services, SYSTEM)).find(({ pipeline }) => pipeline === "gone"),
  ).toMatchObject({
    resolvedBy: "system:signalbox",
  });
});
