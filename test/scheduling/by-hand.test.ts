import { expect, test } from "vitest";
import { pipeline } from "../../src/index.ts";
import { SYSTEM } from "../../src/model/permissions.ts";
import { backfill, rerun } from "../../src/operations/reruns/rerun.ts";
import { cancel, mark } from "../../src/operations/runs/change-run.ts";
import { pause, resume } from "../../src/operations/pauses/pause.ts";
import { findRuns } from "../../src/operations/runs/find-runs.ts";
import { logs } from "../../src/operations/runs/logs.ts";
import { trigger } from "../../src/operations/runs/trigger.ts";
import { recorder, runOn, start } from "./world.ts";

test("a trigger for a planned slot keeps its parameters, secrets and key", async () => {
  const { define } = recorder();
  const seen: unknown[] = [];
  const params = { region: { default: "eu" }, token: { type: "secret", required: false } } as const;
  const box = await start({
    pipelines: [
      define("a", { schedule: "0 10 * * *", params }, (context) => seen.push(context.params)),
      define("late", { schedule: "0 10 * * *", start: "2027-03-01" }),
    ],
  });
  const request = { pipeline: "a", params: { region: "us", token: "sesame-street" }, idempotencyKey: "k" };
  const { run } = await trigger(box.services, SYSTEM, { ...request, slot: new Date("2027-02-01T10:00Z") });
  await box.settle();
  expect(await trigger(box.services, SYSTEM, request)).toMatchObject({ created: false, run: { id: run.id } });
  await box.liveUntil("2027-02-02T11:00Z");
  expect(seen).toEqual([request.params, { region: "eu" }]);
  await expect(box.trigger("late", { slot: new Date("2027-02-10T10:00Z") })).rejects.toThrow(
    /before late starts/,
  );
});

test("a run that was marked failed after it succeeded really runs again", async () => {
  const { define, ran } = recorder();
  const box = await start({ pipelines: [define("a", {})] });
  const { id } = await box.finished((await box.trigger("a")).id);
  await mark(box.services, SYSTEM, { runId: id, state: "failed", why: "wrong numbers" });
  await rerun(box.services, SYSTEM, { runIds: [id] });
  expect(await box.finished(id)).toMatchObject({ state: "succeeded", generation: 2 });
  expect(ran).toEqual(["a 02-01", "a 02-01"]);
});

test("tomorrow's run, cancelled and then rerun, waits for tomorrow", async () => {
  const { define, ran } = recorder();
  const box = await start({ pipelines: [define("a", { schedule: "0 2 * * *" })], now: "2027-02-01T12:00Z" });
  const { id } = await runOn(box, "a", "02-02");
  await cancel(box.services, SYSTEM, { runId: id });
  await rerun(box.services, SYSTEM, { runIds: [id] });
  await box.settle();
  expect([(await box.run(id)).state, ran]).toEqual(["scheduled", []]);
  await box.liveUntil("2027-02-02T03:00Z");
  expect((await box.run(id)).startedAt).toEqual(new Date("2027-02-02T02:00Z"));
});

test("a rerun that has not started drops the tasks it kept when its parent runs again", async () => {
  const { define } = recorder();
  let version = 0;
  const published: number[] = [];
  const child = pipeline({ name: "child", after: "parent" }, ({ task }) => {
    const read = task("read", async () => version);
    task("publish", { inputs: { read } }, async ({ inputs, run }) => {
      if (run.generation === 1) throw new Error("down");
      published.push(inputs.read);
    });
  });
  const box = await start({ pipelines: [define("parent", { period: "day" }, () => version++), child] });
  await box.liveUntil("2027-02-01T01:00Z");
  await pause(box.services, SYSTEM, { kind: "pipeline", target: "child" });
  for (const name of ["child", "parent"])
    await rerun(box.services, SYSTEM, { runIds: [(await runOn(box, name, "02-01")).id] });
  await resume(box.services, SYSTEM, { kind: "pipeline", target: "child" });
  await box.settle();
  expect(published).toEqual([2]);
});

test("asking again with later periods is not passed off as a repeat of the rerun without them", async () => {
  const { define } = recorder();
  const box = await start({
    pipelines: [define("a", { period: "day", after: { pipeline: "a", offset: -1 } })],
  });
  await box.liveUntil("2027-02-02T01:00Z");
  await pause(box.services, SYSTEM, { kind: "pipeline", target: "a" });
  const request = { runIds: [(await runOn(box, "a", "02-01")).id], downstream: true };
  const first = await rerun(box.services, SYSTEM, request);
  expect(first.leftStale).toMatchObject([{ why: "own-future" }]);
  expect((await rerun(box.services, SYSTEM, request)).repeated).toBe(true);
  await expect(rerun(box.services, SYSTEM, { ...request, laterPeriods: true })).rejects.toThrow(
    /has not started/,
  );
});

