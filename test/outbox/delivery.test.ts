import { afterAll, beforeAll, beforeEach, expect, test } from "vitest";
import { message, picture, section } from "../../blocks/layout.ts";
import { chart, table } from "../../blocks/native.ts";
import { DAY, SECOND } from "../../src/model/clock.ts";
import { PermanentError } from "../../src/model/errors.ts";
import { outboxBacklog } from "../../src/platform/tables/outbox/messages.ts";
import { enqueue, enqueueFor } from "../../src/platform/outbox/enqueue.ts";
import { transportDuty } from "../../src/platform/outbox/transport.ts";
import { type Platform, startWithSlack } from "../slack/platform.ts";
import { textOf } from "../support/slack.ts";
import { note, send } from "./rig.ts";

let p: Platform;
let to: string;
let tests = 0;
beforeAll(async () => void (p = await startWithSlack()));
afterAll(() => p.stop());
beforeEach(async () => {
  p.slack.faults.clear();
  await p.box.advance(60 * SECOND);
  to = `C0TEST${++tests}`;
  p.slack.workspace.addChannel({ id: to, name: `test-${tests}` });
});

const texts = (channel = to) => p.slack.messages(channel).map(textOf);
const post = (key: string, text: string, more = {}) =>
  send(p.box, note(`${to}:${key}`, text, { to, ...more }));

test("a message is sent only if the transaction that wrote it commits", async () => {
  const failing = p.box.services.db.transaction(async (tx) => {
    await enqueue(p.box.services, tx, [note("rolled-back", "never", { to })]);
    throw new Error("no");
  });
  await expect(failing).rejects.toThrow("no");
  await post("a", "kept");
  expect(texts()).toEqual(["kept"]);
});

test("a key is edited in place, to its newest state only, and not at all when nothing changed", async () => {
  await post("a", "one");
  await post("a", "one");
  p.slack.faults.inject("chat.update", { rateLimit: 5 });
  for (const text of ["two", "three", "four"]) await post("a", text);
  await p.box.advance(5 * SECOND);
  expect(p.slack.messages(to)).toMatchObject([{ text: "four", edits: 1 }]);
});

test("a state stored while the last one is on its way is sent after it", async () => {
  p.slack.faults.inject("chat.postMessage", { delayMs: 200 });
  const first = post("a", "running");
  await expect
    .poll(() => p.box.services.db.query("select from outbox where lease_until is not null"))
    .toHaveLength(1);
  await Promise.all([first, post("a", "done")]);
  expect(texts()).toEqual(["done"]);
});

test("a null character or half an emoji does not stop a message", async () => {
  await post("a", "binary \0 output \ud83d");
  expect(texts()).toEqual([expect.stringMatching(/^binary . output/s)]);
});

test("once ignores a repeat, and edit ignores a key that was never sent", async () => {
  await post("a", "digest", { mode: "once" });
  await post("a", "digest again", { mode: "once" });
  await post("b", "resolved", { mode: "edit" });
  expect(texts()).toEqual(["digest"]);
});

test("replies and files wait for their parent, and keep their order", async () => {
  p.slack.faults.inject("chat.postMessage", { status: 500 });
  const reply = (key: string) => note(key, key, { to, threadOf: "parent" });
  const file = { name: "report.csv", content: "a,b\n" };
  await send(p.box, note("parent", "parent", { to }), reply("first"), reply("second"), {
    key: "csv",
    to,
    threadOf: "parent",
    file,
    priority: "normal",
  });
  expect(texts()).toEqual([]);
  await p.box.advance(SECOND);
  const thread = p.slack.thread(p.slack.messages(to)[0]!);
  expect(thread.map((one) => (one.files?.length ? "file" : one.text))).toEqual(["first", "second", "file"]);
});

test("a user group's members each get one direct message, also when they are named as well", async () => {
  await send(
    p.box,
    note("page:S0ONCALL", "wake up", { to: "S0ONCALL" }),
    note("page:U0ONCALL", "wake up", { to: "U0ONCALL" }),
  );
  await send(p.box, note("page:S0ONCALL", "sleep on", { to: "S0ONCALL" }));
  expect(texts("U0ONCALL")).toEqual(["sleep on"]);
});

test("a post whose reply was lost is found again rather than repeated: in a channel, a thread and a DM", async () => {
  for (const more of [{}, { threadOf: `${to}:0` }, { to: "U0ANA" }].entries()) {
    p.slack.faults.inject("chat.postMessage", { loseReply: true });
    await post(String(more[0]), "first", more[1]);
    await post(String(more[0]), "newest", more[1]);
    await p.box.advance(SECOND);
  }
  expect([texts(), p.slack.thread(p.slack.messages(to)[0]!).map(textOf), texts("U0ANA")]).toEqual([
    ["newest"],
    ["newest"],
    ["newest"],
  ]);
});

test("where the history cannot be read, a duplicate is preferred to a loss", async () => {
  p.slack.faults.inject("chat.postMessage", { loseReply: true });
  p.slack.faults.inject("conversations.history", { error: "missing_scope" });
  await post("a", "alert");
  await p.box.advance(SECOND);
  expect(texts()).toEqual(["alert", "alert"]);
});

