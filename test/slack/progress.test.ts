import { afterAll, beforeAll, expect, test } from "vitest";
import { pipeline } from "../../src/definitions/typescript-api.ts";
import { MINUTE } from "../../src/model/clock.ts";
import { makeGates } from "../support/gates.ts";
import { buttonsOf, textOf } from "../support/slack.ts";
import { type Platform, startAll, startWithSlack } from "./platform.ts";

const gates = makeGates();
const TRACE = `Traceback <!channel> @here\n${"  at <frame> & more\n".repeat(1000)}ValueError: the last line`;
let mended = false;

const pipelines = [
  pipeline({ name: "city" }, ({ task }) => {
    const check = task("check", { label: "Check credentials" }, ({ progress }) => progress("MDS 1.2"));
    const ingest = task(
      "ingest",
      { label: "Ingest history", needs: [check] },
      async ({ progress, signal, run }) => {
        progress({ done: 1318, total: 2160, text: "1,318 of 2,160 hours" });
        await gates.pass(`city-${run.generation}`, signal);
        if (!mended) throw new Error("the operator said 403");
      },
    );
    task("boundary", { label: "Assign boundary", needs: [ingest] }, () => {});
  }),
  pipeline({ name: "wide" }, ({ task }) => {
    for (let n = 0; n < 500; n++) {
      task(`part-${n}`, async ({ signal }) => {
        if (n === 7) throw new Error("part 7 is corrupt");
        if (n === 499) await gates.pass("wide", signal);
      });
    }
  }),
  pipeline({ name: "long" }, ({ task }) => {
    let last = task("step-0", () => {});
    for (let n = 1; n < 120; n++) {
      last = task(`step-${n}`, { needs: [last] }, ({ log }) => {
        if (n !== 60) return;
        log(TRACE);
        throw new Error(TRACE);
      });
    }
  }),
  pipeline({ name: "one", params: { n: { type: "number" } }, maxActiveRuns: 100 }, ({ task }) => {
    task("work", ({ params }) => {
      if (params.n < 0) throw new Error(`number ${params.n} is bad`);
    });
  }),
  pipeline({ name: "loud", progress: "C0DATA" }, ({ task }) => void task("work", () => {})),
];

const YAML_PIPELINES = `
name: hold
maxActiveRuns: 2
tasks: { wait: { cluster: { minutes: 600 } } }
---
name: owned
owners: [U0ANA]
tasks: { wait: { event: go } }
---
name: queue-up
maxActiveRuns: 100
tasks: { load: { cluster: { minutes: 1 }, concurrency: 1 } }
---
name: train
tasks: { fit: { cluster: { minutes: 20 } } }
`;

const CLUSTER_JOB = `
import { defineJobType, z } from "signalbox";
export const cluster = defineJobType({
  name: "cluster",
  schema: z.object({ minutes: z.number() }),
  start: async ({ settings }) => ({
    state: "running",
    handle: null,
    checkIn: settings.minutes * 60_000,
    link: "https://cluster.example.com/jobs?id=7&tab=log",
  }),
  check: async () => ({ state: "succeeded" }),
  cancel: async () => "stopped",
});
`;

let p: Platform;
beforeAll(async () => {
  p = await startWithSlack({
    pipelines,
    files: { "pipelines/all.yml": YAML_PIPELINES, "pipelines/cluster.ts": CLUSTER_JOB },
  });
});
afterAll(() => p.stop());

test("one message follows a run from its start to its failure, and its button reruns from there", async () => {
  await p.admin.command("/trigger city");
  const progress = await p.slack.message("C0GENERAL", /▓▓▓▓▓▓░░░░ 61% · 1,318 of 2,160 hours/);
  expect(textOf(progress)).toMatch(
    /Check credentials · done · MDS 1.2.*Assign boundary · after Ingest history/s,
  );
  expect(buttonsOf(progress)).toEqual(["Logs", "Graph", "Cancel"]);
  await p.box.advance(5 * MINUTE);
  await gates.open("city-1");
  await expect.poll(() => textOf(progress)).toMatch(/failed after 5 min.*failed: .*the operator said 403/s);
  await expect
    .poll(() => p.slack.thread(progress).map(textOf))
    .toEqual([expect.stringMatching(/^<@U0ADMIN> .*failed/)]);

  mended = true;
  await p.admin.click(progress, "Rerun from Ingest history");
  await gates.open("city-2");
  await expect
    .poll(() => p.slack.messages("C0GENERAL").map(textOf))
    .toEqual([
      expect.stringMatching(/was rerun by <@U0ADMIN> · now ✅ succeeded/),
      expect.stringMatching(/ · succeeded.*Rerun by <@U0ADMIN>/s),
    ]);
});

