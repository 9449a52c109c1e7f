import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { SYSTEM } from "../../src/model/permissions.ts";
import { putPartition } from "../../src/operations/pipelines/catalog.ts";
import { listPauses } from "../../src/operations/pauses/pause.ts";
import { buttonsOf, textOf } from "../support/slack.ts";
import { DATA_PLATFORM, type Platform, startWithSlack } from "./platform.ts";

let p: Platform;
beforeAll(async () => {
  p = await startWithSlack({ files: { "pipelines/platform.yml": DATA_PLATFORM } });
  await putPartition(p.box.services, SYSTEM, {
    set: "market",
    key: "acme-new-york",
    timezone: "America/New_York",
    values: { name: "New York" },
  });
  await p.box.settle();
});
afterAll(() => p.stop());

const latest = async (pipeline: string) => (await p.box.runs(pipeline)).at(-1)!;

describe("/trigger", () => {
  test("starts a run from typed parameters, once, however often Slack delivers the command", async () => {
    p.slack.faults.repeatNextDelivery();
    await p.admin.command("/trigger Greet City=“São Paulo” times=2 day=yesterday token=s3cret-value");
    const progress = await p.slack.message("C0GENERAL", /greet.* · succeeded/);
    expect((await p.box.runs("greet")).map((run) => run.params)).toEqual([
      { city: "São Paulo", times: 2, day: "2027-03-04", tone: "warm", loud: false },
    ]);
    expect(textOf(progress)).toMatch(/Started by <@U0ADMIN>/);
    expect(JSON.stringify(p.slack.calls)).not.toContain("s3cret-value");
  });

  test("opens a filled-in form when a parameter is missing, and puts errors beside their fields", async () => {
    await p.admin.command("/trigger greet tone=Brisk");
    const form = await p.admin.modal(/Says hello/);
    const { errors } = await p.admin.submit(form, { City: "Oslo", Times: "many" });
    expect(errors).toEqual({ "param.times:greet": expect.stringMatching(/"many" is not a number/) });
    p.slack.faults.repeatNextDelivery();
    await p.admin.submit(form, { Times: "3", Loud: "Yes" });
    await p.slack.message("C0GENERAL", /succeeded.*Oslo/s);
    expect(await p.box.runs("greet")).toHaveLength(2);
    expect((await latest("greet")).params).toEqual({ city: "Oslo", times: 3, tone: "brisk", loud: true });
  });

  test("builds its form once a pipeline is picked, and finds a market by its name", async () => {
    await p.admin.command("/trigger");
    await p.admin.choose(await p.admin.modal(), "Pipeline", "optimise");
    await p.admin.submit(await p.admin.modal(/Market/), { Market: "acme-new-york" });
    await p.admin.command("/trigger optimise new york");
    await expect
      .poll(async () => (await p.box.runs("optimise")).map((run) => run.partition))
      .toEqual(["acme-new-york", "acme-new-york"]);
  });

  test("says that an ad hoc run of a scheduled pipeline releases nothing, and offers its slot", async () => {
    await p.admin.click(await p.admin.ask("/trigger ingest", /ad hoc/), "Run 5 Mar too");
    await p.admin.reply(/This reruns \*1 run\*/);
  });

  test("sends the progress as a direct message when Signalbox cannot post in the channel", async () => {
    p.slack.workspace.addChannel({
      id: "C0SECRET",
      name: "secret",
      private: true,
      botIsMember: false,
      members: ["U0ANA"],
    });
    await p.slack.as("U0ANA", "C0SECRET").command("/trigger greet city=Lima");
    await p.slack.message("U0ANA", /succeeded.*Lima/s);
  });
});

