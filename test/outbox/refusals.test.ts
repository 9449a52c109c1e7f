import { afterAll, beforeEach, expect, test } from "vitest";
import { message, picture, section } from "../../blocks/layout.ts";
import { DAY, SECOND } from "../../src/model/clock.ts";
import { startWithSlack } from "../slack/platform.ts";
import { textOf } from "../support/slack.ts";
import { note, send } from "./rig.ts";

const { slack, box } = await startWithSlack();
afterAll(async () => {
  await box.stop();
  await slack.close();
});

let to: string;
let tests = 0;
beforeEach(async () => {
  slack.faults.clear();
  Object.assign(slack.workspace.rules, { uploadMs: 0, uploadsDisabled: false });
  await box.services.db.query("delete from outbox");
  await box.advance(DAY);
  slack.state.messages.all.length = 0;
  to = `C0TEST${++tests}`;
  slack.workspace.addChannel({ id: to, name: `test-${tests}` });
});

const SVG = '<svg xmlns="http://www.w3.org/2000/svg" width="9" height="9"/>';
const file = { name: "report.csv", content: "a,b\n" };
const csv = (key: string, more = {}) => ({ key, to, priority: "normal" as const, file, ...more });
const map = (key: string, text = "Austin") =>
  note(key, "", { to, message: message(text, [section(text), picture(SVG, "A map")]) });
const texts = (channel: string) => slack.messages(channel).map(textOf);
const pending = () => box.services.db.query("select key from outbox where due_at is not null");
const hasImage = ({ blocks }) => blocks.some(({ type }) => type === "image");

test.each([
  ["files.getUploadURLExternal", "file_uploads_disabled"],
  ["files.getUploadURLExternal", "file_uploads_except_images_disabled"],
  ["files.getUploadURLExternal", "storage_limit_reached"],
  ["files.getUploadURLExternal", "missing_scope"],
  ["files.completeUploadExternal", "slack_connect_file_upload_sharing_blocked"],
  ["files.completeUploadExternal", "posting_to_channel_denied"],
])("a file that %s refuses with %s is not tried again, and people are told why", async (method, error) => {
  slack.faults.inject(method, { error }, { times: Infinity });
  await send(box, csv("one"), csv("two"));
  await send(box, note("alert", "An alert", { to }));
  expect(await pending()).toEqual([]);
  const notice = expect.stringMatching(new RegExp(`report.csv.*${error}`));
  expect(texts(to)).toEqual([notice, notice, "An alert"]);
  expect(texts("U0ADMIN")).toEqual([expect.stringContaining(error)]);
});

test("a file for a channel that the bot is not in goes to whoever asked, or else says to invite it", async () => {
  slack.workspace.channels.get(to)!.botIsMember = false;
  await send(box, csv("asked", { fallbackTo: "U0ANA" }), csv("weekly"));
  expect(slack.messages("U0ANA").map(({ files }) => files?.length)).toEqual([1]);
  expect(texts(to)).toEqual([expect.stringMatching(/report.csv.*\/invite @Signalbox/)]);
  expect(texts("U0ADMIN").join()).not.toContain("its alerts come to you");
});

test("with uploads disabled a message goes without its picture, and the admin hears once", async () => {
  slack.workspace.rules.uploadsDisabled = true;
  await send(box, map("one"), map("two"));
  expect(texts(to)).toEqual(Array(2).fill(expect.stringMatching(/Austin\n.*could not be shown.*A map/)));
  expect(texts("U0ADMIN")).toEqual([expect.stringContaining("file_uploads_disabled")]);
  expect(await pending()).toEqual([]);
});

test("a channel that takes no files still gets the words around a picture", async () => {
  const error = "slack_connect_file_link_sharing_blocked";
  slack.faults.inject(
    "*",
    { error },
    { times: Infinity, when: (args) => /slack_file/.test(JSON.stringify(args)) },
  );
  await send(box, map("one"));
  expect(texts(to)).toEqual([expect.stringMatching(/Austin\n.*could not be shown/)]);
  expect(texts("U0ADMIN")).toEqual([expect.stringContaining(error)]);
});

test("a message never waits for its picture, which is added once Slack has processed it", async () => {
  slack.workspace.rules.uploadMs = DAY;
  const before = slack.refusals.length;
  await send(box, map("one"));
  expect(texts(to)).toEqual([expect.stringMatching(/Austin\n.*on its way/)]);
  await send(box, map("one", "Austin is ready"));
  for (const stored of slack.workspace.files.values()) stored.readyAt = 0;
  expect(await slack.message(to, hasImage)).toMatchObject({ text: "Austin is ready", edits: 2 });
  expect(slack.refusals.slice(before)).toEqual([]);
});

test("a picture that never becomes ready is given up", async () => {
  slack.workspace.rules.uploadMs = DAY;
  await send(box, map("one"));
  await box.services.db.query("update outbox set picture_checks = 1000, picture_checked_at = '-infinity'");
  await box.tick();
  await slack.message(to, /Austin\n.*could not be shown/);
});

test("the admin hears of a person who may not use the app", async () => {
  slack.faults.inject("chat.postMessage", { error: "app_access_restricted" });
  await send(box, note("one", "An alert", { to: "U0ANA" }));
  expect(await pending()).toEqual([]);
  expect(texts("U0ADMIN")[0]).toMatch(/U0ANA.*app_access_restricted/);
});

test("a refusal that Slack has not documented is tried for a while, then handed to the admin", async () => {
  const when = ({ channel }) => channel === to;
  slack.faults.inject("chat.postMessage", { error: "brand_new_rule" }, { times: Infinity, when });
  await send(box, note("one", "An alert", { to }));
  expect(await pending()).toHaveLength(1);
  for (let tries = 0; tries < 31; tries++) await box.advance(30 * SECOND);
  expect(await pending()).toEqual([]);
  expect(texts("U0ADMIN")).toEqual([expect.stringContaining("brand_new_rule"), "An alert"]);
});