test("a run of 500 tasks shows counts, what failed and what is running", async () => {
  await p.admin.command("/trigger wide");
  const progress = await p.slack.message("C0GENERAL", /\*wide\*/);
  await expect.poll(() => textOf(progress), { timeout: 50_000 }).toMatch(/499 of 500 tasks done/);
  expect(textOf(progress)).toMatch(/1 failed.*498 succeeded.*part 7 is corrupt.*part-499 · running/s);
  await gates.open("wide");
  await expect.poll(() => textOf(progress)).toMatch(/\*wide\*.* · failed/);
  await p.admin.click(progress, "Graph");
  await p.admin.reply(/500 tasks/);
  expect((await p.admin.reply(/The task graph of wide/)).blocks.map(({ type }) => type)).toContain("image");
});

test("a 20,000-character trace in a 120-step run reaches people, head and tail, and pings nobody", async () => {
  await p.admin.command("/trigger long");
  const progress = await p.slack.message("C0GENERAL", /\*long\*.* · failed/);
  await p.slack.message("C0ALERTS", /long.*Traceback <!channel>/s);
  await p.admin.click(progress, "Logs");
  expect(textOf(await p.admin.reply(/📜/))).toMatch(/Traceback <!channel>.*ValueError: the last line/s);
  expect(p.slack.pings.filter(({ target }) => !target.startsWith("U"))).toEqual([]);
});

test("a batch of 100 runs is one message, which names those that failed and reruns them", async () => {
  await startAll(
    p.box,
    "one",
    Array.from({ length: 100 }, (_, n) => ({ n: n - 2 })),
    () => ({ key: "batch", channel: "C0ANALYTICS" }),
  );
  const batch = await p.slack.message("C0ANALYTICS", /98 of 100 succeeded/);
  expect(p.slack.messages("C0ANALYTICS")).toEqual([batch]);
  expect(textOf(batch)).toMatch(/number -2 is bad.*number -1 is bad/s);
  await p.admin.click(batch, "Rerun the 2 that failed");
  await p.slack.message("C0ANALYTICS", /Rerun of one.*0 of 2 succeeded/);
});

test("a pipeline that asks for progress gets it for runs that nobody started from Slack", async () => {
  await p.box.trigger("loud");
  await p.slack.message("C0DATA", /\*loud\*.* · succeeded/);
  expect(p.slack.messages("C0DATA")).toHaveLength(1);
});

test("a running task links to its platform, and earlier runs give the time left", async () => {
  for (let earlier = 0; earlier < 3; earlier++) {
    const { id } = await p.box.trigger("train");
    await p.box.settle();
    await p.box.advance(20 * MINUTE);
    await p.box.finished(id);
  }
  await p.admin.command("/trigger train");
  const progress = await p.slack.message("C0GENERAL", /\*train\*.* · running · about 20 min left/);
  await expect
    .poll(() => JSON.stringify(progress.blocks))
    .toContain("<https://cluster.example.com/jobs?id=7&amp;tab=log|Open the job>");
  await p.box.advance(20 * MINUTE);
  await expect.poll(() => textOf(progress)).toMatch(/succeeded after 20 min\n.*done in 20 min.*Open the job/);
});

test("a batch whose runs take turns gives its time left by the pace so far", async () => {
  const params = Array.from({ length: 20 }, () => ({}));
  await startAll(p.box, "queue-up", params, () => ({ key: "turns", channel: "C0DATA" }));
  for (let turn = 0; turn < 6; turn++) {
    await p.box.settle();
    await p.box.advance(MINUTE);
  }
  await p.slack.message("C0DATA", /6 of 20 done · about 14 min left/);
});

test("a batch's button cancels all that is left at once, so that no queued run starts meanwhile", async () => {
  const params = Array.from({ length: 200 }, () => ({}));
  await startAll(p.box, "hold", params, () => ({ key: "to-cancel", channel: "C0ANALYTICS" }));
  await p.box.settle();
  const batch = await p.slack.message("C0ANALYTICS", /0 of 200 done/);
  await p.admin.click(batch, "Cancel the rest");
  await p.slack.message("C0ANALYTICS", /<@U0ADMIN> cancelled 200 runs of hold\.$/);
  await expect.poll(() => textOf(batch)).toMatch(/cancelled · 0 of 200 succeeded/);
  expect((await p.box.runs("hold")).filter((run) => run.startedAt)).toHaveLength(2);
  await p.admin.ask("/pipelines audit hold", /cancelled \*hold\* \(5 Mar\) · 200 runs/);
});

test("the button spares the runs that are not the person's to cancel, and says so", async () => {
  const where = () => ({ key: "mixed", channel: "C0DATA" });
  await startAll(p.box, "owned", [{}], where);
  await startAll(p.box, "hold", [{}], where);
  const batch = await p.slack.message("C0DATA", /0 of 2 done/);
  const owner = p.slack.as("U0ANA");
  await owner.click(batch, "Cancel the rest");
  await p.slack.message("C0DATA", /cancelled 1 run of owned. 1 run of hold was not cancelled/);
  await owner.click(batch, "Cancel the rest");
  await owner.reply(/Only its owners, operators and admins can change hold/);
  expect((await p.box.runs("hold")).at(-1)).toMatchObject({ finishedAt: null, stopping: null });
});
