import { expect, test } from "vitest";
import { pipeline } from "../../src/index.ts";
import { SYSTEM } from "../../src/model/permissions.ts";
import { pause, resume } from "../../src/operations/pauses/pause.ts";
import { rerun } from "../../src/operations/reruns/rerun.ts";
import { explain, recorder, runOn, start } from "./world.ts";

const slow = (name: string, options = {}) =>
  pipeline({ name, schedule: "*/10 * * * *", onOverlap: "skip", ...options }, { work: { wait: "15m" } });

test("a slot is skipped while as many runs are going as may", async () => {
  const box = await start({
    pipelines: [slow("one"), slow("two", { maxActiveRuns: 2 })],
    now: "2027-02-01T00:05:00Z",
  });
  await box.liveUntil("2027-02-01T00:31:00Z");
  const runs = await box.runs("one");
  expect(runs.map(({ state }) => state)).toEqual(["succeeded", "skipped", "running", "scheduled"]);
  expect(await explain(box, runs[1]!.id)).toContain(`an earlier run was still going (run ${runs[0]!.id})`);
  expect((await box.runs("two")).map(({ state }) => state)).not.toContain("skipped");
});

test("slots that were missed still follow catchup", async () => {
  const box = await start({ pipelines: [slow("one")], now: "2027-02-01T00:05:00Z" });
  await box.restart(() => box.clock.set(new Date("2027-02-01T00:37:00Z")));
  await box.liveUntil("2027-02-01T00:38:00Z");
  expect((await box.runs("one")).map(({ state }) => state)).toEqual([
    "running",
    "running",
    "running",
    "scheduled",
  ]);
});

function family() {
  const { define, ran, failing } = recorder();
  const after = [
    { pipeline: "early", timeout: "1h" },
    { pipeline: "late", timeout: "3h" },
  ];
  const pipelines = [
    define("early", { schedule: "30 1 * * *" }),
    define("late", { schedule: "0 5 * * *" }),
    define("child", { schedule: "0 1 * * *", after }),
  ];
  return { pipelines, ran, failing };
}

test("a run fails once it has waited too long for a parent, and a rerun has the time again", async () => {
  const { pipelines, ran } = family();
  const box = await start({ pipelines });
  await box.liveUntil("2027-02-01T02:30:00Z");
  await box.restart();
  await box.liveUntil("2027-02-01T03:59:00Z");
  const { id, state } = await runOn(box, "child", "02-01");
  expect(state).toBe("waiting");
  expect(await explain(box, id)).toContain("it fails if a parent's timeout passes first");
  await box.liveUntil("2027-02-01T04:01:00Z");
  expect(await box.run(id)).toMatchObject({
    state: "failed",
    reason: expect.stringMatching(/^Timed out after 3 h waiting for late/),
  });
  expect(await box.services.db.query("select pipeline from incidents")).toEqual([{ pipeline: "child" }]);
  await rerun(box.services, SYSTEM, { runIds: [id] });
  await box.liveUntil("2027-02-01T08:00:00Z");
  expect((await box.run(id)).state).toBe("succeeded");
  expect(ran).toEqual(["early 02-01", "late 02-01", "child 02-01"]);
});

test("a blocked run times out too, but not while it is paused", async () => {
  const { pipelines, failing } = family();
  failing.add("early 02-01");
  const box = await start({ pipelines });
  await box.liveUntil("2027-02-01T01:45:00Z");
  await pause(box.services, SYSTEM, { kind: "pipeline", target: "child" });
  await box.liveUntil("2027-02-01T02:20:00Z");
  expect((await runOn(box, "child", "02-01")).state).toBe("blocked");
  await resume(box.services, SYSTEM, { kind: "pipeline", target: "child" });
  await box.liveUntil("2027-02-01T02:30:00Z");
  expect((await runOn(box, "child", "02-01")).reason).toMatch(/^Timed out after 1 h waiting for early/);
});

test("a child may fail with its parent, and is mended by the parent's rerun with downstream", async () => {
  const { define, failing } = recorder();
  failing.add("parent 02-01");
  const child = define("child", { after: [{ pipeline: "parent", onFailure: "fail" }] });
  const box = await start({ pipelines: [define("parent", { schedule: "0 1 * * *" }), child] });
  await box.liveUntil("2027-02-01T01:01:00Z");
  const { id, state, reason } = await runOn(box, "child", "02-01");
  expect([state, reason]).toEqual(["failed", "It needs parent (1 Feb), which did not succeed."]);
  failing.clear();
  await rerun(box.services, SYSTEM, { runIds: [(await runOn(box, "parent", "02-01")).id], downstream: true });
  expect((await box.finished(id)).state).toBe("succeeded");
});

test("why follows a run that gave up to its parent's failure, and says when a rerun would do", async () => {
  const { define, failing } = recorder();
  failing.add("passwords 02-01");
  const child = define("child", { after: [{ pipeline: "passwords", onFailure: "fail" }] });
  const box = await start({ pipelines: [define("passwords", { schedule: "0 1 * * *" }), child] });
  await box.liveUntil("2027-02-01T01:01:00Z");
  const [{ id }, parent] = [await runOn(box, "child", "02-01"), await runOn(box, "passwords", "02-01")];
  expect(await explain(box, id)).toContain(parent.reason);
  expect(await box.services.db.query("select cause from incidents where pipeline = 'child'")).toEqual([
    { cause: "data" },
  ]);
  failing.clear();
  await rerun(box.services, SYSTEM, { runIds: [parent.id] });
  await box.finished(parent.id);
  expect(await explain(box, id)).toContain("It lacks no parent now, so rerun it.");
});

test("time in which Signalbox was down before the slot opened does not count", async () => {
  const box = await start({ pipelines: family().pipelines });
  await box.restart(() => box.clock.set(new Date("2027-02-01T09:00:00Z")));
  await box.liveUntil("2027-02-01T09:01:00Z");
  expect((await runOn(box, "child", "02-01")).state).toBe("succeeded");
});

test("a child may need only the first or the last run of its window", async () => {
  const { define, failing } = recorder();
  failing.add("daily 02-03");
  const weekly = (only: "first" | "last") =>
    define(only, { period: "week", after: [{ pipeline: "daily", only }] });
  const daily = define("daily", { period: "day", start: "2027-02-01" });
  const box = await start({ pipelines: [daily, weekly("first"), weekly("last")] });
  const states = () =>
    Promise.all(["first", "last"].map(async (name) => (await runOn(box, name, "02-01")).state));
  await box.liveUntil("2027-02-06T12:00:00Z");
  expect(await states()).toEqual(["succeeded", "waiting"]);
  await box.liveUntil("2027-02-07T12:00:00Z");
  expect(await states()).toEqual(["succeeded", "succeeded"]);
});
