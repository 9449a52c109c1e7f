import { parse } from "csv-parse/sync";
import { afterAll, expect, test } from "vitest";
import { SYSTEM } from "../../src/model/permissions.ts";
import { pause } from "../../src/operations/pauses/pause.ts";
import { buttonsOf, startSlack, textOf } from "../support/slack.ts";
import { startPlatform } from "./platform.ts";

let now = () => new Date("2027-03-01T00:00:00Z");
const slack = await startSlack({
  clock: { now: () => now() },
  users: ["U0ADMIN", "U0OWNER", "U0MEMBER"].map((id) => ({ id, name: id.toLowerCase(), timezone: "UTC" })),
});
const { box, broken, passTime } = await startPlatform({ env: slack.env });
now = () => box.clock.now();
afterAll(async () => {
  await box.stop();
  await slack.close();
});

const admin = slack.as("U0ADMIN");
const posts = (channel: string, match: RegExp) =>
  slack.messages(channel).filter((post) => match.test(post.text));

test("with no runs yet, every surface reads well", async () => {
  expect(textOf(await admin.ask("/pipelines digest"))).toMatch(
    /No runs were due[^]*Today:\* \d+ runs to come/,
  );
  expect(textOf(await admin.ask("/pipelines report last month"))).toMatch(/February 2027[^]*No runs/);
  expect(textOf(await admin.ask("/pipelines today export"))).toMatch(
    /Nothing is scheduled today, and nothing has run/,
  );
  expect(textOf(await admin.openHome())).toMatch(/Nothing needs you[^]*Nothing is running[^]*No city/);
});

test("the digest gives the verdict first, then what needs someone, and leads on to the board and the week", async () => {
  await slack.as("U0MEMBER").ask("/subscribe team:ops digest");
  await passTime("2027-03-02T10:00:00Z");
  broken.add("ingest 2027-03-02 19");
  await pause(box.services, SYSTEM, { kind: "pipeline", target: "export", why: "<!channel> migration" });
  await passTime("2027-03-03T08:00:00Z");
  await passTime("2027-03-03T09:00:00Z");

  const post = await slack.message("C0DATA", /Wednesday 3 March/);
  const text = textOf(post);
  expect(post.text).toMatch(/1 incident is open · 5 of 8 runs succeeded · 0 of 1 deadline met/);
  expect(text).toMatch(
    /Needs you[^]*ingest[^]*connection refused[^]*Late[^]*viewership[^]*held up by ingest/,
  );
  expect(text).toMatch(/Paused[^]*export[^]*Today:\* 4 runs to come/);
  expect(post.blocks.map(({ type }) => type)).toContain("data_visualization");
  expect(slack.pings.filter(({ target }) => target === "channel")).toEqual([]);

  const own = await slack.message("U0MEMBER", /Wednesday 3 March/);
  expect(own.text).toMatch(/All clear · all 2 runs succeeded/);
  expect(textOf(own)).not.toMatch(/ingest|export/);

  await admin.click(post, "Today");
  expect(textOf(await admin.reply(/expected/))).toMatch(/model[^]*blocked/);
  await admin.click(post, "This week");
  expect(textOf(await admin.reply(/Week of 1 Mar so far/))).toMatch(/Failures:\* 1/);
});

test("the board understands names, dates and groupings as people type them", async () => {
  for (const [typed, wanted] of [
    ["", /Today · Wednesday 3 March/],
    ["today Analytics", /team:analytics[^]*1 run expected/],
    [
      "today yesterday team=platform",
      /Tuesday 2 March · team:platform[^]*3 of 4 runs succeeded[^]*\[Rerun\]/,
    ],
    ["today New York tue", /2 March · market:acme-new-york/],
    ["today for `ingest`", /Today[^\n]*ingest/],
    ["today by markets", /Market[^]*acme-pune/],
    ["today analytcs", /Did you mean "analytics"/],
    ["today 03/05", /3 May or 5 Mar/],
    ["today market:atlantis", /no market "atlantis"/],
    ["today by colour", /by pipeline, by team or by market/],
  ] as const) {
    expect(textOf(await admin.ask(`/pipelines ${typed}`)), typed).toMatch(wanted);
  }
});

