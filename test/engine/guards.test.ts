import { setTimeout as sleep } from "node:timers/promises";
import { expect, onTestFinished, test, vi } from "vitest";
import { SYSTEM } from "../../src/model/permissions.ts";
import { MINUTE } from "../../src/model/clock.ts";
import { putPartition } from "../../src/operations/pipelines/catalog.ts";
import { backfill, rerun } from "../../src/operations/reruns/rerun.ts";
import { migrate } from "../../src/platform/storage/migrate.ts";
import { Lease, loadBackfill } from "../../src/scheduler/index.ts";
import { begin, projectOf } from "../jobs/project.ts";
import { recorder, start } from "../scheduling/world.ts";

test("a database that a newer Signalbox has migrated is refused", async () => {
  const { db } = (await start({})).services;
  await db.query("insert into knex_migrations (name, batch) values ('999-future', 99)");
  await expect(migrate(db)).rejects.toThrow("A newer Signalbox has migrated this database (999-future)");
});

test("a start that gets no answer is tried for 30 minutes, and then fails without a retry", async () => {
  const box = await start({
    files: {
      ...projectOf({ unanswered: { silent: {}, retries: 2 } }),
      "pipelines/silent.ts": `import { defineJobType, z } from "signalbox";
        export default defineJobType({ name: "silent", schema: z.object({}), adopts: true,
          start: async () => { throw new Error("no route to host"); } });`,
    },
  });
  const run = await begin(box, "unanswered");
  await run.suspended();
  await box.advance(30 * MINUTE);
  await box.settle();
  expect(await run.task()).toMatchObject({ state: "running", attempts: 1 });

  await box.advance(MINUTE);
  await box.settle();
  expect(await run.task()).toMatchObject({
    state: "failed",
    attempts: 1,
    error: "Outcome unknown: the start never got an answer. no route to host",
  });
});

test("a run that needs too many parents fails with the reason, and other pipelines go on", async () => {
  const box = await start({ now: "2027-02-01T00:30Z" });
  for (const key of ["a", "b", "c", "d", "e"])
    await putPartition(box.services, SYSTEM, { set: "region", key });
  const tasks = { job: { event: "never" } };
  // Validation sees one key's 10,080 slots a week, not the five keys'.
  await box.edit(
    projectOf({
      minutely: { schedule: "* * * * *", start: "2027-02-08", partitions: "region", tasks },
      weekly: { period: "week", start: "2027-02-08", after: ["minutely"], tasks },
      other: { period: "hour", tasks },
    }),
  );
  await box.moveTo("2027-02-01T01:00Z");
  expect(await box.runs("weekly")).toMatchObject([
    { state: "failed", reason: expect.stringMatching(/^It could not be planned: .* the limit is 50000/) },
  ]);
  expect(await box.runs("other")).toMatchObject([{ state: "running" }, { state: "scheduled" }]);
});

test("a backfill or a rerun may reach 20,000 runs, and no more", async () => {
  const box = await start({ pipelines: [recorder().define("minutely", { schedule: "* * * * *" })] });
  const { db, engine } = box.services;
  const catalog = await engine.catalog();
  const pipeline = catalog.pipelines.get("minutely");
  const refusal = { code: "too_large", message: expect.stringContaining("more than 20000 runs") };

  // Fourteen days are 20,160 slots. They are refused as they are listed, before any run is looked up.
  const range = { pipeline, partition: "", from: "2027-01-01", to: "2027-01-14" };
  const listed = loadBackfill(db, catalog, box.clock.now(), range, {}).then(() => "listed");
  await expect(listed).rejects.toMatchObject(refusal);

  const { id } = await box.finished((await box.trigger("minutely")).id);
  const copies = await db.query(
    `insert into runs overriding system value select copy.* from runs, generate_series(1001, 21001) as copy_id,
       json_populate_record(runs, json_build_object('id', copy_id)) as copy where runs.id = $1 returning id`,
    [id],
  );
  const runIds = copies.map((copy) => copy.id);
  const count = async (ids) => (await rerun(box.services, SYSTEM, { runIds: ids, dryRun: true })).runs.length;
  expect(await count(runIds.slice(1))).toBe(20_000);
  await expect(count(runIds)).rejects.toMatchObject(refusal);
});

test("a backfill leaves out slots that are still to come, and its runs have no deadline", async () => {
  const { define, ran } = recorder();
  const box = await start({ pipelines: [define("daily", { schedule: "0 2 * * *", sla: "3d" })] });
  await backfill(box.services, SYSTEM, { pipeline: "daily", from: "2027-01-31", to: "2027-02-03" });
  await box.settle();
  expect(ran).toEqual(["daily 01-31"]);
  expect(await box.runs("daily")).toMatchObject([
    { origin: "backfill", deadline: null },
    { origin: "schedule", state: "scheduled", deadline: new Date("2027-02-04T02:00Z") },
  ]);
});

test("a lost turn's result and checkpoints are refused, even once the same worker has the task again", async () => {
  const box = await start({ pipelines: [recorder().define("job", {})], roles: ["scheduler"] });
  const { engine } = box.services;
  const { id } = await box.trigger("job");
  const task = async () => (await box.tasks(id)).work;
  async function take() {
    const lease = new Lease(engine, { runId: id, name: "work", turn: (await task()).turn }, "worker");
    return { lease, claim: (await lease.claim(() => true)).claim };
  }
  const { lease: lost, claim } = await take();
  await lost.report(claim, { kind: "lost", adopts: true });
  const { lease: current } = await take();

  expect(await lost.saveCheckpoint({ shown: "1", sealed: null })).toBe(false);
  expect(await lost.report(claim, { kind: "succeeded", output: '"old"' })).toBe(false);
  expect(await current.report(claim, { kind: "succeeded", output: '"new"' })).toBe(true);
  expect(await task()).toMatchObject({ state: "succeeded", output: "new" });
});

test("a worker that stops while a claim is on its way does not wait for that task to run", async () => {
  const { define, ran } = recorder();
  const box = await start({ pipelines: [define("late", {})] });
  let stopping: Promise<void> | undefined;
  const claims = vi.spyOn(Lease.prototype, "claim").mockImplementationOnce(async function (
    this: Lease,
    accepts,
  ) {
    const claimed = await this.claim(accepts);
    stopping = box.app.stop();
    // The drain waits a second for the queue to pause, and has no signal of its own to wait for.
    await sleep(2500);
    return claimed;
  });
  onTestFinished(() => claims.mockRestore());
  await box.trigger("late");
  await expect.poll(() => stopping !== undefined).toBe(true);
  await stopping;
  expect(ran).toEqual([]);
});