test("refused blocks are sent again as plain sections, and then as text", async () => {
  const rich = message("Report", [
    section("All <well>"),
    table(["Pipeline", "Runs"], [["ingest", 3]]),
    chart({ title: "By hour", categories: ["02"], series: [{ name: "Runs", values: [3] }] }),
  ]);
  for (const times of [1, 2]) {
    p.slack.faults.inject("chat.postMessage", { error: "invalid_blocks" }, { times });
    await post(String(times), "", { message: rich });
  }
  expect(p.slack.messages(to).map(({ blocks }) => blocks.map(({ type }) => type))).toEqual([
    ["section", "section", "section"],
    [],
  ]);
  for (const text of texts()) expect(text).toMatch(/All <well>.*ingest · 3.*02: 3/s);
});

test("a picture is uploaded once for all the edits of its message", async () => {
  const svg = '<svg xmlns="http://www.w3.org/2000/svg" width="10" height="10"/>';
  const before = p.slack.workspace.files.size;
  for (const text of ["one", "two"])
    await post("a", "", { message: message(text, [section(text), picture(svg, "A map")]) });
  expect(p.slack.messages(to)[0]!.blocks.map(({ type }) => type)).toEqual(["section", "image"]);
  expect(p.slack.workspace.files.size).toBe(before + 1);
});

test("a message that someone deleted is posted anew", async () => {
  await post("a", "open");
  p.slack.faults.inject("chat.update", { error: "message_not_found" });
  await post("a", "resolved");
  expect(texts().at(-1)).toBe("resolved");
});

test("when a channel is gone the admins are told once, and get its alerts", async () => {
  p.slack.workspace.addChannel({ id: to, name: "old", archived: true });
  await post("a", "ingest failed");
  await post("b", "export failed");
  await post("a", "ingest recovered");
  expect(texts("U0ADMIN")).toEqual([
    expect.stringMatching(/cannot post to.*is_archived/),
    "ingest recovered",
    "export failed",
  ]);
  expect(await outboxBacklog(p.box.services.db)).toEqual([]);
});

test("a message that Slack keeps failing on holds up no other alert", async () => {
  p.slack.faults.inject(
    "chat.postMessage",
    { error: "internal_error" },
    { times: Infinity, when: ({ text }) => text === "cursed" },
  );
  await post("a", "cursed");
  for (const text of ["one", "two", "three"]) {
    await p.box.advance(30 * SECOND);
    await post(text, text);
    expect(texts().at(-1)).toBe(text);
  }
});

test("a limit on one channel holds up no other", async () => {
  p.slack.faults.inject("chat.postMessage", { rateLimit: 20 });
  await post("a", "first");
  await post("b", "second");
  await post("c", "elsewhere", { to: "C0DATA" });
  expect([texts(), texts("C0DATA")]).toEqual([[], ["elsewhere"]]);
  await p.box.advance(20 * SECOND);
  expect(texts()).toEqual(["first", "second"]);
});

test("a broken token holds the whole queue until it is mended", async () => {
  p.slack.faults.inject("chat.postMessage", { error: "token_revoked" }, { times: Infinity });
  await post("a", "first");
  const calls = p.slack.calls.length;
  await post("b", "second", { to: "C0ANALYTICS" });
  expect(p.slack.calls).toHaveLength(calls);
  expect(await outboxBacklog(p.box.services.db)).toMatchObject([{ pending: 2, error: "token_revoked" }]);
  p.slack.faults.clear();
  await p.box.advance(30 * SECOND);
  expect([texts(), texts("C0ANALYTICS")]).toEqual([["first"], ["second"]]);
});

test("every alert arrives once after Slack was down for ten minutes and Signalbox restarted meanwhile", async () => {
  p.slack.faults.outage();
  for (let minute = 0; minute < 10; minute++) {
    await post(String(minute), `alert ${minute}`);
    if (minute === 5) await p.box.restart();
    await p.box.advance(60 * SECOND);
  }
  p.slack.faults.clear();
  await p.box.liveUntil(new Date(p.box.clock.now().getTime() + 60 * SECOND));
  expect(texts().sort()).toEqual(Array.from({ length: 10 }, (_, minute) => `alert ${minute}`));
});

test("another transport is retried with back-off, and the admins hear when it gives up", async () => {
  const { services, clock } = p.box;
  const sent: string[] = [];
  let failures = 2;
  const duty = transportDuty<string>(services, {
    name: "pigeon",
    async send(payload) {
      if (payload === "too heavy") throw new PermanentError("it will not fly");
      if (failures-- > 0) throw new Error("fog");
      sent.push(payload);
    },
  });
  const items = ["letter", "letter", "too heavy"].map((payload) => ({ key: payload, to: "loft", payload }));
  await services.db.transaction((tx) => enqueueFor(services, tx, "pigeon", items));
  const waits = [];
  for (let next; (next = await duty.pass(clock.now())); await p.box.moveTo(next))
    waits.push(next.getTime() - clock.now().getTime());
  expect({ sent, waits }).toEqual({ sent: ["letter"], waits: [SECOND, 2 * SECOND] });
  await p.slack.message("U0ADMIN", /gave up.*pigeon: it will not fly/);
});

test("with Slack off messages are kept for a week, so that turning it on does not replay the whole past", async () => {
  const token = p.box.env.SLACK_BOT_TOKEN;
  await p.box.restart(() => delete p.box.env.SLACK_BOT_TOKEN);
  await post("a", "old");
  await p.box.advance(8 * DAY);
  await post("b", "recent");
  expect(texts()).toEqual([]);
  await p.box.restart(() => (p.box.env.SLACK_BOT_TOKEN = token));
  await p.box.tick();
  expect(texts()).toEqual(["recent"]);
});