test("the board's own controls turn its pages", async () => {
  await admin.click(await admin.ask("/pipelines today"), "By team");
  const byTeam = await admin.reply(/Team/);
  expect(buttonsOf(byTeam)).toContain("By pipeline");
  await admin.choose(byTeam, "Team or market", "team:ml");
  await admin.click(await admin.reply(/team:ml/), "← 2 Mar");
  await admin.reply(/Tuesday 2 March · team:ml/);
});

test.each([
  ["history ingest", /\*Failed:\* 2 Mar 19:00[^]*\*Latest:\* 3 Mar .*succeeded/],
  ["report 1 Mar to 3 Mar", /\*Most trouble:\* ingest and viewership/],
  ["today yesterday by team", /\*Teams in trouble:\* .*platform/],
  ["today", /ingest.* failing[^]*model and viewership.* blocked(?![^]*Times in)/],
])("the private answer to %j stands even if Slack drops its table and chart", async (typed, wanted) => {
  const reply = await admin.ask(`/pipelines ${typed}`);
  const blocks = reply.blocks.filter(({ type }) => type !== "table" && type !== "data_visualization");
  expect(textOf({ ...reply, blocks })).toMatch(wanted);
});

test("App Home shows each person what needs them, and keeps its filter", async () => {
  expect(textOf(await slack.as("U0OWNER").openHome())).toMatch(/Needs you\s+🔴 \*ingest\*/);
  const member = slack.as("U0MEMBER");
  const page = await member.openHome();
  expect(textOf(page)).toMatch(
    /Nothing needs you[^]*1 incident is open in pipelines you do not follow[^]*My subscriptions[^]*ops/,
  );
  await member.choose(page, "Team or market", "market:acme-pune");
  await member.click(await member.home(/1 run expected/), "Refresh");
  expect(textOf(await member.home())).not.toMatch(/\*ingest\*/);
});

test("Monday's report is posted once, with its CSV in the thread; a private one sends it directly", async () => {
  await passTime("2027-03-08T16:00:00Z");
  const [post, ...others] = posts("C0DATA", /Week of 1 Mar/);
  expect(others).toEqual([]);
  expect(textOf(post!)).toMatch(/Failures:\* 1[^]*ingest[^]*By cause/);
  await expect.poll(() => slack.thread(post!).length).toBe(1);
  const [file] = [...slack.workspace.files.values()].filter(
    ({ name }) => name === "signalbox-week-2027-03-01.csv",
  );
  expect(parse<any>(Buffer.from(file!.bytes), { columns: true, bom: true })[0]).toMatchObject({
    pipeline: "ingest",
    runs: "28",
    failed: "1",
  });

  await admin.ask("/pipelines report March", /CSV is on its way to your direct messages/);
  await slack.message("U0ADMIN", /March 2027 so far/);
  expect(slack.refusals).toEqual([]);
});

test("consecutive digests count every run exactly once", async () => {
  const digests = posts("C0DATA", /^📋/);
  const counted = digests.map(({ text }) => Number(/(\d+) runs? succeeded/.exec(text)![1]));
  const runs = (await box.runs()).filter(({ slot }) => slot! < new Date("2027-03-08T10:00:00Z"));
  expect(digests).toHaveLength(8);
  expect(counted.reduce((sum, count) => sum + count)).toBe(runs.length);
});

test("a failure can be mended from the digest alone", async () => {
  broken.clear();
  await admin.click(posts("C0DATA", /^📋/).at(-1)!, "Rerun");
  await expect
    .poll(async () => (await box.runs("ingest")).filter(({ state }) => state === "failed"))
    .toEqual([]);
  await box.settle();
  expect((await admin.ask("/pipelines digest 2 Mar")).text).toMatch(/All clear/);
});
