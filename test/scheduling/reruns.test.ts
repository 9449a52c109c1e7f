import { expect, test } from "vitest";
import { SYSTEM } from "../../src/model/permissions.ts";
import { backfill, rerun } from "../../src/operations/reruns/rerun.ts";
import { makeGates } from "../support/gates.ts";
import { recorder, runOn, start } from "./world.ts";

test("rerunning an old day touches that day alone: its child goes stale or, with downstream, runs once", async () => {
  const { define, ran } = recorder();
  const box = await start({ pipelines: [define("a", { period: "day" }), define("b", { after: "a" })] });
  await box.liveUntil("2027-02-03T12:00Z");
  const runIds = [(await runOn(box, "a", "02-01")).id];
  const staleDays = async () => (await box.runs("b")).filter((run) => run.stale).map((run) => run.date);

  ran.length = 0;
  await rerun(box.services, SYSTEM, { runIds });
  await box.settle();
  expect([ran, await staleDays()]).toEqual([["a 02-01"], ["2027-02-01"]]);

  ran.length = 0;
  await rerun(box.services, SYSTEM, { runIds, downstream: true });
  await box.settle();
  expect([ran, await staleDays()]).toEqual([["a 02-01", "b 02-01"], []]);
});

test("three days of a diamond are twelve runs, and each join waits for both of its new parents", async () => {
  const { define, ran } = recorder();
  const gates = makeGates();
  const pipelines = [
    define("a", { period: "day" }),
    define("b", { after: "a" }),
    define("c", { after: "a" }, ({ run }) => run.generation > 1 && gates.pass("c")),
    define("d", { after: ["b", "c"] }),
  ];
  const box = await start({ pipelines });
  await box.liveUntil("2027-02-04T12:00Z");
  ran.length = 0;
  const request = { pipeline: "a", from: "2027-02-01", to: "2027-02-03", downstream: true };
  const preview = await backfill(box.services, SYSTEM, { ...request, dryRun: true });
  await box.settle();
  expect([preview.runs.length, ran]).toEqual([12, []]);

  await backfill(box.services, SYSTEM, request);
  await gates.reached("c");
  await box.finished((await runOn(box, "b", "02-03")).id);
  expect(ran.filter((label) => label.startsWith("d"))).toEqual([]);
  gates.openAll();
  await box.settle();
  expect(ran.toSorted()).toEqual(
    ["a", "b", "c", "d"].flatMap((name) => [1, 2, 3].map((day) => `${name} 02-0${day}`)),
  );
  for (const day of [1, 2, 3])
    expect(ran.indexOf(`d 02-0${day}`)).toBeGreaterThan(ran.indexOf(`c 02-0${day}`));
});

test("a run finishes on the definition it started with, the next takes the new one, and a rerun says that it will", async () => {
  const chain = (tasks: string) =>
    `name: p\ntasks:\n  a: { script: "until [ -e go ]; do sleep 0.02; done" }\n${tasks}`;
  const box = await start({
    files: {
      "pipelines/p.yml": chain('  b: { needs: a, script: "true" }\n  c: { needs: b, script: "true" }'),
    },
  });
  const succeeded = async (id: number) => {
    await box.finished(id);
    return Object.values(await box.tasks(id)).map((task) => `${task.name} ${task.state}`);
  };
  const first = await box.trigger("p");
  await expect.poll(async () => (await box.tasks(first.id)).a!.state).toBe("running");
  await box.edit({ "pipelines/p.yml": chain('  d: { needs: a, script: "true" }') });
  await box.edit({ go: "" });
  expect(await succeeded(first.id)).toEqual(["a succeeded", "b succeeded", "c succeeded"]);
  expect(await succeeded((await box.trigger("p")).id)).toEqual(["a succeeded", "d succeeded"]);

  expect((await rerun(box.services, SYSTEM, { runIds: [first.id], dryRun: true })).newVersions).toEqual([
    "p",
  ]);
  await rerun(box.services, SYSTEM, { runIds: [first.id] });
  expect(await succeeded(first.id)).toEqual(["a succeeded", "d succeeded"]);
});

test("a skipped day that is run after all is no longer looked past by the day after it", async () => {
  const { define, ran } = recorder();
  const total = define("total", {
    period: "day",
    catchup: "latest",
    maxActiveRuns: 3,
    after: { pipeline: "total", offset: -1 },
  });
  const box = await start({ pipelines: [total] });
  await box.settle();
  await box.moveTo("2027-02-03T12:00Z");
  await box.settle();
  expect(ran).toEqual(["total 02-01", "total 02-03"]);

  await backfill(box.services, SYSTEM, { pipeline: "total", from: "2027-02-02", to: "2027-02-02" });
  await box.settle();
  expect(await runOn(box, "total", "02-03")).toMatchObject({ stale: true });
});
