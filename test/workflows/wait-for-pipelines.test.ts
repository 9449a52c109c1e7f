import { expect, test } from "vitest";
import { pipeline } from "../../src/index.ts";
import { SYSTEM } from "../../src/model/permissions.ts";
import { rerun } from "../../src/operations/reruns/rerun.ts";
import { tryPipeline } from "../../src/testing.ts";
import { folderWith } from "../definitions/project.ts";
import { explain, recorder, runOn, start } from "../scheduling/world.ts";

const now = "2027-02-01T00:30:00Z";

test("after holds one branch, through the parent's failure and until its rerun", async () => {
  const { define, failing } = recorder();
  failing.add("parent 02-01");
  const child = pipeline(
    { name: "child", schedule: "0 1 * * *" },
    {
      free: { wait: "0s" },
      patient: { wait: { after: "parent", every: "10m" } },
      strict: {
        wait: { after: { pipeline: "parent", task: "work", onFailure: "fail" }, every: "10m" },
        retries: 1,
        retryDelay: "50m",
      },
    },
  );
  const box = await start({ pipelines: [define("parent", { schedule: "0 2 * * *" }), child], now });
  await box.liveUntil("2027-02-01T02:25:00Z");
  const { id } = await runOn(box, "child", "02-01");
  expect(await box.tasks(id)).toMatchObject({
    free: { state: "succeeded" },
    patient: { state: "running" },
    strict: { state: "retrying" },
  });
  expect(await explain(box, id)).toMatch(/parent to succeed.*did not succeed/);
  failing.clear();
  const parent = await runOn(box, "parent", "02-01");
  await rerun(box.services, SYSTEM, { runIds: [parent.id] });
  await box.liveUntil("2027-02-01T03:30:00Z");
  expect((await box.run(id)).state).toBe("succeeded");
  expect((await box.tasks(id)).patient!.output).toEqual({ runs: [parent.id] });
  const byHand = await box.trigger("child");
  expect((await box.finished(byHand.id)).state).toBe("succeeded");
});

test("after takes a window, one task, a later run or its own past", async () => {
  const every = "30m";
  const pipelines = [
    pipeline({ name: "hourly", period: "hour" }, { quick: { wait: "0s" }, slow: { wait: "40m" } }),
    pipeline(
      { name: "child", schedule: "10 20 * * *" },
      {
        day: { wait: { after: "hourly", every } },
        task: { wait: { after: { pipeline: "hourly", task: "quick" }, every } },
        later: { wait: { after: { pipeline: "hourly", at: "{{ period.end | add: '90m' }}" }, every } },
        past: { wait: { after: { pipeline: "child", offset: -1 } } },
      },
    ),
  ];
  const box = await start({ pipelines, now: "2027-02-01T19:30:00Z" });
  async function doneBy(time: string) {
    await box.liveUntil(time);
    const tasks = Object.values(await box.tasks((await runOn(box, "child", "02-01")).id));
    return tasks.flatMap(({ name, state }) => (state === "succeeded" ? name : [])).sort();
  }
  expect(await doneBy("2027-02-01T22:55:00Z")).toEqual(["past"]);
  expect(await doneBy("2027-02-01T23:20:00Z")).toEqual(["past", "task"]);
  expect(await doneBy("2027-02-02T01:20:00Z")).toEqual(["day", "past", "task"]);
  expect(await doneBy("2027-02-02T02:20:00Z")).toEqual(["day", "later", "past", "task"]);
});

test("after takes the run that catchup put in a missed one's place", async () => {
  const { define } = recorder();
  const pipelines = [
    define("parent", { period: "hour", catchup: "latest" }),
    pipeline({ name: "child", period: "hour" }, { t: { wait: { after: "parent" } } }),
  ];
  const box = await start({ pipelines, now });
  await box.restart(() => box.clock.set(new Date("2027-02-01T02:30:00Z")));
  await box.liveUntil("2027-02-01T02:35:00Z");
  expect((await box.runs("child")).map(({ state }) => state)).toEqual([
    "succeeded",
    "succeeded",
    "scheduled",
  ]);
});

const turnTaker = (name: string) =>
  pipeline(
    { name, tags: ["db"] },
    { turn: { wait: { idle: "tag:db" } }, work: { needs: ["turn"], wait: "10m" } },
  );

test("runs that wait for each other to be idle take turns, oldest first", async () => {
  const plain = pipeline({ name: "plain", tags: ["db"] }, { work: { wait: "5m" } });
  const box = await start({ pipelines: [turnTaker("a"), turnTaker("b"), plain], now });
  const ids = [];
  for (const name of ["plain", "b", "a", "b"]) ids.push((await box.trigger(name)).id);
  await box.liveUntil("2027-02-01T00:32:00Z");
  expect(await explain(box, ids[1]!)).toContain(`plain is running, as run ${ids[0]}`);
  await box.restart();
  await box.liveUntil("2027-02-01T01:15:00Z");
  let free = new Date(0);
  for (const id of ids) {
    const { work } = await box.tasks(id);
    expect(work!.state).toBe("succeeded");
    expect(+work!.startedAt!).toBeGreaterThanOrEqual(+free);
    free = work!.finishedAt!;
  }
});

test("of runs that start at once and will not wait, one works and the others have nothing to do", async () => {
  const hasty = (name: string) =>
    pipeline(
      { name, schedule: "0 1 * * *" },
      {
        turn: { wait: { idle: ["a", "b", "c"], onTimeout: "skip-run" }, timeout: "1s" },
        work: { needs: ["turn"], wait: "10m" },
      },
    );
  const box = await start({ pipelines: ["a", "b", "c"].map(hasty), now });
  await box.liveUntil("2027-02-01T01:15:00Z");
  const ended = (await box.runs()).filter(({ finishedAt }) => finishedAt);
  expect(ended.map(({ state }) => state).sort()).toEqual(["skipped", "skipped", "succeeded"]);
});

test("a trial passes such a wait at once, unless it is to time out", async () => {
  const dir = folderWith({
    "pipelines/a.yml": "name: a\ntasks:\n  turn: { wait: { idle: a, onTimeout: skip-run } }",
  });
  expect((await tryPipeline("a", { dir })).state).toBe("succeeded");
  expect((await tryPipeline("a", { dir, timedOut: ["turn"] })).state).toBe("skipped");
});

test("items cannot each wait for a turn", async () => {
  const dir = folderWith({
    "pipelines/a.yml": "name: a\ntasks:\n  turn: { forEach: [1, 2], wait: { idle: a } }",
  });
  await expect(tryPipeline("a", { dir })).rejects.toThrow(/A turn is the whole run's/);
});
