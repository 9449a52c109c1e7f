import { expect, test } from "vitest";
import { timeLeftOfAll } from "../../src/alerts/forecast/forecast.ts";
import { pipeline, type PipelineOptions, type TaskOptions } from "../../src/index.ts";
import { HOUR } from "../../src/model/clock.ts";
import { SYSTEM } from "../../src/model/permissions.ts";
import { pause, resume } from "../../src/operations/pauses/pause.ts";
import { rerun } from "../../src/operations/reruns/rerun.ts";
import { cancel, mark } from "../../src/operations/runs/change-run.ts";
import { postEvent } from "../../src/operations/runs/trigger.ts";
import { explain, recorder, runOn, start } from "./world.ts";
import { putPartition } from "../../src/operations/pipelines/catalog.ts";

const ON_VALIDATE = { after: [{ pipeline: "ingest", task: "validate" }] };

/** `ingest` validates and then publishes, `report` needs only the first, and `mail` needs all of `report`. */
async function startWith({
  failing = [] as string[],
  validate = {} as TaskOptions<{}>,
  report = ON_VALIDATE as Partial<PipelineOptions>,
} = {}) {
  const { define, ran } = recorder();
  const broken = new Set(failing);
  const work = (name: string) => () => {
    ran.push(name);
    if (broken.has(name)) throw new Error("told to fail");
  };
  const ingest = pipeline({ name: "ingest", schedule: "0 2 * * *" }, ({ task }) => {
    task("publish", { needs: [task("validate", validate, work("validate"))] }, work("publish"));
    task("count", work("count"));
  });
  const box = await start({
    pipelines: [ingest, define("report", report), define("mail", { after: ["report"] })],
  });
  await box.liveUntil("2027-02-01T03:00Z");
  const of = (name: string) => runOn(box, name, "02-01");
  const again = async (request = {}) => {
    ran.length = 0;
    const result = await rerun(box.services, SYSTEM, { runIds: [(await of("ingest")).id], ...request });
    await box.settle();
    return result;
  };
  return { box, ran, broken, of, again };
}

test("a dependant of one task ignores the rest, and follows only the reruns that repeat that task", async () => {
  const { ran, broken, of, again } = await startWith({ failing: ["publish"] });
  expect([(await of("ingest")).state, (await of("mail")).state]).toEqual(["failed", "succeeded"]);

  broken.clear();
  expect(await again({ downstream: true })).toMatchObject({ runs: [{ pipeline: "ingest" }], leftStale: [] });
  expect(ran).toEqual(["publish"]);
  expect((await again({ fromTask: "count" })).leftStale).toEqual([]);
  expect(await of("report")).toMatchObject({ stale: false, generation: 1 });

  await again({ fromTask: "validate" });
  expect([(await of("report")).stale, (await of("mail")).stale]).toEqual([true, true]);
  await again({ downstream: true });
  expect(ran.filter((name) => !["count", "publish"].includes(name))).toEqual([
    "validate",
    "report 02-01",
    "mail 02-01",
  ]);
  expect(await of("mail")).toMatchObject({ state: "succeeded", stale: false, generation: 2 });
});

test("cancelling a rerun that has not begun leaves it fresh, also after one that kept its task", async () => {
  const { box, of, again } = await startWith();
  await again({ fromTask: "publish" });
  const target = { kind: "pipeline", target: "ingest" } as const;
  await pause(box.services, SYSTEM, target);
  for (const [fromTask, stale] of [
    ["publish", false],
    ["validate", true],
  ] as const) {
    await again({ fromTask });
    expect((await of("report")).stale).toBe(stale);
    await cancel(box.services, SYSTEM, { runId: (await of("ingest")).id });
    expect((await of("report")).stale).toBe(false);
  }
  await resume(box.services, SYSTEM, target);
});

