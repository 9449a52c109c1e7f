import { afterAll, beforeAll, expect, test } from "vitest";
import { home } from "../../blocks/forms.ts";
import { actions } from "../../blocks/layout.ts";
import { rerunButton } from "../../blocks/run-buttons.ts";
import { HOUR } from "../../src/model/clock.ts";
import { rerun } from "../../src/operations/reruns/rerun.ts";
import { slackClient } from "../../src/platform/slack/client.ts";
import { writeFiles } from "../support/signalbox.ts";
import { buttonsOf, textOf } from "../support/slack.ts";
import { DATA_PLATFORM, type Platform, startWithSlack } from "./platform.ts";

let p: Platform;
beforeAll(async () => {
  p = await startWithSlack({ files: { "pipelines/platform.yml": DATA_PLATFORM } });
  await p.box.settle();
});
afterAll(() => p.stop());

const runOn = async (pipeline: string, date: string) =>
  (await p.box.runs(pipeline)).find((run) => run.date === date)!;
const generations = (date: string) =>
  Promise.all(
    ["ingest", "model", "report", "export", "archive"].map(
      async (name) => (await runOn(name, date)).generation,
    ),
  );

test("a downstream rerun is previewed in order, then runs once under one progress message", async () => {
  const preview = await p.admin.ask("/rerun ingest yesterday downstream", /This reruns/);
  expect(textOf(preview)).toMatch(
    /3 runs in 3 pipelines.*1\. \*ingest\* · 4 Mar · <@U0OWNER>.*2\. \*model\*.*3\. \*report\*/s,
  );
  expect(textOf(preview)).toMatch(/export · 4 Mar · its owners will be asked/);
  expect(textOf(preview)).toMatch(/archive · 4 Mar · it never reruns/);
  expect(buttonsOf(preview)).toEqual(["Rerun", "Leave some out", "Cancel"]);
  expect(await generations("2027-03-04")).toEqual([1, 1, 1, 1, 1]);
  expect(p.slack.pings).toEqual([]);

  p.slack.faults.repeatNextDelivery();
  await p.admin.click(preview, "Rerun");
  const progress = await p.slack.message("C0GENERAL", /3 of 3 succeeded/);
  expect(textOf(progress)).toMatch(
    /Rerun of ingest \(4 Mar\) and 2 runs downstream.*Left stale: archive and export.*Rerun by <@U0ADMIN>/s,
  );
  expect(p.slack.messages("C0GENERAL")).toEqual([progress]);
  expect(await generations("2027-03-04")).toEqual([2, 2, 2, 1, 1]);
});

test("owners are told, those in a group one by one, and an owner who asked to be consulted decides", async () => {
  await p.slack.message("U0OWNER", /<@U0ADMIN> is rerunning \*ingest\* \(4 Mar\), which you own/);
  await p.slack.message("U0ONCALL", /with it yours.*model/s);
  await p.slack.message("U0ANA", /with it yours.*report/s);
  const question = await p.slack.message("U0MEMBER", /Should \*export\* \(4 Mar\) run again/);
  const owner = p.slack.as("U0MEMBER");
  await owner.click(question, "Rerun");
  await p.slack.message("U0MEMBER", /export.* · succeeded/);
  expect(await runOn("export", "2027-03-04")).toMatchObject({ generation: 2, stale: false });
  await owner.click(question, "Rerun");
  await owner.reply(/no longer stale/);
});

test("pipelines that are unticked are left stale, and the form shows that before it is confirmed", async () => {
  await p.admin.click(await p.admin.ask("/rerun ingest 3 Mar downstream", /This reruns/), "Leave some out");
  const form = await p.admin.modal(/Downstream pipelines/);
  await p.admin.choose(form, "Downstream pipelines", ["model"]);
  await p.admin.modal(/2 runs in 2 pipelines.*report · 3 Mar · left out/s);
  await p.admin.submit(form, { Reason: "late files" });
  await p.slack.message("C0GENERAL", /\(3 Mar\).*2 of 2 succeeded/);
  expect(await generations("2027-03-03")).toEqual([2, 2, 1, 1, 1]);
  expect((await runOn("report", "2027-03-03")).stale).toBe(true);
  await expect.poll(() => p.slack.ephemerals("U0ADMIN").map(textOf).join()).not.toMatch(/This reruns/);
  await p.admin.ask(
    "/pipelines audit model",
    /<@U0ADMIN> reran \*model\* \(3 Mar\) · downstream of ingest · “late files”/,
  );
});

