import { afterAll, beforeAll, expect, test } from "vitest";
import { pipeline } from "../../src/definitions/typescript-api.ts";
import { SYSTEM } from "../../src/model/permissions.ts";
import { PermanentError } from "../../src/model/errors.ts";
import { pause } from "../../src/operations/pauses/pause.ts";
import { rerun } from "../../src/operations/reruns/rerun.ts";
import { why } from "../../src/operations/runs/runs.ts";
import { makeGates } from "../support/gates.ts";
import { startTestSignalbox } from "../support/signalbox.ts";

const gates = makeGates();
const one = (options, taskOptions = {}, work = async () => {}) =>
  pipeline(options, ({ task }) => void task("work", taskOptions, work));
const held = ({ run, signal }) => gates.pass(`run ${run.id}`, signal);
const refuse = async ({ slot }) => {
  if (slot.getUTCHours() === 18) throw new PermanentError("connection refused");
};

const pipelines = [
  one({ name: "ingest", schedule: "0 */6 * * *" }, {}, refuse),
  one({ name: "model", schedule: "0 1 * * *", after: [{ pipeline: "ingest", offset: -1 }] }),
  one({ name: "report", after: ["model"] }),
  one({ name: "evening", schedule: "0 20 * * *" }),
  one({ name: "summary", after: ["evening"] }),
  one({ name: "placement", schedule: "30 1 * * *", after: [{ pipeline: "ingest", fresh: "15m" }] }),
  one({ name: "single", maxActiveRuns: 1 }, {}, held),
  one({ name: "pooled" }, { pool: "db" }, held),
  one({ name: "keyed" }, { concurrency: 1, concurrencyKey: "acme" }, held),
  one({ name: "metered" }, { rate: "1/m" }),
  one({ name: "flaky" }, { retries: 1, retryDelay: "1h" }, async () => Promise.reject(new Error("timeout"))),
  one({ name: "gpu" }, { queue: "gpu" }),
  one({ name: "resting" }),
  pipeline({ name: "listener" }, { work: { event: "landed" } }),
  one({ name: "a", period: "day" }),
  one({ name: "b", after: ["a"] }),
  one({ name: "join", schedule: "0 3 * * *", after: ["a", "b"] }),
];

let box;
beforeAll(async () => {
  const files = { "signalbox.yml": "pools: { db: 1 }" };
  box = await startTestSignalbox({
    pipelines,
    files,
    now: "2027-03-04T00:00:00Z",
    env: { SIGNALBOX_QUEUES: "default" },
  });
  await box.liveUntil("2027-03-05T02:00:00Z");
});
afterAll(async () => {
  gates.openAll();
  await box.stop();
});

const lines = (causes, depth = 0) =>
  causes.flatMap(({ text, until, causes: inner }) => [
    `${"  ".repeat(depth)}${text}${until ? ` [${until.toISOString().slice(11, 16)}]` : ""}`,
    ...lines(inner, depth + 1),
  ]);
const answer = async (run) => {
  const { summary, causes } = await why(box.services, SYSTEM, { runId: run.id });
  return [summary, ...lines(causes)];
};
const today = async (name) => (await box.runs(name)).find((run) => run.date === "2027-03-05");
const second = async (name) => {
  await gates.reached(`run ${(await box.trigger(name)).id}`);
  return box.trigger(name);
};

test("a blocked run leads through every pipeline between to the failed task", async () => {
  expect(await answer(await today("report"))).toEqual([
    "report (5 Mar) is blocked.",
    "needs model (5 Mar), which is blocked",
    "  needs ingest for 4 Mar: 3 of 4 done",
    "    ingest (4 Mar 18:00) failed",
    "      work failed: connection refused",
  ]);
  expect((await today("report")).reason).toBe(
    "Blocked: ingest (4 Mar 18:00) failed. work failed: connection refused",
  );
});

test("a slot, a parent's slot and a fresh parent are named with their times", async () => {
  expect(await answer(await today("summary"))).toEqual([
    "summary (5 Mar) is waiting.",
    "needs evening (5 Mar), which is scheduled",
    "  its slot has not come [20:00]",
  ]);
  expect(await answer(await today("placement"))).toEqual([
    "placement (5 Mar) is waiting.",
    "needs a run of ingest from 5 Mar 01:15 or later; none has succeeded yet",
    "  ingest (5 Mar 06:00) is scheduled",
    "    its slot has not come [06:00]",
  ]);
});

test("a join that would mix an old parent with a new one says which is stale", async () => {
  await rerun(box.services, SYSTEM, { runIds: [(await today("a")).id] });
  await box.liveUntil("2027-03-05T03:00:00Z");
  expect(await answer(await today("b"))).toEqual([
    "b (5 Mar) succeeded, and is stale.",
    "a (5 Mar) has run again since it was read",
  ]);
  expect((await answer(await today("join")))[1]).toMatch(
    /^b \(5 Mar\) is stale, and another parent has the newer data/,
  );
  await rerun(box.services, SYSTEM, { runIds: [(await today("b")).id] });
  await box.settle();
  expect(await today("join")).toMatchObject({ state: "succeeded", stale: false });
});

test("a retry, a rate, an event, a pause and a queue without workers each say so", async () => {
  await box.trigger("metered");
  await pause(box.services, SYSTEM, { kind: "pipeline", target: "rest*", why: "migration" });
  const runs = [];
  for (const name of ["flaky", "metered", "listener", "resting", "gpu"]) runs.push(await box.trigger(name));
  await box.settle();
  const answers = [];
  for (const run of runs) answers.push((await answer(run))[1]);
  expect(answers).toEqual([
    expect.stringMatching(/^work will be retried; attempt 1 failed: timeout \[04:\d\d\]$/),
    "work waits: its rate allows 1 every 60 s [03:01]",
    'work waits: the event "landed"',
    "rest* is paused until someone resumes it: migration",
    'work waits in the queue "gpu", which no worker serves',
  ]);
});

test("a full limit names who holds it", async () => {
  expect((await answer(await second("single"))).slice(1)).toEqual([
    "maxActiveRuns is 1, and 1 is running",
    "  held by single (5 Mar)",
  ]);
  expect((await answer(await second("pooled"))).slice(1)).toEqual([
    "work waits: the pool db has 1 of its 1 places taken",
    "  held by pooled (5 Mar), work",
  ]);
  expect((await answer(await second("keyed"))).slice(1)).toEqual([
    'work waits: its concurrency is 1 for "acme", with 1 taken',
    "  held by keyed (5 Mar), work",
  ]);
});
