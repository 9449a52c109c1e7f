import { afterEach, expect, test } from "vitest";
import { pipeline } from "../../src/definitions/typescript-api.ts";
import { SYSTEM } from "../../src/model/permissions.ts";
import { HOUR, MINUTE, SECOND } from "../../src/model/clock.ts";
import { cancel } from "../../src/operations/runs/change-run.ts";
import { postEvent } from "../../src/operations/runs/trigger.ts";
import { pause, resume } from "../../src/operations/pauses/pause.ts";
import { why } from "../../src/operations/runs/runs.ts";
import { makeGates } from "../support/gates.ts";
import { startTestSignalbox } from "../support/signalbox.ts";

let box;
afterEach(async () => {
  // Every place that was taken has been given back.
  await box.settle();
  const held = await box.services.db.query("select key from limits where used > 0 or parked > 0");
  await box.stop();
  expect(held).toEqual([]);
});

const params = { who: { type: "string" } } as const;
const gated = (gates, name, pipelineOptions, taskOptions) =>
  pipeline({ name, params, ...pipelineOptions }, ({ task }) => {
    task("work", taskOptions, ({ params, signal }) => gates.pass(params.who, signal));
  });
const start = (name, who) => box.trigger(name, { params: { who } });

test("concurrency counts for each key, and a cancelled waiter gives up its turn", async () => {
  const gates = makeGates();
  const keyed = { concurrency: 2, concurrencyKey: "{{ params.who | slice: 0 }}" };
  box = await startTestSignalbox({ pipelines: [gated(gates, "ingest", {}, keyed)] });
  const runs = {};
  for (const who of ["a1", "a2", "a3", "a4", "b1"]) runs[who] = await start("ingest", who);
  await gates.reached("b1");
  await expect.poll(() => gates.inside().sort()).toEqual(["a1", "a2", "b1"]);
  await cancel(box.services, SYSTEM, { runId: runs.a3.id });
  await gates.open("a1");
  await gates.reached("a4");
  expect(gates.entered).not.toContain("a3");
  gates.openAll();
});

test("a rate lets a window's worth start at once, and no more until the window has passed", async () => {
  const gates = makeGates();
  gates.openAll();
  box = await startTestSignalbox({ pipelines: [gated(gates, "calls", {}, { rate: "3/m" })] });
  for (let index = 0; index < 7; index++) await start("calls", `c${index}`);
  const startedAfter = async (wait) => (await box.advance(wait), await box.settle(), gates.entered.length);
  expect([
    await startedAfter(0),
    await startedAfter(59 * SECOND),
    await startedAfter(SECOND),
    await startedAfter(MINUTE),
  ]).toEqual([3, 3, 6, 7]);
});

test("a critical task goes to the first free worker, ahead of a long backlog", async () => {
  const gates = makeGates();
  const wide = pipeline({ name: "wide" }, ({ task }) => {
    for (let index = 0; index < 30; index++) task(`t${index}`, () => gates.pass(`t${index}`));
  });
  box = await startTestSignalbox({
    pipelines: [wide, gated(gates, "urgent", { priority: "critical" }, {})],
    env: { SIGNALBOX_CONCURRENCY: "1" },
  });
  await box.trigger("wide");
  await expect.poll(() => gates.entered.length).toBe(1);
  await start("urgent", "urgent");
  await expect.poll(() => box.services.queue.size("default")).toBe(30);
  gates.openAll();
  await box.settle();
  expect(gates.entered[1]).toBe("urgent");
});

