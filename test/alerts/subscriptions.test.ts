import { afterAll, afterEach, beforeAll, beforeEach, expect, test } from "vitest";
import { SYSTEM } from "../../src/model/permissions.ts";
import { HOUR, MINUTE } from "../../src/model/clock.ts";
import { topicText } from "../../src/model/subscription.ts";
import { putPartition } from "../../src/operations/pipelines/catalog.ts";
import { listSubscriptions } from "../../src/operations/alerts/subscriptions.ts";
import { type TestPerson, textOf } from "../support/slack.ts";
import { type Hub, isAnswer, openHub } from "./hub.ts";

let hub: Hub;
let ana: TestPerson;

beforeAll(async () => {
  hub = await openHub([
    { name: "ingest-hourly", team: "platform" },
    { name: "ingest-daily", team: "platform" },
    { name: "model", team: "ml" },
    { name: "placement", partitions: "depot" },
  ]);
  for (const key of ["acme-austin", "acme-san-jose"])
    await putPartition(hub.box.services, SYSTEM, { set: "depot", key });
  ana = hub.slack.as("U0ANA");
});
afterAll(() => hub.close());
beforeEach(async () => {
  await hub.box.services.db.query("delete from subscriptions; delete from mutes");
});
afterEach(() => expect(hub.slack.refusals).toEqual([]));

async function stored(recipient = "U0ANA") {
  const { subscriptions } = await listSubscriptions(hub.box.services, SYSTEM, [recipient]);
  return subscriptions.map((one) => [topicText(one), ...one.kinds].join(" "));
}

test.each([
  ["ingest-*", "ingest-* failure sla"],
  ["*gest*", "*gest* failure sla"],
  ["to `Ingest-Hourly` Failures, and digest", "ingest-hourly failure digest"],
  ["success team: ML", "team:ml success"],
  ["platform", "team:platform failure sla"],
  ["market “San Jose” late", "market:acme-san-jose sla"],
  ["model —failure sucess", "model failure success"],
  ["model all", "model failure sla success digest"],
  ["everything", "* failure sla"],
  ["digest", "* digest"],
])("/subscribe %s means what the person meant", async (typed, meant) => {
  await ana.ask(`/subscribe ${typed}`, /You are subscribed/);
  expect(await stored()).toEqual([meant]);
});

test("the reply says what a pattern covers, and a second try adds kinds or changes nothing", async () => {
  expect(textOf(await ana.ask("/subscribe ingest-*", isAnswer))).toContain(
    "2 pipelines today (ingest-daily and ingest-hourly)",
  );
  expect(textOf(await ana.ask("/subscribe ingest-*", isAnswer))).toContain("already subscribed");
  await ana.ask("/subscribe ingest-* digest", /The digest comes at 09:00/);
  expect(await stored()).toEqual(["ingest-* failure sla digest"]);
});

test("a typo says that it matches nothing, and one click mends it", async () => {
  const reply = await ana.ask("/subscribe modle success", /matches no pipeline yet. Did you mean \*model\*/);
  await ana.click(reply, "Use model");
  await expect.poll(stored).toEqual(["model success"]);
});

test("a pattern covers a pipeline added later, and overlapping subscriptions bring one message", async () => {
  await ana.ask("/subscribe fresh-* *-one", /matches no pipeline yet/);
  await hub.box.edit({ "pipelines/new.yml": "name: fresh-one\ntasks: { a: { script: 'exit 3' } }" });
  await hub.run("fresh-one");
  expect(hub.alerts("U0ANA").filter((text) => text.includes("fresh-one* failed"))).toHaveLength(1);
});

test("a market's subscriber hears of that market only", async () => {
  await hub.follow("U0MEMBER", "market:austin");
  hub.errors.set("placement", "no vans");
  await hub.run("placement", "acme-san-jose");
  expect(hub.alerts("U0MEMBER")).toEqual([]);
  await hub.run("placement", "acme-austin");
  expect(hub.alerts("U0MEMBER")).toHaveLength(1);
});

