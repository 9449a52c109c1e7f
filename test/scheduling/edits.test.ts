import { utimes } from "node:fs/promises";
import { join } from "node:path";
import { expect, test } from "vitest";
import { SYSTEM } from "../../src/model/permissions.ts";
import { backfill, rerun } from "../../src/operations/reruns/rerun.ts";
import { cancel } from "../../src/operations/runs/change-run.ts";
import { putPartition } from "../../src/operations/pipelines/catalog.ts";
import { pause, resume } from "../../src/operations/pauses/pause.ts";
import { yamlOf } from "../definitions/project.ts";
import { type TestSignalbox, writeFiles } from "../support/signalbox.ts";
import { explain, recorder, runOn, start } from "./world.ts";

const project = (pipelines: Record<string, string>) => ({ "pipelines/a.yml": yamlOf(pipelines) });
const putKey = (box: TestSignalbox, key: string, edit = {}) =>
  putPartition(box.services, SYSTEM, { set: "depot", key, ...edit });
const startsOf = async (box: TestSignalbox, name: string) =>
  (await box.runs(name)).flatMap((run) => run.startedAt?.toISOString().slice(5, 13) ?? []);

test("an edited default reaches the planned run, and a new parameter reaches a rerun", async () => {
  const daily = (params: string) => project({ a: `schedule: "0 2 * * *"\nparams: ${params}` });
  const box = await start({ files: daily("{ region: { default: eu } }") });
  await box.liveUntil("2027-02-01T03:00Z");
  await box.edit(daily("{ region: { default: us }, tier: { default: gold } }"));
  await rerun(box.services, SYSTEM, { runIds: [(await runOn(box, "a", "02-01")).id] });
  await box.liveUntil("2027-02-02T03:00Z");
  expect((await runOn(box, "a", "02-01")).params).toEqual({ region: "eu", tier: "gold" });
  expect((await runOn(box, "a", "02-02")).params).toEqual({ region: "us", tier: "gold" });
});

test("a waiting rerun can start and be cancelled after an edit has removed one of its tasks", async () => {
  const box = await start({ files: project({ a: 'tasks: { old: { script: "false" } }' }) });
  const { id } = await box.finished((await box.trigger("a")).id);
  await pause(box.services, SYSTEM, { kind: "pipeline", target: "a" });
  await rerun(box.services, SYSTEM, { runIds: [id] });
  await box.edit(project({ a: "tasks: { new: { event: go } }" }));
  await resume(box.services, SYSTEM, { kind: "pipeline", target: "a" });
  await box.settle();
  await cancel(box.services, SYSTEM, { runId: id });
  expect(await box.finished(id)).toMatchObject({ state: "cancelled", openTasks: 0 });
});

test("taking away a future start leaves no dependant waiting for slots that never ran", async () => {
  const files = (line: string) =>
    project({
      a: `schedule: "0 2 * * *"\n${line}`,
      b: 'schedule: "0 6 * * *"\nafter: [{ pipeline: a, last: 3 }]',
    });
  const box = await start({ files: files("start: 2027-03-01") });
  await box.liveUntil("2027-02-02T12:00Z");
  await box.edit(files(""));
  await box.liveUntil("2027-02-03T07:00Z");
  expect(await runOn(box, "b", "02-03")).toMatchObject({ state: "succeeded", partial: true });
});

test("a change of zone neither reopens the hours before a start nor loses a run that was asked for", async () => {
  const files = (zone: string) =>
    project({
      a: `period: hour\nstart: 2027-02-01\ntimezone: ${zone}`,
      b: `schedule: "0 20 * * *"\ntimezone: ${zone === "UTC" ? zone : "America/New_York"}\nparams: { n: { default: "0" } }`,
      c: "after: b",
    });
  const box = await start({ files: files("UTC") });
  const asked = await box.trigger("b", { slot: new Date("2027-02-05T20:00Z"), params: { n: "5" } });
  await box.liveUntil("2027-02-01T01:30Z");
  await box.edit(files("Asia/Tokyo"));
  await box.liveUntil("2027-02-01T02:30Z");
  expect(await startsOf(box, "a")).toEqual(["02-01T00", "02-01T01", "02-01T02"]);
  expect(await box.run(asked.id)).toMatchObject({ slot: new Date("2027-02-06T01:00Z"), params: { n: "5" } });
  await box.moveTo("2027-02-02T02:00Z");
  await box.settle();
  expect(await runOn(box, "c", "02-01")).toMatchObject({ state: "succeeded" });
});

test("a cancelled run that is rerun after its parent's schedule changed waits only for slots that exist", async () => {
  const files = (hours: string) => project({ a: `schedule: "0 ${hours} * * *"`, b: "period: day\nafter: a" });
  const box = await start({ files: files("6,12,18") });
  await box.liveUntil("2027-02-01T07:00Z");
  const { id } = await runOn(box, "b", "02-01");
  await cancel(box.services, SYSTEM, { runId: id });
  await box.edit(files("6,15"));
  await rerun(box.services, SYSTEM, { runIds: [id] });
  await box.liveUntil("2027-02-01T23:00Z");
  expect(await startsOf(box, "b")).toEqual(["02-01T15"]);
});

