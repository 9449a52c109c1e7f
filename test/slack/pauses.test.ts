import { afterAll, afterEach, expect, test } from "vitest";
import { actions, button } from "../../blocks/layout.ts";
import { SYSTEM } from "../../src/model/permissions.ts";
import { putPartition } from "../../src/operations/pipelines/catalog.ts";
import { listPauses, resume } from "../../src/operations/pauses/pause.ts";
import { slackClient } from "../../src/platform/slack/client.ts";
import { apiOf } from "../support/api.ts";
import { runCli } from "../support/cli.ts";
import { buttonsOf, textOf } from "../support/slack.ts";
import { startWithSlack } from "./platform.ts";

const PIPELINES = `
name: load
team: data
tasks: { go: { script: "true" } }
---
name: by-region
partitions: region
tasks: { go: { script: "true" } }
---
name: by-client
partitions: client
tasks: { go: { script: "true" } }
`;

const platform = await startWithSlack({ files: { "pipelines/all.yml": PIPELINES } });
const { box, slack, admin } = platform;
const ops = slack.as("U0OPS");
const api = apiOf(box);
const cli = (line: string) =>
  runCli({ SIGNALBOX_URL: box.url, SIGNALBOX_API_TOKEN: box.token, SIGNALBOX_DIR: box.dir, TZ: "UTC" }, line);
const pauses = () => listPauses(box.services, SYSTEM);
for (const set of ["region", "client"]) await putPartition(box.services, SYSTEM, { set, key: "us" });

afterEach(async () => {
  for (const { id } of await pauses()) await resume(box.services, SYSTEM, { id });
});
afterAll(() => platform.stop());

test("a second pause of the same target leaves the first as it was", async () => {
  await admin.ask("/pipelines pause team:data", /paused team/);
  await ops.ask("/pipelines pause team:data from 22:00 for 1h", /<@U0OPS> paused team/);
  expect((await pauses()).map(({ endsAt }) => endsAt)).toEqual([null, new Date("2027-03-05T23:00Z")]);
});

test("a Resume button ends only its own pause, once, and says what still holds the pipeline", async () => {
  const first = await admin.ask("/pipelines pause load because of the disks", /paused.*disks/);
  await ops.ask("/pipelines pause load because of the audit", /paused.*audit/);
  await ops.ask("/pipelines pause team:data for 2h", /paused team/);
  const run = await box.trigger("load");
  await admin.click(first, "Resume");
  await admin.reply(/ended a pause of \*load\*.*Still paused.*<@U0OPS>.*audit.*team \*data\*/s);
  await admin.click(first, "Resume");
  await admin.reply(/That pause has ended already/);
  expect(await pauses()).toHaveLength(2);
  expect((await box.run(run.id)).state).toBe("queued");
  await admin.ask("/pipelines why load", /audit.*the team data is paused/s);
});

test("resuming by name ends one's own pause, and asks which when it could be several people's", async () => {
  await admin.ask("/pipelines pause load because mine", /paused.*mine/);
  await ops.ask("/pipelines pause load because theirs", /paused.*theirs/);
  const unclear = await api("POST", "/v1/pauses/resume", { target: "load" });
  expect(unclear.status).toBe(409);
  await admin.ask("/pipelines resume load", /ended a pause/);
  expect(await pauses()).toMatchObject([{ reason: "theirs" }]);

  await admin.ask("/pipelines pause load from 22:00", /<@U0ADMIN> paused.*from/);
  expect(buttonsOf(await admin.ask("/pipelines resume load", /Which/))).toEqual(["Resume", "Resume"]);
  const [theirs] = await pauses();
  expect((await cli(`resume --id ${theirs!.id}`)).out).toMatch(/Resumed load.*\nStill to come: load/);
  expect((await cli("resume load --all")).code).toBe(0);
  expect(await pauses()).toEqual([]);
});

test.each([
  ["", /2 pauses/],
  ["load", /Which pause/],
])("the reason of `resume %s` reaches the audit log through the list that follows", async (target, list) => {
  await cli("pause load");
  await ops.ask("/pipelines pause load", /paused/);
  const why = `the disks of ${target || "all"} are back`;
  await admin.click(await admin.ask(`/pipelines resume ${target} because ${why}`, list), "Resume");
  await admin.reply(new RegExp(`ended a pause of \\*load\\*: ${why}`));
  await admin.ask("/pipelines audit load", new RegExp(`resumed.*${why}`));
});

test("pausing twice alike makes one pause", async () => {
  await cli("pause load");
  await cli("pause load");
  expect(await pauses()).toHaveLength(1);
});

test("a button that names no pause lists those of its target, and ends none", async () => {
  await ops.ask("/pipelines pause load because newer", /paused.*newer/);
  const blocks = [actions(button("Resume", "pause.resume", { kind: "pipeline", target: "load" }))];
  await (
    await slackClient(box.services)
  ).chat.postMessage({ channel: "C0GENERAL", text: "old", blocks } as never);
  await admin.click(slack.messages("C0GENERAL").at(-1)!, "Resume");
  expect(textOf(await admin.reply(/Which/))).toContain("newer");
  expect(await pauses()).toHaveLength(1);
});

test("a set's name and a key can be paused for a bare length, and followed", async () => {
  await putPartition(box.services, SYSTEM, { set: "region", key: "eu" });
  await admin.ask("/pipelines pause region:eu 2h", /paused region \*eu\*/);
  expect((await pauses()).map(({ startsAt, endsAt }) => +endsAt! - +startsAt)).toEqual([2 * 3_600_000]);
  await admin.ask("/subscribe region:eu", /subscribed to \*\w+ eu\*/);
  expect(await box.services.db.query("select target from subscriptions")).toEqual([{ target: "eu" }]);
  await admin.ask("/pipelines unsubscribe region:eu");
  expect(await box.services.db.query("select target from subscriptions")).toEqual([]);
  await admin.ask("/subscribe region:us", /would cover client:us too. Use partition:us/);
  await admin.ask("/subscribe region:asia", /There is no region "asia"/);
});

test("a partition is paused in its own set only", async () => {
  await admin.ask("/pipelines pause partition:us", /could be client:us or region:us/);
  await admin.ask("/pipelines pause region:us", /paused region \*us\*/);
  const held = await box.trigger("by-region", { partition: "us" });
  const free = await box.trigger("by-client", { partition: "us" });
  expect([held.state, free.state]).toEqual(["queued", "running"]);
  expect((await cli("resume client:us")).err).toContain("client:us has no pause of its own");
  expect((await cli("resume region:us")).code).toBe(0);
  expect((await box.finished(held.id)).state).toBe("succeeded");
});

test.each([
  ["load --from 22:00 --until 2h", "2027-03-05T22:00Z", "2027-03-06T00:00Z"],
  ["team=data from 22:00 for 3h", "2027-03-05T22:00Z", "2027-03-06T01:00Z"],
  ["pipeline:load from tomorrow 22:00 until 02:00", "2027-03-06T22:00Z", "2027-03-07T02:00Z"],
  ["client:us --for 90m", "2027-03-05T06:00Z", "2027-03-05T07:30Z"],
])("pause %s means the same in Slack and in a terminal", async (words, from, until) => {
  expect((await cli(`pause ${words}`)).err).toBe("");
  await admin.ask(`/pipelines pause ${words}`, /paused/);
  const [typed, said] = await pauses();
  expect(typed).toMatchObject({ startsAt: new Date(from), endsAt: new Date(until) });
  expect(said).toEqual({ ...typed, id: said!.id, pausedBy: "slack:U0ADMIN" });
});