test("the form searches pipelines, teams and patterns, and can change a subscription", async () => {
  await ana.command("/subscribe");
  const form = await ana.modal(/Tell me about/);
  expect(JSON.stringify(await ana.search(form, "topics", "ing"))).toContain("ingest-daily");
  await ana.submit(form, { topics: ["team:ml", "ingest-*"], kinds: ["Failures"] });
  await expect.poll(stored).toEqual(["ingest-* failure", "team:ml failure"]);

  await ana.click(await ana.ask("/subscribe team:ml failure", /already/), "Change");
  await ana.submit(await ana.modal(/Change subscription.*Tell me about/s), { kinds: ["Daily digest"] });
  await expect.poll(stored).toEqual(["ingest-* failure", "team:ml digest"]);
});

test("the buttons on a pipeline and in App Home subscribe and unsubscribe", async () => {
  await ana.click(await ana.ask("/pipelines show model", /Subscribe/), "Subscribe");
  await ana.submit(await ana.modal(/Tell me about/), {});
  await expect.poll(stored).toEqual(["model failure sla"]);
  await ana.click(await ana.openHome(/🔔 \*model\*/), "Unsubscribe");
  await ana.click(await ana.home(/You have no subscriptions/), "Add subscription");
  await ana.submit(await ana.modal(/Tell me about/), { topics: ["*"] });
  await ana.home(/all pipelines/);
});

test("here subscribes the channel, which is told who did it", async () => {
  const inData = hub.slack.as("U0ANA", "C0DATA");
  await inData.command("/subscribe team:platform here");
  await hub.slack.message("C0DATA", /<@U0ANA> subscribed this channel to \*team platform\*/);
  expect([await stored("C0DATA"), await stored()]).toEqual([["team:platform failure sla"], []]);
  await inData.ask("/pipelines subscriptions", /team platform\* · in <#C0DATA>/);
});

test("unsubscribing takes a kind, a topic or everything, and can be undone", async () => {
  await ana.ask("/subscribe model ingest-*", isAnswer);
  await ana.ask("/pipelines unsubscribe ingest-daily", /The one to ingest-\* covers it/);
  await ana.ask("/pipelines unsubscribe model sla", /no longer get deadlines/);
  const reply = await ana.ask("/pipelines unsubscribe ingest-*", isAnswer);
  expect(await stored()).toEqual(["model failure"]);
  await ana.click(reply, "Undo");
  await expect.poll(stored).toHaveLength(2);
  await ana.ask("/pipelines unsubscribe all", /no longer get.*no longer get/s);
  await ana.ask("/pipelines subscriptions", /You have no subscriptions/);
});

test("a personal mute silences one person, who hears when it ends", async () => {
  const told = (channel: string) =>
    hub.alerts(channel).filter((text) => text.includes("ingest-daily* failed")).length;
  await ana.ask("/subscribe ingest-daily", isAnswer);
  await ana.ask("/pipelines mute ingest-* for 2 hours", /muted for you until/);
  hub.errors.set("ingest-daily", "boom");
  await hub.run("ingest-daily");
  expect([told("C0ALERTS"), told("U0ANA")]).toEqual([1, 0]);
  await hub.box.advance(2 * HOUR);
  expect(told("U0ANA")).toBe(1);
});

test("bad input is refused with its cause, and nothing is stored", async () => {
  await ana.ask("/subscribe taem:ml", /Did you mean "team"/);
  await ana.ask(`/subscribe ${"x".repeat(300)}`, /at most 200 characters/);
  await ana.ask("/subscribe model everyone", /not the id of a Slack user or channel/);
  await ana.ask("/pipelines mute model soonish", /"soonish" is not a length or a time/);
  await ana.ask("/pipelines mute model 90 days", /at most 30 days/);
  expect(await listSubscriptions(hub.box.services, SYSTEM)).toEqual({ subscriptions: [], mutes: [] });
});

test("the first success is told at once, and those soon after as one message", async () => {
  await hub.follow("U0OWNER", "model", "success");
  for (let run = 0; run < 4; run++) await hub.run("model");
  expect(hub.alerts("U0OWNER")).toEqual([expect.stringContaining("*model* succeeded")]);
  await hub.box.advance(10 * MINUTE);
  expect(hub.alerts("U0OWNER").slice(1)).toEqual([expect.stringContaining("3 runs succeeded")]);
});

test("the admins hear once of a definition that does not load", async () => {
  await hub.box.edit({ "pipelines/broken.yml": "name: broken\ntasks: { a: { scrpit: x } }" });
  await hub.box.tick();
  await hub.box.restart();
  await hub.box.tick();
  expect(hub.alerts("U0ADMIN")).toEqual([expect.stringContaining("pipelines/broken.yml:2")]);
});