test("its task's failure blocks it and is named, and marking that task lets it go on", async () => {
  const { box, of } = await startWith({ failing: ["validate", "count"] });
  expect((await of("report")).reason).toMatch(/^Blocked: task validate of ingest \(1 Feb\) failed/);
  const why = await explain(box, (await of("report")).id);
  expect(why).toMatch(
    /needs task validate of ingest \(1 Feb\), whose run failed\nvalidate failed: told to fail$/,
  );
  await mark(box.services, SYSTEM, { runId: (await of("ingest")).id, task: "validate", state: "succeeded" });
  await box.settle();
  expect([(await of("ingest")).state, (await of("mail")).state]).toEqual(["failed", "succeeded"]);
});

test.each([
  ["only warns", { failing: ["validate"], validate: { onFailure: "warn" } }, { state: "succeeded" }],
  ["is mapped", { validate: { forEach: [1, 2] } }, { state: "succeeded" }],
  ["has an item that fails", { failing: ["validate"], validate: { forEach: [1, 2] } }, { state: "blocked" }],
  ["is skipped", { validate: { when: "{{ false }}" } }, { state: "skipped", skip: "nothing-to-do" }],
  [
    "is wanted fresh from a run that failed",
    {
      failing: ["publish"],
      report: { period: "day", after: [{ pipeline: "ingest", task: "validate", fresh: "1h" }] },
    },
    { state: "succeeded" },
  ],
  [
    "is wanted beside the whole run",
    { failing: ["publish"], report: { after: [...ON_VALIDATE.after, "ingest"] } },
    { state: "blocked" },
  ],
])("when the task %s", async (_, options: any, expected) => {
  const { of } = await startWith(options);
  expect([await of("report"), await of("mail")]).toMatchObject([expected, expected]);
});

test("it starts while the rest is still running, and is forecast from its own task alone", async () => {
  const { define } = recorder();
  const ingest = pipeline(
    { name: "ingest", period: "day" },
    { validate: { event: "valid" }, publish: { event: "published" } },
  );
  const box = await start({
    pipelines: [ingest, define("report", ON_VALIDATE), define("whole", { after: ["ingest"] })],
  });
  const send = async (name: string, time: string) => {
    await box.liveUntil(time);
    await postEvent(box.services, SYSTEM, { name, id: time });
    await box.settle();
  };
  await send("valid", "2027-02-01T01:00Z");
  const states = ["ingest", "report"].map(async (name) => (await runOn(box, name, "02-01")).state);
  expect(await Promise.all(states)).toEqual(["running", "succeeded"]);
  await send("published", "2027-02-01T09:00Z");
  await box.liveUntil("2027-02-02T00:10Z");
  const left = async (name: string) =>
    Math.round((await timeLeftOfAll(box.services, [await runOn(box, name, "02-02")]))! / HOUR);
  expect([await left("report"), await left("whole")]).toEqual([1, 9]);
});

test("one task or one key of an ad hoc parent starts its follower, once", async () => {
  const { define, ran } = recorder();
  let broken = true;
  const read: unknown[] = [];
  const launch = pipeline({ name: "launch", partitions: "city" }, ({ task }) => {
    task("announce", { needs: [task("create", () => 7)] }, () => {
      if (broken) throw new Error("told to fail");
    });
  });
  const pipelines = [
    launch,
    define("stock", { after: [{ pipeline: "launch", task: "create" }] }, ({ parent }) =>
      read.push(parent!.tasks.create!.output),
    ),
    define("oslo", { after: [{ pipeline: "launch", partition: "oslo" }] }),
    define("rome", { after: [{ pipeline: "launch", partition: "rome" }] }),
  ];
  const box = await start({ pipelines });
  await putPartition(box.services, SYSTEM, { set: "city", key: "oslo" });
  const { id } = await box.trigger("launch", { partition: "oslo" });
  await box.settle();
  expect([(await box.run(id)).state, ran, read]).toEqual(["failed", ["stock 02-01"], [7]]);
  broken = false;
  const { runs, followers } = await rerun(box.services, SYSTEM, { runIds: [id], downstream: true });
  await box.settle();
  expect([runs.length, followers.includes("stock"), ran]).toEqual([1, false, ["stock 02-01", "oslo 02-01"]]);
});