describe("looking", () => {
  test("show gives the run, its tasks and the pipeline's facts, and a bare name means show", async () => {
    const shown = await p.admin.ask("/pipelines ingest yesterday", /\*ingest\* \(4 Mar\) · succeeded/);
    expect(textOf(shown)).toMatch(/extract · done.*`0 2 \* \* \*`.*owned by <@U0OWNER>/s);
    await p.admin.click(shown, "Logs");
    await p.admin.choose(await p.admin.reply(/📜/), "Another task", "extract");
    await p.admin.click(await p.admin.reply(/extracting/), "Send me the whole log");
    await expect
      .poll(() => [...p.slack.workspace.files.values()].map(({ bytes }) => String(bytes)))
      .toContain("extracting\n");
  });

  test("a range asks which run is meant", async () => {
    await p.admin.click(await p.admin.ask("/pipelines show model 3-5 Mar", /3 runs like that/), "Show");
    await p.admin.reply(/\*model\* \(5 Mar\)/);
  });

  test("history lists the latest runs, newest first", async () => {
    expect(textOf(await p.admin.ask("/pipelines history report", /last 3 runs/))).toMatch(
      /5 Mar.*4 Mar.*3 Mar/s,
    );
  });

  test("lineage and the task graph come as pictures", async () => {
    const lineage = await p.admin.ask("/pipelines lineage model", /1 pipeline upstream and 3 downstream/);
    expect((await p.admin.reply(/The lineage of model/)).blocks.map(({ type }) => type)).toContain("image");
    await p.admin.click(lineage, "Task graph");
    await p.admin.reply(/1 task/);
    expect((await p.admin.reply(/The task graph of model/)).blocks.map(({ type }) => type)).toContain(
      "image",
    );
  });

  test.each([
    ["why", /succeeded/],
    ["show", /extract/],
    ["logs", /📜/],
    ["history", /last \d runs/],
    ["lineage", /4 downstream/],
  ])("%s without arguments opens a form and answers in it", async (verb, answer) => {
    await p.admin.command(`/pipelines ${verb}`);
    await p.admin.submit(await p.admin.modal(/Pipeline/), { Pipeline: "ingest" });
    await p.admin.modal(answer);
  });

  test("help lists every command, and each explains itself", async () => {
    await p.admin.ask("/pipelines help", /\/rerun.*\/pipelines why.*\/pipelines pause/s);
    await p.admin.ask("/rerun help", /\[downstream\]/);
    await p.admin.ask("/pipelines help pause", /team:x/);
  });
});

describe("stepping in", () => {
  test("a progress message's Cancel stops the run and names who did it", async () => {
    await p.admin.command("/trigger hold");
    const progress = await p.slack.message("C0GENERAL", /\*hold\*.* · running/);
    await p.slack.as("U0MEMBER").click(progress, "Cancel");
    await p.slack.as("U0MEMBER").reply(/Only its owners/);
    await p.slack.as("U0OPS").click(progress, "Cancel");
    await p.slack.message("C0GENERAL", /<@U0OPS> cancelled \*hold\*/);
    await expect.poll(() => textOf(progress)).toMatch(/ · cancelled/);
    expect(buttonsOf(progress)).toContain("Rerun");
  });

  test("cancel takes the run that is under way, and never the next slot by itself", async () => {
    await p.box.trigger("hold");
    await p.admin.ask("/pipelines cancel hold because it is stuck", /cancelled \*hold\*.*: it is stuck/);
    await p.admin.ask("/pipelines cancel report", /no such run under way/);
    expect((await latest("report")).state).toBe("scheduled");
  });

  test("mark sets an outcome, typed or through its form", async () => {
    await p.admin.ask(
      "/pipelines mark archive 3 Mar as failed because it was empty",
      /marked \*archive\* \(3 Mar\) as 🔴 failed: it was empty/,
    );
    await p.admin.command("/pipelines mark archive 3 Mar");
    await p.admin.submit(await p.admin.modal(/Mark as/), { "Mark as": "succeeded" });
    await p.admin.reply(/as ✅ succeeded/);
    expect((await p.box.runs("archive"))[0]!.state).toBe("succeeded");
  });

  test("pause names the deadlines it threatens, and its button resumes", async () => {
    const paused = await p.admin.ask(
      "/pipelines pause team:Data because the warehouse moves",
      /paused team \*data\*/,
    );
    expect(textOf(paused)).toMatch(/threatens 1 deadline.*report/s);
    await p.admin.ask("/pipelines resume", /1 pause.*the warehouse moves/s);
    await p.admin.click(paused, "Resume");
    await p.admin.reply(/resumed team \*data\*/);
    expect(await listPauses(p.box.services, SYSTEM)).toEqual([]);
  });

  test.each([
    ["*port for 2h", "2027-03-05T06:00:00Z", "2027-03-05T08:00:00Z"],
    ["market:acme-new-york from 22:00 for 3 hours", "2027-03-05T22:00:00Z", "2027-03-06T01:00:00Z"],
    ["ingest from tomorrow 22:00 until 02:00", "2027-03-06T22:00:00Z", "2027-03-07T02:00:00Z"],
    ["model until mon", "2027-03-05T06:00:00Z", "2027-03-08T00:00:00Z"],
  ])("pause %s", async (words, from, until) => {
    await p.admin.ask(`/pipelines pause ${words}`, /paused/);
    const newest = (await listPauses(p.box.services, SYSTEM)).toSorted((a, b) => a.id - b.id).at(-1);
    expect(newest).toMatchObject({ startsAt: new Date(from), endsAt: new Date(until) });
  });

  test("the pause form puts a bad time beside its field", async () => {
    await p.admin.command("/pipelines pause");
    const { errors } = await p.admin.submit(await p.admin.modal(), { What: "team:ml", Until: "soonish" });
    expect(errors?.until).toMatch(/not a time/);
  });
});