test("without arguments it opens a form with pickers and a downstream checkbox", async () => {
  await p.admin.command("/rerun");
  const form = await p.admin.modal(/Also rerun everything downstream/);
  expect((await p.admin.search(form, "Pipeline", "ingset")).map(({ value }) => value)).toEqual(["ingest"]);
  await p.admin.choose(form, "Pipeline", "ingest");
  await expect.poll(() => JSON.stringify(form.blocks)).toMatch(/succeeded · 5 Mar/);
  expect((await p.admin.search(form, "Run", "yesterday")).map(({ text }) => text.text)).toEqual([
    "✅ succeeded · 4 Mar",
  ]);
  await p.admin.submit(form, { "From task": "load", Downstream: true });
  await p.admin.submit(await p.admin.modal(/3 runs in 3 pipelines.*from `load`/s));
  await p.slack.message("C0GENERAL", /\(5 Mar\).*3 of 3 succeeded/);
  expect(await generations("2027-03-05")).toEqual([2, 2, 2, 1, 1]);
});

test("a rerun without downstream says what goes stale, and offers to include it", async () => {
  const preview = await p.admin.ask("/rerun model today", /This reruns \*1 run\*.*marked stale.*report/s);
  await p.admin.click(preview, "Include downstream");
  await p.admin.click(await p.admin.reply(/2 runs in 2 pipelines/), "Cancel");
  await p.admin.reply(/Nothing was changed/);
  expect(await generations("2027-03-05")).toEqual([2, 2, 2, 1, 1]);
});

test("two people confirming previews of the same run make one rerun", async () => {
  const ops = p.slack.as("U0OPS");
  const [mine, theirs] = [
    await p.admin.ask("/rerun report today", /This reruns/),
    await ops.ask("/rerun report today", /This reruns/),
  ];
  await p.admin.click(mine, "Rerun");
  await p.slack.message("C0GENERAL", /\*report\* \(5 Mar\) · succeeded/);
  await ops.click(theirs, "Rerun");
  await ops.reply(/already rerun by <@U0ADMIN>/);
  expect((await runOn("report", "2027-03-05")).generation).toBe(3);
});

test("someone who may not rerun it is told who can", async () => {
  await p.slack
    .as("U0ANA")
    .ask("/rerun ingest", /Only its owners.*Ask <@U0OWNER> or <!subteam\^S0OPS> or <@U0ADMIN>/);
});

test("a preview that has grown old is renewed rather than run", async () => {
  const preview = await p.admin.ask("/rerun report today", /This reruns/);
  await p.box.advance(2 * HOUR);
  await p.admin.click(preview, "Rerun");
  await p.admin.reply(/over an hour old/);
  expect((await runOn("report", "2027-03-05")).generation).toBe(3);
});

test("why names the failure behind a blocked run, and one click there mends the whole chain", async () => {
  await writeFiles(p.box.dir, { broken: "" });
  await p.box.moveTo("2027-03-06T02:00:00Z");
  await p.box.settle();
  const answer = await p.admin.ask("/pipelines why report", /is blocked/);
  expect(textOf(answer)).toMatch(/Due 6 Mar 09:00 UTC, in 7 h.*ingest.*connection refused/s);
  await p.admin.ask("/pipelines logs ingest", /load.*connection refused/s);
  await writeFiles(p.box.dir, { broken: null });
  await p.admin.click(answer, "Rerun");
  await p.slack.message("C0GENERAL", /\*ingest\* \(6 Mar\) · succeeded/);
  expect((await p.box.finished((await runOn("report", "2027-03-06")).id)).state).toBe("succeeded");
  expect(p.slack.pings.map(({ target }) => target)).not.toContain("channel");
});

test("a backfill is previewed, and creates the runs that never were", async () => {
  await p.admin.click(
    await p.admin.ask("/pipelines backfill ingest 27 Feb to 2 Mar", /This backfills \*4 runs\*/),
    "Backfill",
  );
  await p.slack.message("C0GENERAL", /Backfill of ingest \(27 Feb to 2 Mar, 4 runs\).*4 of 4 succeeded/);
});

test("owners hear of a rerun that was made outside Slack too", async () => {
  await rerun(
    p.box.services,
    { kind: "token", id: "deploy", scopes: ["run"] },
    { runIds: [(await runOn("report", "2027-03-06")).id] },
  );
  await p.slack.message("U0ANA", /the API \(deploy\) is rerunning \*report\* \(6 Mar\)/);
});

test("a Rerun button in App Home answers in a modal, and the progress comes as a direct message", async () => {
  await writeFiles(p.box.dir, { broken: "" });
  await p.box.moveTo("2027-03-07T02:00:00Z");
  await p.box.settle();
  await writeFiles(p.box.dir, { broken: null });
  const owner = p.slack.as("U0OWNER");
  const { id, generation } = await runOn("ingest", "2027-03-07");
  const client = await slackClient(p.box.services);
  await client.views.publish({ user_id: owner.id, view: home([actions(rerunButton({ id, generation }))]) });
  await owner.click(await owner.home(), "Rerun");
  await owner.modal(/Started/);
  await p.slack.message("U0OWNER", /\*ingest\* \(7 Mar\) · succeeded/);
});
