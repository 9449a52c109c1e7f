import { mkdtemp, readdir, readFile, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterAll, beforeEach, expect, test } from "vitest";
import { SAMPLE_MESSAGES, SAMPLE_PICTURE, SAMPLE_VIEWS } from "../../blocks/samples.ts";
import { runCli } from "../support/cli.ts";
import { writeFiles } from "../support/signalbox.ts";
import { startSlack } from "../support/slack.ts";

const dir = await mkdtemp(join(tmpdir(), "signalbox-test-"));
await writeFiles(dir, { "signalbox.yml": "admins: [U0ADMIN]\nslack: { suffix: staging }" });
const slack = await startSlack({
  channels: [
    { id: "C0SECRET", name: "secret", private: true, botIsMember: false },
    { id: "C0OPEN", name: "open", botIsMember: false },
  ],
});
afterAll(() => Promise.all([slack.close(), rm(dir, { recursive: true })]));
beforeEach(() => {
  slack.faults.clear();
  slack.calls.length = 0;
  Object.assign(slack.workspace.rules, { uploadsDisabled: false, uploadMs: 0 });
});

async function doctor(check: string, ...args: string[]) {
  const { out } = await runCli({ ...slack.env, SIGNALBOX_DIR: dir }, ["doctor", "--json", ...args]);
  const findings = JSON.parse(out).findings.filter((finding) => finding.check === check);
  const troubles = findings.filter(({ state }) => state !== "ok");
  return { findings, troubles: troubles.map(({ message, fix }) => `${message} → ${fix}`) };
}
const tryIn = (channel: string) => doctor("Slack test", "--slack-test", channel);

test("each kind of message is posted, edited and removed, through a slow upload and a rate limit", async () => {
  slack.workspace.rules.uploadMs = 300;
  slack.faults.inject("chat.postMessage", { rateLimit: 1 });
  const { findings, troubles } = await tryIn("#alerts");
  expect(troubles).toEqual([]);
  expect(findings).toHaveLength(7);
  expect(slack.callsTo("chat.update")).toHaveLength(6);
  expect(slack.callsTo("chat.update")[0]!.args.text).toMatch(/^\[staging\]/);
  expect(slack.refusals).toEqual([]);
  expect([slack.state.messages.all, slack.workspace.files.size]).toEqual([[], 0]);
});

test("what Slack refuses is named, the rest is still tried, and nothing is left behind", async () => {
  slack.workspace.rules.uploadsDisabled = true;
  const when = (args) => JSON.stringify(args).includes("data_visualization");
  slack.faults.inject("chat.update", { error: "invalid_blocks" }, { when });
  expect((await tryIn("C0ALERTS")).troubles).toEqual([
    expect.stringMatching(/edit the chart: invalid_blocks/),
    expect.stringMatching(/upload the picture: file_uploads_disabled.*allow uploads/),
    expect.stringMatching(/upload the CSV file: file_uploads_disabled/),
  ]);
  expect(slack.state.messages.all).toEqual([]);
});

test.each([
  ["C0SECRET", /post the plain message: channel_not_found.*\/invite @Signalbox-staging/],
  ["C0OPEN", /upload the CSV file: not_in_channel.*\/invite @Signalbox-staging/],
])("in %s, which the bot is not in, it asks for an invitation", async (channel, advice) => {
  expect((await tryIn(channel)).troubles).toEqual([expect.stringMatching(advice)]);
});

test("without the option nothing is posted, and Slack validates each shape", async () => {
  expect((await doctor("Slack blocks")).findings).toMatchObject([{ state: "ok" }]);
  slack.faults.inject("blocks.validate", { error: "invalid_view" }, { when: ({ view }) => Boolean(view) });
  expect((await doctor("Slack blocks")).troubles).toEqual([expect.stringMatching(/the form: invalid_view/)]);
  expect(slack.callsTo("chat.postMessage")).toEqual([]);
});

test("the samples hold every type of block and control that Signalbox builds", async () => {
  const folder = new URL("../../blocks/", import.meta.url);
  const files = (await readdir(folder, { recursive: true })).filter((name) => name.endsWith(".ts"));
  const source = await Promise.all(files.map((name) => readFile(new URL(name, folder), "utf8")));
  const types = new Set(source.join().match(/(?<=\btype: )"\w+"/g));
  const samples = JSON.stringify([SAMPLE_MESSAGES, SAMPLE_PICTURE, SAMPLE_VIEWS]);
  expect([...types].filter((type) => !samples.includes(`"type":${type}`))).toEqual([]);
});
