import { expect, test } from "vitest";
import { SYSTEM } from "../../src/model/permissions.ts";
import { HOUR, later } from "../../src/model/clock.ts";
import { backfill, rerun } from "../../src/operations/reruns/rerun.ts";
import { putPartition } from "../../src/operations/pipelines/catalog.ts";
import { yamlOf } from "../definitions/project.ts";
import { makeGates } from "../support/gates.ts";
import { explain, recorder, runOn, start } from "./world.ts";

test("parents from different days are never paired, and a blocked day carries on once it is mended", async () => {
  const { define, ran, failing } = recorder();
  const pipelines = [
    define("a", { schedule: "0 3 * * *" }),
    define("b", { schedule: "0 2 * * *" }),
    define("c", { after: ["a", "b"] }),
  ];
  const box = await start({ pipelines });
  failing.add("b 02-01");
  await box.liveUntil("2027-02-02T02:30Z");
  expect(ran).toEqual(["b 02-01", "a 02-01", "b 02-02"]);

  await box.liveUntil("2027-02-02T03:00Z");
  expect(ran.slice(3)).toEqual(["a 02-02", "c 02-02"]);
  const blocked = await runOn(box, "c", "02-01");
  expect(blocked.state).toBe("blocked");
  expect(await explain(box, blocked.id)).toMatch(/\bb\b.*1 Feb.*told to fail/s);

  failing.clear();
  await rerun(box.services, SYSTEM, { runIds: [(await runOn(box, "b", "02-01")).id] });
  await box.settle();
  expect(ran.slice(5)).toEqual(["b 02-01", "c 02-01"]);
});

test.each([
  [
    "23 hours when the clocks go forward",
    "America/New_York",
    "America/New_York",
    "03-14",
    "2027-03-14T05:00Z",
    23,
  ],
  ["25 hours when they go back", "America/New_York", "America/New_York", "11-07", "2027-11-07T04:00Z", 25],
  ["25 UTC hours in India", "UTC", "Asia/Kolkata", "02-01", "2027-01-31T18:00Z", 25],
])("a day waits for exactly its %s", async (_, parentZone, timezone, day, firstHour, hours) => {
  const { define, ran } = recorder();
  const pipelines = [
    define("hourly", { schedule: "0 * * * *", timezone: parentZone }),
    define("daily", { period: "day", timezone, after: "hourly" }),
  ];
  const box = await start({ pipelines, now: firstHour });
  const lastHour = later(new Date(firstHour), (hours - 1) * HOUR);
  await box.liveUntil(later(lastHour, -1));
  expect((await runOn(box, "daily", day)).state).toBe("waiting");
  await box.liveUntil(lastHour);
  expect(await runOn(box, "daily", day)).toMatchObject({ state: "succeeded", partial: false });
  expect(ran.indexOf(`daily ${day}`)).toBe(hours);
});

test("a join of sixteen parents starts once, on the last of them, however often the others succeed", async () => {
  const { define, ran } = recorder();
  const gates = makeGates();
  const names = Array.from({ length: 16 }, (_, n) => `parent-${n}`);
  const parents = names.map((name, n) =>
    define(name, { period: "day" }, () => (n === 15 ? gates.pass(name) : undefined)),
  );
  const box = await start({ pipelines: [...parents, define("join", { after: names })] });
  await box.tick();
  await gates.reached("parent-15");
  const first = await box.finished((await runOn(box, "parent-0", "02-01")).id);
  await rerun(box.services, SYSTEM, { runIds: [first.id] });
  await expect
    .poll(async () => (await box.runs()).filter((run) => run.state === "succeeded"))
    .toHaveLength(15);
  expect(ran).not.toContain("join 02-01");
  gates.openAll();
  await box.settle();
  expect(ran.filter((label) => label.startsWith("join"))).toEqual(["join 02-01"]);
});

test("a new consumer gets none of its parent's history until someone backfills it", async () => {
  const box = await start({
    now: "2027-02-07T12:00Z",
    files: { "pipelines/a.yml": yamlOf({ a: "period: day\nstart: 2027-01-28" }) },
  });
  const succeeded = async (name: string) =>
    (await box.runs(name)).filter((run) => run.state === "succeeded").map((run) => run.date);
  await box.settle();
  expect(await succeeded("a")).toHaveLength(11);
  await box.edit({ "pipelines/c.yml": yamlOf({ c: "after: a\nstart: 2027-02-10" }) });
  await box.liveUntil("2027-02-10T12:00Z");
  expect((await box.runs("c")).map((run) => run.date)).toEqual(["2027-02-10", "2027-02-11"]);

  await backfill(box.services, SYSTEM, { pipeline: "c", from: "2027-02-01", to: "2027-02-02" });
  await box.settle();
  expect(await succeeded("c")).toEqual(["2027-02-01", "2027-02-02", "2027-02-10"]);
});

test("days before a parent's start leave the child partial or skipped, and the skip passes down", async () => {
  const { define } = recorder();
  const pipelines = [
    define("parent", { period: "day", start: "2027-02-02" }),
    define("child", { after: { pipeline: "parent", last: 2 } }),
    define("grandchild", { after: "child" }),
    define("running-total", { after: ["child", { pipeline: "running-total", offset: -1 }] }),
  ];
  const box = await start({ pipelines });
  await box.liveUntil("2027-02-03T01:00Z");
  const states = async (name: string) => (await box.runs(name)).slice(0, 3).map((run) => run.state);
  expect((await box.runs("child")).slice(1, 3).map((run) => run.partial)).toEqual([true, false]);
  for (const name of ["child", "grandchild", "running-total"]) {
    expect([name, await states(name)]).toEqual([name, ["skipped", "succeeded", "succeeded"]]);
  }
});

