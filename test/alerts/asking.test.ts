import { afterAll, afterEach, beforeAll, beforeEach, expect, test } from "vitest";
import { actions } from "../../blocks/layout.ts";
import { verbButton } from "../../blocks/run-buttons.ts";
import { SYSTEM } from "../../src/model/permissions.ts";
import { topicText } from "../../src/model/subscription.ts";
import { mute, unmute } from "../../src/operations/alerts/mutes.ts";
import { listSubscriptions } from "../../src/operations/alerts/subscriptions.ts";
import { buttonsOf, textOf, type TestPerson } from "../support/slack.ts";
import { openHub, type Hub } from "./hub.ts";

let hub: Hub;
let ana: TestPerson;

beforeAll(async () => {
  hub = await openHub(["export-a", "export-b", "model"].map((name) => ({ name, owners: ["U0OWNER"] })));
  ana = hub.slack.as("U0ANA");
});
afterAll(() => hub.close());
beforeEach(async () => {
  await hub.box.services.db.query("delete from subscriptions; delete from mutes");
});
afterEach(() => expect(hub.slack.refusals).toEqual([]));

async function stored() {
  const { subscriptions } = await listSubscriptions(hub.box.services, SYSTEM);
  return subscriptions.map((one) => [topicText(one), ...one.kinds].join(" ")).sort();
}

test("unmuting what a wider mute covers names that mute, with a button", async () => {
  await ana.ask("/pipelines mute export-*");
  await expect(unmute(hub.box.services, SYSTEM, { recipient: "U0ANA", topic: "export-a" })).rejects.toThrow(
    /export-\*/,
  );
  const reply = await ana.ask("/pipelines unmute export-a");
  expect(textOf(reply)).toMatch(/`export-\*` is muted for you/);
  await ana.click(reply, "Unmute");
  await ana.reply(/unmuted `export-\*`/);
});

test("unmuting says what is still muted, and offers to end only what the person may", async () => {
  await mute(hub.box.services, SYSTEM, { recipient: "everyone", topic: "export-*" });
  await ana.ask("/pipelines mute export-a");
  const reply = await ana.ask("/pipelines unmute export-a");
  expect(textOf(reply)).toMatch(/unmuted \*export-a\*.*`export-\*` is muted for everyone/s);
  expect(buttonsOf(reply)).toEqual([]);
  expect(buttonsOf(await ana.ask("/pipelines subscriptions"))).not.toContain("Unmute");
  expect(buttonsOf(await hub.slack.as("U0OWNER").ask("/pipelines subscriptions"))).toContain("Unmute");
});

test("/subscribe list lists, and a stray word gets a question", async () => {
  expect(textOf(await ana.ask("/subscribe list"))).toContain("You have no subscriptions");
  const question = await ana.ask("/subscribe export-b weekly");
  expect(await stored()).toEqual([]);
  await ana.click(question, "Daily digest of export-b");
  await expect.poll(stored).toEqual(["export-b digest"]);
  await ana.click(await ana.ask("/subscribe stop export-b"), "Unsubscribe from export-b");
  await expect.poll(stored).toEqual([]);
  await ana.click(await ana.ask("/subscribe billing"), "Follow billing anyway");
  await expect.poll(stored).toEqual(["billing failure sla"]);
});

test("unsubscribing from * ends that subscription alone, or asks; ending all can be undone", async () => {
  await ana.ask("/subscribe model export-* success");
  await ana.ask("/subscribe digest");
  await ana.ask("/pipelines unsubscribe *");
  const rest = ["export-* success", "model success"];
  expect(await stored()).toEqual(rest);
  const question = await ana.ask("/pipelines unsubscribe *");
  expect(await stored()).toEqual(rest);
  await ana.click(question, "End all 2");
  const ended = await ana.reply(/no longer get/);
  expect(await stored()).toEqual([]);
  await ana.click(ended, "Undo");
  await expect.poll(stored).toEqual(rest);
});

test("an unsubscribe does not promise silence to someone who will still hear", async () => {
  const owner = hub.slack.as("U0OWNER");
  await owner.ask("/subscribe model");
  expect(textOf(await owner.ask("/pipelines unsubscribe model"))).toContain("because you own model");
  await ana.ask("/subscribe export-a export-*");
  expect(textOf(await ana.ask("/pipelines unsubscribe export-a"))).toMatch(
    /because you subscribe to export-/,
  );
});

test("changing a channel's subscription tells the channel what was dropped", async () => {
  const inData = hub.slack.as("U0ANA", "C0DATA");
  await inData.click(await inData.ask("/subscribe model here"), "Change");
  await inData.submit(await inData.modal(/Change subscription.*Tell me/s), { kinds: ["Successes"] });
  await hub.slack.message(
    "C0DATA",
    /successes.*unsubscribed this channel from \*model\*: failures and dead/s,
  );
});

test("the mute form offers Everyone only to someone who may mute for everyone", async () => {
  hub.errors.set("model", "boom");
  await hub.run("model");
  const alert = hub.slack.messages("C0ALERTS")[0]!;
  const member = hub.slack.as("U0MEMBER", "C0ALERTS");
  await member.click(alert, "Mute");
  const form = await member.modal(/For whom/);
  expect(textOf(form)).not.toContain("Everyone");
  await member.submit(form);
  await member.reply(/muted for you/);
});

test("All incidents in Home opens there, and each row has its number", async () => {
  await ana.click(await ana.openHome(), "All incidents");
  expect(textOf(await ana.modal(/1 open incident/))).toContain("Incident 1");
});

test("any other button in Home that stands for a command answers there too", async () => {
  const home = await ana.openHome();
  home.blocks.push(actions(verbButton("All markets", "markets")) as any);
  if (ana.modals[0]) await ana.closeModal();
  await ana.click(home, "All markets");
  expect(textOf(await ana.modal(/city|market/i))).not.toContain("incident");
});
