import { mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import type { WebClient } from "@slack/web-api";
import { request } from "undici";
import { afterEach, beforeEach, expect, test } from "vitest";
import { startSlack, type TestSlack, textOf } from "../support/slack.ts";
import { clientFor, plain, section } from "./sample-app.ts";

const channel = "C0ALERTS";
let slack: TestSlack;
let client: WebClient;
let now: number;

beforeEach(async () => {
  now = Date.parse("2027-03-05T09:00:00Z");
  slack = await startSlack({ manifest: undefined, clock: { now: () => new Date(now) } });
  client = clientFor(slack);
});
afterEach(() => slack.close());

const post = (extra = {}) => client.chat.postMessage({ channel, text: "hello", ...extra });

test("a call needs the right token and a scope that the app was given", async () => {
  slack.state.app.scopes = ["chat:write"];
  expect((await client.auth.test()).response_metadata?.scopes).toEqual(["chat:write"]);
  await expect(client.users.info({ user: "U0ANA" })).rejects.toMatchObject({
    data: { error: "missing_scope", needed: "users:read" },
  });
  await expect(clientFor(slack, "xoxb-wrong").auth.test()).rejects.toThrow("invalid_auth");
  await expect(client.apps.connections.open()).rejects.toThrow("not_allowed_token_type");
});

test("the manifest decides which commands, scopes and tabs the app has", async () => {
  const installed = await startSlack({ manifest: "test/sandbox/fixtures/manifest.yml" });
  const { chat, views } = clientFor(installed);
  await expect(chat.postMessage({ channel, text: "hello" })).rejects.toThrow("missing_scope");
  await expect(views.publish({ user_id: "U0ANA", view: { type: "home", blocks: [] } })).rejects.toThrow(
    "not_enabled",
  );
  await expect(installed.as("U0ADMIN").command("/no-such-command")).rejects.toThrow(
    "not in the app's manifest",
  );
  await installed.close();
});

test("guests, outsiders and group members can be told apart", async () => {
  expect((await client.users.info({ user: "U0GUEST" })).user?.is_restricted).toBe(true);
  expect((await client.users.info({ user: "U0OUTSIDER" })).user?.team_id).not.toBe(
    (await client.auth.test()).team_id,
  );
  expect((await client.usergroups.users.list({ usergroup: "S0OPS" })).users).toEqual(["U0OPS"]);
});

test("archived, private and unknown channels each give Slack's error", async () => {
  slack.workspace.addChannel({ id: "C0OLD", name: "old", archived: true });
  slack.workspace.addChannel({ id: "C0SECRET", name: "secret", private: true, botIsMember: false });
  await expect(post({ channel: "C0OLD" })).rejects.toThrow("is_archived");
  await expect(post({ channel: "C0SECRET" })).rejects.toThrow("channel_not_found");
  await expect(post({ channel: "C0NONE" })).rejects.toThrow("channel_not_found");
});

test("a direct message is updated by its own id, and text alone removes its blocks", async () => {
  const posted = await post({ channel: "U0ANA", blocks: [section("blocks")] });
  const update = { ts: posted.ts!, text: "only text" };
  await expect(client.chat.update({ ...update, channel: "U0ANA" })).rejects.toThrow("channel_not_found");
  await client.chat.update({ ...update, channel: posted.channel! });
  expect(slack.messages("U0ANA").map(textOf)).toEqual(["only text"]);
});

test("a post whose reply was lost can be found by its metadata, unless the type has a dot", async () => {
  await post({ metadata: { event_type: "has.dot", event_payload: { key: 0 } } });
  slack.faults.inject("chat.postMessage", { loseReply: true });
  const metadata = { event_type: "outbox", event_payload: { key: 1 } };
  await expect(post({ metadata })).rejects.toThrow("request error");
  const { messages } = await client.conversations.history({
    channel,
    oldest: String(now / 1000),
    include_all_metadata: true,
  });
  expect(messages?.map((message) => message.metadata)).toEqual([metadata, undefined]);
  expect((await client.conversations.history({ channel })).messages?.[0]?.metadata).toBeUndefined();
});

test("replies are in their thread and not in the channel's history", async () => {
  const { ts } = await post();
  await post({ thread_ts: ts, text: "reply" });
  expect((await client.conversations.history({ channel })).messages).toHaveLength(1);
  expect(
    (await client.conversations.replies({ channel, ts: ts! })).messages?.map(({ text }) => text),
  ).toEqual(["hello", "reply"]);
});

test("injected faults strike the calls they were ordered for, and store nothing", async () => {
  slack.faults.inject("chat.postMessage", { rateLimit: 7 });
  slack.faults.inject(
    "chat.postMessage",
    { error: "internal_error" },
    { when: (args) => args.text === "this" },
  );
  await expect(post()).rejects.toMatchObject({ retryAfter: 7 });
  await post();
  await expect(post({ text: "this" })).rejects.toThrow("internal_error");
  slack.faults.outage();
  await expect(post()).rejects.toMatchObject({ statusCode: 503 });
  slack.faults.clear();
  await post();
  expect(slack.messages(channel)).toHaveLength(2);
  expect(slack.refusals).toEqual([]);
});

test("edits are limited for the whole workspace and posts for each channel, by the given clock", async () => {
  slack.limits.enabled = true;
  const [{ ts }] = await Promise.all([post(), post(), post()]);
  await expect(post()).rejects.toMatchObject({ retryAfter: 3 });
  await post({ channel: "C0DATA" });
  const edit = () => client.chat.update({ channel, ts: ts!, text: "edited" });
  for (let count = 0; count < 50; count++) await edit();
  now += 20_000;
  await expect(edit()).rejects.toMatchObject({ retryAfter: 40 });
  now += 40_000;
  expect((await edit()).ok).toBe(true);
});

test("a bare @here pings unless the text is verbatim or plain, and edits ping nobody", async () => {
  const verbatim = {
    type: "section",
    text: { type: "mrkdwn", text: "@here &lt;!channel&gt;", verbatim: true },
  };
  const { ts } = await post({
    text: "@here",
    blocks: [verbatim, { type: "section", text: plain("<!here>") }],
  });
  await client.chat.update({ channel, ts: ts!, text: "<!channel>" });
  expect(slack.pings).toEqual([]);
  await post({ text: "<@U0ANA>", blocks: [section("@here and <!subteam^S0OPS>")] });
  expect(slack.pings.map(({ target }) => target)).toEqual(["U0ANA", "S0OPS", "here"]);
});

test("an uploaded picture keeps its bytes, and can be shown only once it is complete", async () => {
  const showing = (id?: string) =>
    post({ blocks: [{ type: "image", alt_text: "Graph", slack_file: { id } }] });
  const unfinished = await client.files.getUploadURLExternal({ filename: "a.png", length: 3 });
  await expect(showing(unfinished.file_id)).rejects.toThrow("invalid_blocks");

  const file = Buffer.from([0, 255, 13, 10]);
  await client.filesUploadV2({ channel_id: channel, filename: "graph.png", file });
  const [id] = slack.messages(channel)[0]!.files!;
  expect(slack.workspace.file(id!).bytes).toEqual(file);
  expect((await showing(id)).ok).toBe(true);
});

test("with a file to keep them in, messages and the app's uploads survive a restart", async () => {
  const folder = await mkdtemp(join(tmpdir(), "slack-"));
  const options = { manifest: undefined, keepIn: join(folder, "kept"), clock: { now: () => new Date(now) } };
  const before = await startSlack(options);
  const { ts } = await clientFor(before).chat.postMessage({ channel, text: "first" });
  await clientFor(before).filesUploadV2({ channel_id: "C0DATA", filename: "report.csv", content: "a,b" });
  before.as("U0ADMIN").upload("cities.csv", "token");
  await before.close();

  const after = await startSlack(options);
  await clientFor(after).chat.update({ channel, ts: ts!, text: "edited" });
  expect((await clientFor(after).chat.postMessage({ channel, text: "second" })).ts).not.toBe(ts);
  expect(after.messages(channel).map(textOf)).toEqual(["edited", "second"]);
  expect([...after.workspace.files.values()].map(({ bytes }) => String(bytes))).toEqual(["a,b"]);
  await after.close();
  await rm(folder, { recursive: true });
});

test("the page takes orders only from itself", async () => {
  const send = async (headers: object) => {
    const body = JSON.stringify({ channel, text: "hi" });
    const options = { method: "POST", body, headers: { "content-type": "application/json", ...headers } };
    const response = await request(`${slack.url}/page/U0ADMIN/send`, options);
    await response.body.dump();
    return response.statusCode;
  };
  expect(await send({ origin: "https://elsewhere.example" })).toBe(403);
  expect(await send({ "sec-fetch-site": "same-site" })).toBe(403);
  expect(await send({ host: "rebound.example" })).toBe(403);
  expect(slack.messages(channel)).toEqual([]);
  expect(await send({ origin: slack.url })).toBe(200);
});
