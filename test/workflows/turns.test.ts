import { expect, test } from "vitest";
import { pipeline } from "../../src/index.ts";
import { SYSTEM } from "../../src/model/permissions.ts";
import { pause, resume } from "../../src/operations/pauses/pause.ts";
import { rerun } from "../../src/operations/reruns/rerun.ts";
import { cancel } from "../../src/operations/runs/change-run.ts";
import { explain, start } from "../scheduling/world.ts";

const turn = { wait: { idle: "tag:db" } };
const holder = pipeline({ name: "holder", tags: ["db"] }, { turn, work: { needs: ["turn"], wait: "10m" } });

test("a rerun waits for a new turn, and keeps its finished work and its checkpoint", async () => {
  const ran: string[] = [];
  const flaky = pipeline({ name: "flaky", tags: ["db"] }, ({ task }) => {
    const first = task("first", { needs: [task("turn", turn)] }, async ({ checkpoint }) => {
      ran.push(`first ${checkpoint.value === "half"}`);
      await checkpoint.save("half");
      if (ran.length === 1) throw new Error("told to fail");
    });
    task("second", { needs: [first] }, () => {
      if (ran.push("second") === 3) throw new Error("told to fail");
    });
  });
  const box = await start({ pipelines: [holder, flaky] });
  const { id } = await box.finished((await box.trigger("flaky")).id);
  await rerun(box.services, SYSTEM, { runIds: [id] });
  await box.finished(id);
  await box.trigger("holder");
  await box.settle();
  await rerun(box.services, SYSTEM, { runIds: [id] });
  await box.liveUntil("2027-02-01T00:05:00Z");
  expect(ran).toEqual(["first false", "first true", "second"]);
  expect(await explain(box, id)).toContain("holder is running");
  await box.liveUntil("2027-02-01T00:15:00Z");
  expect(ran.slice(3)).toEqual(["second"]);
  expect((await box.run(id)).state).toBe("succeeded");
});

test("a rerun of a run that gave up does its work", async () => {
  const hasty = pipeline(
    { name: "hasty", tags: ["db"] },
    {
      turn: { wait: { idle: "tag:db", onTimeout: "skip-run" }, timeout: "1s" },
      work: { needs: ["turn"], wait: "0s" },
    },
  );
  const box = await start({ pipelines: [holder, hasty] });
  await box.trigger("holder");
  const { id } = await box.trigger("hasty");
  await box.liveUntil("2027-02-01T00:15:00Z");
  expect((await box.run(id)).state).toBe("skipped");
  await rerun(box.services, SYSTEM, { runIds: [id] });
  await box.finished(id);
  expect((await box.tasks(id)).work!.state).toBe("succeeded");
});

test("pipelines that wait for each other in a ring all get a turn", async () => {
  const ring = ["ab", "bc", "ca"].map(([name, idle]) =>
    pipeline({ name: name! }, { first: { wait: "1m" }, turn: { needs: ["first"], wait: { idle: idle! } } }),
  );
  const box = await start({ pipelines: ring });
  for (const name of "abc") await box.trigger(name);
  await box.liveUntil("2027-02-01T00:10:00Z");
  expect((await box.runs()).map(({ state }) => state)).toEqual(Array(3).fill("succeeded"));
});

test("the line outlasts a deploy that renames the pipeline and its wait, a pause and a cancel", async () => {
  const file = (head: string, wait: string) => ({
    "pipelines/a.yml": `${head}\ntasks:\n  ${wait}: { wait: { idle: a } }\n  work: { needs: [${wait}], wait: 10m }`,
  });
  const box = await start({ files: file("name: a", "turn") });
  const ids = [];
  for (let n = 0; n < 3; n++) ids.push((await box.trigger("a")).id);
  await box.liveUntil("2027-02-01T00:02:00Z");
  await box.edit(file("name: b\nformerly: a", "lock"));
  const { pause: paused } = await pause(box.services, SYSTEM, { kind: "pipeline", target: "b" });
  await cancel(box.services, SYSTEM, { runId: ids[0]! });
  await box.liveUntil("2027-02-01T00:05:00Z");
  await resume(box.services, SYSTEM, { id: paused.id });
  await box.liveUntil("2027-02-01T00:30:00Z");
  const runs = await box.runs("b");
  expect(runs.map(({ state }) => state)).toEqual(["cancelled", "succeeded", "succeeded"]);
  expect(+(await box.tasks(ids[2]!)).work!.startedAt!).toBeGreaterThanOrEqual(+runs[1]!.finishedAt!);
});