test("a pipeline that is removed, made ad hoc and brought back runs no day twice, and its gap can be filled", async () => {
  const slotted = project({ a: 'schedule: "0 2 * * *"', b: 'schedule: "0 6 * * *"\nafter: a' });
  const box = await start({ files: slotted });
  await box.liveUntil("2027-02-01T07:00Z");
  await box.edit(project({ other: "" }));
  await box.liveUntil("2027-02-02T01:00Z");
  await box.edit(project({ a: "" }));
  await box.liveUntil("2027-02-02T05:00Z");
  await box.edit(slotted);
  await box.liveUntil("2027-02-03T07:00Z");
  expect(await startsOf(box, "a")).toEqual(["02-01T02", "02-03T02"]);
  // Yesterday's run must not pass for the one that the gap took away.
  const child = await runOn(box, "b", "02-02");
  expect(child.state).toBe("skipped");
  expect(await explain(box, child.id)).toMatch(/a .*2 Feb.* was never scheduled/);

  await backfill(box.services, SYSTEM, {
    pipeline: "a",
    from: "2027-02-02",
    to: "2027-02-02",
    downstream: true,
  });
  await box.settle();
  expect((await box.runs("b")).slice(0, 3).map((run) => run.state)).toEqual(Array(3).fill("succeeded"));
});

test("a retired key is not needed by later days, and what was waived stays so when it returns", async () => {
  const { define } = recorder();
  const box = await start({
    pipelines: [
      define("a", { partitions: "depot", schedule: "0 2 * * *" }, ({ partition, date }) => {
        if (partition!.key === "north" && date === "2027-02-01") throw new Error("down");
      }),
      define("all", { schedule: "0 6 * * *", after: "a" }),
    ],
  });
  for (const key of ["north", "south"]) await putKey(box, key);
  await box.liveUntil("2027-02-01T07:00Z");
  await putKey(box, "north", { active: false });
  await box.liveUntil("2027-02-02T07:00Z");
  expect(await runOn(box, "all", "02-01")).toMatchObject({ state: "succeeded", partial: true });
  expect(await runOn(box, "all", "02-02")).toMatchObject({ state: "succeeded", partial: false });

  await putKey(box, "north", { active: true });
  await pause(box.services, SYSTEM, { kind: "partition", target: "north" });
  await box.liveUntil("2027-02-03T03:00Z");
  await putKey(box, "north", { active: false });
  await box.advance(1000);
  await putKey(box, "north", { active: true });
  await box.liveUntil("2027-02-03T07:00Z");
  expect(await runOn(box, "all", "02-03")).toMatchObject({ state: "succeeded", partial: true });
});

test("a child of every key is skipped, and says so, while there is none", async () => {
  const { define, ran } = recorder();
  const box = await start({
    pipelines: [
      define("a", { partitions: "depot", schedule: "0 2 * * *" }),
      define("all", { schedule: "0 6 * * *", after: "a" }),
    ],
  });
  await box.liveUntil("2027-02-01T07:00Z");
  expect(await runOn(box, "all", "02-01")).toMatchObject({
    state: "skipped",
    reason: expect.stringContaining("has no active depot"),
  });
  await putKey(box, "north");
  await box.liveUntil("2027-02-02T07:00Z");
  expect(ran).toEqual(["a 02-02", "all 02-02"]);
});

test("times taken from a key follow its edits, and a key that has none starts no dependant", async () => {
  const { define, ran } = recorder();
  const box = await start({
    pipelines: [
      define("shift", { partitions: "depot", schedule: { value: "shifts", before: "1h" } }),
      define("brief", { partitions: "depot", after: "shift" }),
    ],
  });
  await putKey(box, "north");
  await box.trigger("shift", { partition: "north" });
  await box.settle();
  expect(ran).toEqual(["shift 02-01"]);
  await putKey(box, "north", { values: { shifts: ["06:00", "14:00"] } });
  await box.liveUntil("2027-02-01T08:00Z");
  await putKey(box, "north", { values: { shifts: ["06:00", "11:00"] } });
  await box.liveUntil("2027-02-01T23:00Z");
  expect(await startsOf(box, "brief")).toEqual(["02-01T05", "02-01T10"]);
});

test("a process that restarts on older files keeps the newer schedule whatever their times, and a reload brings the older back", async () => {
  const daily = (hour: number) => project({ a: `schedule: "0 ${hour} * * *"` });
  const box = await start({ files: daily(2) });
  await box.edit(daily(4));
  const restartOnFilesOf = (time: Date) =>
    box.restart(async () => {
      await writeFiles(box.dir, daily(2));
      for (const path of ["pipelines", "pipelines/a.yml"]) await utimes(join(box.dir, path), time, time);
    });
  await restartOnFilesOf(new Date("2020-01-01"));
  await box.liveUntil("2027-02-01T12:00Z");
  await restartOnFilesOf(new Date());
  await box.liveUntil("2027-02-02T12:00Z");
  await box.app.reload();
  await box.liveUntil("2027-02-03T12:00Z");
  expect(await startsOf(box, "a")).toEqual(["02-01T04", "02-02T04", "02-03T02"]);
});