test("a low run that a critical one waits for goes ahead of normal work", async () => {
  const gates = makeGates();
  const pooled = { pool: "one" };
  const daily = (name, options) =>
    pipeline({ name, ...options }, ({ task }) => void task("work", pooled, () => gates.pass(name)));
  box = await startTestSignalbox({
    files: { "signalbox.yml": "pools: { one: 1 }" },
    now: "2027-02-01T00:30:00Z",
    pipelines: [
      gated(gates, "other", {}, pooled),
      daily("feed", { schedule: "0 1 * * *", priority: "low" }),
      daily("report", { schedule: "0 2 * * *", after: ["feed"], priority: "critical" }),
    ],
  });
  for (const who of ["first", "second"]) await start("other", who);
  await gates.reached("first");
  await box.moveTo("2027-02-01T01:00:00Z");
  await box.moveTo("2027-02-01T02:00:00Z");
  await gates.open("first");
  await gates.reached("feed");
  gates.openAll();
  await box.settle();
  expect(gates.entered).toEqual(["first", "feed", "report", "second"]);
});

test("a pause lets the running task finish, holds the next, and ends by itself or on resume", async () => {
  const gates = makeGates();
  const two = pipeline({ name: "two", team: "data" }, ({ task }) => {
    const first = task("first", ({ run }) => gates.pass(`first ${run.id}`));
    task("second", { needs: [first], pool: "one" }, async () => {});
  });
  box = await startTestSignalbox({ pipelines: [two], files: { "signalbox.yml": "pools: { one: 1 }" } });
  const { id } = await box.trigger("two");
  await gates.reached(`first ${id}`);
  await pause(box.services, SYSTEM, {
    kind: "team",
    target: "DATA",
    until: new Date(+box.clock.now() + HOUR),
  });
  await pause(box.services, SYSTEM, { kind: "pool", target: "one" });
  const later = await box.trigger("two");
  gates.openAll();
  await box.settle();
  expect(await box.tasks(id)).toMatchObject({ first: { state: "succeeded" }, second: { state: "queued" } });
  expect((await box.run(later.id)).state).toBe("queued");

  await box.advance(HOUR);
  await box.settle();
  expect(await box.tasks(later.id)).toMatchObject({
    first: { state: "succeeded" },
    second: { state: "queued" },
  });
  await resume(box.services, SYSTEM, { kind: "pool", target: "one" });
  await box.settle();
  expect((await box.runs("two")).map((run) => run.state)).toEqual(["succeeded", "succeeded"]);
});

test("a pool that is made larger lets its waiters in", async () => {
  const gates = makeGates();
  box = await startTestSignalbox({
    pipelines: [gated(gates, "load", {}, { pool: "db" })],
    files: { "signalbox.yml": "pools: { db: 1 }" },
  });
  for (let index = 0; index < 9; index++) await start("load", `l${index}`);
  await gates.reached("l0");
  await box.edit({ "signalbox.yml": "pools: { db: 7 }" });
  await expect.poll(() => gates.inside().sort()).toEqual(["l0", "l1", "l2", "l3", "l4", "l5", "l6"]);
  gates.openAll();
});

test("a run that only waits for an event gives up its place, and needs it back to go on", async () => {
  const gates = makeGates();
  const waiter = pipeline({ name: "waiter", maxActiveRuns: 1, params }, ({ task }) => {
    const landed = task("landed", { event: "go" });
    for (const side of ["left", "right"])
      task(side, { needs: [landed] }, ({ params }) => gates.pass(`${params.who} ${side}`));
  });
  box = await startTestSignalbox({ pipelines: [waiter] });
  const runs = [await start("waiter", "one"), await start("waiter", "two")];
  await box.settle();
  expect(await box.runs("waiter")).toMatchObject([{ state: "running" }, { state: "running" }]);
  for (const id of ["1", "2"]) await postEvent(box.services, SYSTEM, { name: "go", id });
  await expect.poll(() => gates.inside().length).toBe(2);
  const first = gates.inside()[0].split(" ")[0];
  const { id: runId } = runs[first === "one" ? 1 : 0];
  await expect
    .poll(async () => (await why(box.services, SYSTEM, { runId })).causes[0].text)
    .toBe("left waits: maxActiveRuns is 1, and 1 is running");
  expect(gates.entered.toSorted()).toEqual([`${first} left`, `${first} right`]);
  gates.openAll();
  expect((await box.finished(runId)).state).toBe("succeeded");
});