test("a blocked run names what holds it now, and looks past its own blocked day once that is replaced", async () => {
  const { define, failing } = recorder();
  const box = await start({
    pipelines: [
      define("a", { period: "day" }),
      define("b", { after: "a" }),
      define("c", { after: "b" }),
      define("own", { period: "day", catchup: "latest", after: ["a", { pipeline: "own", offset: -1 }] }),
    ],
    now: "2027-01-31T23:00Z",
  });
  failing.add("a 02-01");
  await pause(box.services, SYSTEM, { kind: "pipeline", target: "own" });
  await box.liveUntil("2027-02-01T01:00Z");
  await cancel(box.services, SYSTEM, { runId: (await runOn(box, "b", "02-01")).id });
  expect((await runOn(box, "c", "02-01")).reason).toMatch(/^Blocked: b .* was cancelled/);
  await box.liveUntil("2027-02-02T01:00Z");
  await resume(box.services, SYSTEM, { kind: "pipeline", target: "own" });
  await box.settle();
  expect((await box.runs("own")).map((run) => run.skip ?? run.state)).toEqual([
    "replaced",
    "succeeded",
    "scheduled",
  ]);
});

test("a child that wants fresh data takes the next success when the one it had is marked failed", async () => {
  const { define } = recorder();
  const box = await start({
    pipelines: [
      define("sync", { period: "hour" }),
      define("gate", { schedule: "30 1 * * *" }),
      define("plan", { schedule: "10 0 * * *", after: ["gate", { pipeline: "sync", fresh: "15m" }] }),
    ],
  });
  await box.liveUntil("2027-02-01T00:20Z");
  await mark(box.services, SYSTEM, { runId: (await box.runs("sync"))[0]!.id, state: "failed" });
  await box.liveUntil("2027-02-01T02:00Z");
  expect((await runOn(box, "plan", "02-01")).state).toBe("succeeded");
});

test("a backfill across cadences runs each dependant once, after the replaced day that it brings back", async () => {
  const { define, ran } = recorder();
  const box = await start({
    pipelines: [
      define("day", { period: "day", catchup: "latest" }, () => new Promise((done) => setTimeout(done, 50))),
      define("copy", { after: "day", start: "2027-02-04" }),
      define("week", { period: "week", after: { pipeline: "day", offset: -1 } }),
    ],
  });
  await box.liveUntil("2027-02-01T01:00Z");
  await box.moveTo("2027-02-08T01:00Z");
  await box.settle();
  ran.length = 0;
  await backfill(box.services, SYSTEM, {
    pipeline: "day",
    from: "2027-02-02",
    to: "2027-02-02",
    downstream: true,
  });
  await box.settle();
  expect([ran[0], ...ran.slice(1).sort()]).toEqual(["day 02-02", "copy 02-02", "week 02-08"]);
  const [edge] = await box.services.db.query("select parent_id from edges where child_id = $1", [
    (await runOn(box, "copy", "02-02")).id,
  ]);
  expect(edge!.parentId).toBe((await runOn(box, "day", "02-02")).id);
});

test("with only after, an SLA counts from the last parent slot, unless that ends before the run's own", async () => {
  const { define } = recorder();
  const yesterday = (name: string) => ({ period: "day", after: { pipeline: name, offset: -1 } }) as const;
  const box = await start({
    pipelines: [
      define("hourly", { period: "hour" }),
      define("daily", { schedule: "0 2 * * *" }),
      define("sum", { ...yesterday("hourly"), sla: "90m" }),
      define("report", { ...yesterday("daily"), sla: "06:00" }),
      define("slow", { after: { pipeline: "daily", offset: -1 }, sla: "30h" }),
    ],
    now: "2027-02-01T23:30Z",
  });
  const deadlines = ["sum", "report", "slow"].map(async (name) => (await runOn(box, name, "02-02")).deadline);
  expect(await Promise.all(deadlines)).toEqual(
    ["00:30", "06:00", "08:00"].map((time) => new Date(`2027-02-02T${time}Z`)),
  );
});

test("with no date, an old slot that has just failed is meant, and not the latest run", async () => {
  const { define, failing } = recorder();
  const box = await start({
    pipelines: [define("a", { schedule: "0 2 * * *", start: "2027-01-31" })],
    now: "2027-02-01T03:00Z",
  });
  failing.add("a 01-10");
  await backfill(box.services, SYSTEM, { pipeline: "a", from: "2027-01-10", to: "2027-01-10" });
  await box.settle();
  const meant = async () => (await findRuns(box.services, SYSTEM, { pipeline: "a" })).map(({ date }) => date);
  expect(await meant()).toEqual(["2027-01-10"]);
  await box.liveUntil("2027-02-04T03:00Z");
  expect(await meant()).toEqual(["2027-02-04"]);
});

test("a run that was cancelled before it started says why it has no log", async () => {
  const box = await start({ pipelines: [recorder().define("a", {})] });
  await pause(box.services, SYSTEM, { kind: "pipeline", target: "a" });
  const { id } = await box.trigger("a");
  await cancel(box.services, SYSTEM, { runId: id });
  await expect(logs(box.services, SYSTEM, { runId: id })).rejects.toThrow(/none of its tasks has started/);
});
