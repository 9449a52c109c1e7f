import { expect, test } from "vitest";
import { SYSTEM } from "../../src/model/permissions.ts";
import { cancel } from "../../src/operations/runs/change-run.ts";
import { putPartition } from "../../src/operations/pipelines/catalog.ts";
import { pause, resume } from "../../src/operations/pauses/pause.ts";
import { rerun } from "../../src/operations/reruns/rerun.ts";
import { recorder, runOn, start } from "./world.ts";

const daily = { schedule: "0 2 * * *", start: "2027-02-01" };
const now = "2027-02-01T03:00:00Z";
const target = (name: string) => ({ kind: "pipeline" as const, target: name });

test("a rerun that is called off leaves every stored value of its tasks, sealed ones included", async () => {
  const box = await start({
    env: { API_KEY: "correct-horse-battery" },
    files: {
      "pipelines/a.yml": `name: a\ntasks: { go: { env: { KEY: { env: API_KEY } }, script: 'echo "\\"$KEY\\"" > "$SIGNALBOX_OUTPUT"' } }`,
    },
  });
  const { id } = await box.finished((await box.trigger("a")).id);
  const stored = () => box.services.db.query<{ sealedOutput: string }>("select * from tasks");
  const before = await stored();
  expect(before[0]!.sealedOutput).toBeTruthy();
  await pause(box.services, SYSTEM, target("a"));
  await rerun(box.services, SYSTEM, { runIds: [id] });
  await cancel(box.services, SYSTEM, { runId: id });
  expect(await stored()).toEqual(before);
});

test("a run whose rerun is called off is stale if its parent did run again", async () => {
  const { define } = recorder();
  const box = await start({
    now,
    pipelines: [define("a", daily), define("b", { after: ["a"], start: daily.start })],
  });
  await box.settle();
  await pause(box.services, SYSTEM, target("b"));
  await rerun(box.services, SYSTEM, { runIds: [(await runOn(box, "a", "02-01")).id], downstream: true });
  await box.settle();
  const run = await cancel(box.services, SYSTEM, { runId: (await runOn(box, "b", "02-01")).id });
  await resume(box.services, SYSTEM, target("b"));
  expect(run).toMatchObject({ state: "succeeded", generation: 1, stale: true });
});

test("a rerun whose work has begun is cancelled like any run", async () => {
  const box = await start({ files: { "pipelines/a.yml": "name: a\ntasks: { go: { event: never } }" } });
  const { id } = await box.trigger("a");
  await box.settle();
  await cancel(box.services, SYSTEM, { runId: id });
  await box.settle();
  await rerun(box.services, SYSTEM, { runIds: [id] });
  await box.settle();
  await cancel(box.services, SYSTEM, { runId: id });
  expect(await box.finished(id)).toMatchObject({ state: "cancelled", generation: 2 });
});

test("a trigger's key does not answer for another partition or slot", async () => {
  const box = await start({ now, pipelines: [recorder().define("a", { ...daily, partitions: "region" })] });
  for (const key of ["eu", "us"]) await putPartition(box.services, SYSTEM, { set: "region", key });
  const request = { partition: "eu", idempotencyKey: "k" };
  const { id } = await box.trigger("a", request);
  expect((await box.trigger("a", { ...request, partition: "EU" })).id).toBe(id);
  for (const other of [{ partition: "us" }, { slot: new Date("2027-02-01T02:00Z") }])
    await expect(box.trigger("a", { ...request, ...other })).rejects.toThrow(/different request/);
});