test("a child of every market waits for one added after it was planned, and not for one that is retired", async () => {
  const { define } = recorder();
  const pipelines = [
    define("local", { schedule: "0 6 * * *", partitions: "city" }, ({ partition }) => {
      if (partition!.key === "lima") throw new Error("no data");
    }),
    define("total", { after: "local" }),
  ];
  const box = await start({ pipelines, now: "2027-01-31T23:00Z" });
  await putPartition(box.services, SYSTEM, { set: "city", key: "oslo", timezone: "Europe/Oslo" });
  await box.liveUntil("2027-02-01T01:00Z");
  await putPartition(box.services, SYSTEM, { set: "city", key: "lima", timezone: "America/Lima" });
  await box.liveUntil("2027-02-01T10:00Z");
  expect((await runOn(box, "total", "02-01")).state).toBe("waiting");
  await box.liveUntil("2027-02-01T12:00Z");
  expect((await runOn(box, "total", "02-01")).state).toBe("blocked");
  await putPartition(box.services, SYSTEM, { set: "city", key: "lima", active: false });
  await box.settle();
  expect(await runOn(box, "total", "02-01")).toMatchObject({ state: "succeeded", partial: true });
});

test("a child that wants fresh data waits for the next success when the last is too old", async () => {
  const { define } = recorder();
  const pipelines = [
    define("sync", { schedule: "0 * * * *" }),
    define("plan", { schedule: "10,40 1 * * *", after: { pipeline: "sync", fresh: "15m" } }),
  ];
  const box = await start({ pipelines });
  await box.liveUntil("2027-02-01T03:00Z");
  const starts = (await box.runs("plan")).slice(0, 2).map((run) => run.startedAt);
  expect(starts).toEqual([new Date("2027-02-01T01:10Z"), new Date("2027-02-01T02:00Z")]);
});

test.each([
  ["0 6 1 */3 *", "04-01", "2027-01-01", 90],
  ["@quarterly", "04-01", "2027-01-01", 90],
  ["0 6 * 2,5,8,11 1#1", "05-03", "2027-01-01", 90],
  ["0 6 1 */2 *", "03-01", "2027-01-01", 59],
  ["0 6 1 1,7 *", "07-01", "2027-01-01", 181],
  ["0 6 1 7 *", "07-01", "2026-01-01", 365],
  ["0 6 1 3,4,5 *", "03-01", "2027-02-01", 28],
])("the period before a run of %s is the whole time between two runs", async (schedule, day, first, days) => {
  const { define } = recorder();
  const pipelines = [
    define("daily", { schedule: "0 1 * * *" }),
    define("close", { schedule, after: [{ pipeline: "daily", offset: -1 }] }),
  ];
  const box = await start({ pipelines, now: "2027-02-10T00:00Z" });
  const needs = await box.services.db.query("select parent_key from edges where child_id = $1 order by 1", [
    (await runOn(box, "close", day)).id,
  ]);
  expect([needs[0].parentKey, needs.length]).toEqual([`D${first}`, days]);
});

test("a fix to January reruns the quarter, whose tasks are told the quarter's dates", async () => {
  const { define, ran } = recorder();
  let previous;
  const pipelines = [
    define("monthly", { period: "month" }),
    define("close", { period: "quarter", after: [{ pipeline: "monthly", offset: -1 }] }, (context) => {
      previous = context.previous;
    }),
  ];
  const box = await start({ pipelines, now: "2027-01-01T00:00Z" });
  await box.moveTo("2027-04-01T01:00Z").then(box.settle);
  expect(previous).toMatchObject({ date: "2027-01-01", end: new Date("2027-04-01T00:00Z") });
  ran.length = 0;
  await rerun(box.services, SYSTEM, {
    runIds: [(await runOn(box, "monthly", "01-01")).id],
    downstream: true,
  });
  await box.settle();
  expect(ran).toEqual(["monthly 01-01", "close 04-01"]);
});

test("a pipeline with no schedule of its own runs only when a parent has a slot", async () => {
  const { define, ran } = recorder();
  const pipelines = [
    define("weekdays", { schedule: "0 1 * * 1-5" }),
    define("saturdays", { schedule: "0 1 * * 6", period: "day" }),
    define("child", { after: ["weekdays"] }),
    define("grandchild", { after: ["child"] }),
    define("day-after", { after: [{ pipeline: "child", offset: -1 }] }),
    define("either", { after: ["weekdays", "saturdays"] }),
  ];
  const box = await start({ pipelines, now: "2027-02-04T00:00Z" });
  await box.liveUntil("2027-02-09T12:00Z");
  const days = (name) => ran.filter((label) => label.startsWith(`${name} `)).map((label) => label.slice(-2));
  expect(days("child")).toEqual(["04", "05", "08", "09"]);
  expect(days("grandchild")).toEqual(["04", "05", "08", "09"]);
  expect(days("day-after")).toEqual(["05", "06", "09"]);
  expect(days("either")).toEqual(["06", "08", "09"]);
});
