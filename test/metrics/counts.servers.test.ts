import { afterAll, expect, test } from "vitest";
import { pipeline } from "../../src/index.ts";
import { MINUTE, SECOND } from "../../src/model/clock.ts";
import { startDatadog } from "../support/datadog.ts";
import { startTestSignalbox } from "../support/signalbox.ts";

let now = () => new Date("2027-02-01T00:00:00Z");
const datadog = await startDatadog({ clock: { now: () => now() } });
const work = pipeline({ name: "work", team: "Data" }, ({ task }) => {
  const first = task("first", { retries: 1, retryDelay: "0s" }, async ({ run, attempt }) => {
    if (run.id % 5 === 0 || (run.id % 3 === 0 && attempt === 1)) throw new Error("no luck");
  });
  task("second", { needs: [first] }, async () => null);
});
const doomed = ["first", "second"].map((name) =>
  pipeline({ name, team: "Ops" }, ({ task }) => void task("only", () => Promise.reject(new Error(name)))),
);
const one = await startTestSignalbox({ servers: true, env: datadog.env, pipelines: [work, ...doomed] });
const two = await startTestSignalbox({ share: one });
now = () => one.clock.now();
afterAll(async () => {
  await two.stop();
  await one.stop();
  await datadog.close();
});

const count = async (rows: string) =>
  (await one.services.db.query<{ n: number }>(`select count(*) as n from ${rows}`))[0]!.n;

async function runSome(runs: number) {
  const started = await Promise.all(
    Array.from({ length: runs }, (_, index) => (index % 2 ? one : two).trigger("work")),
  );
  await expect.poll(() => count("runs where finished_at is null")).toBe(0);
  return started;
}

async function pass(milliseconds: number) {
  one.clock.set(new Date(+now() + milliseconds));
  await Promise.all([one.tick(), two.tick()]);
}

async function expectTrueCounts() {
  await expect
    .poll(
      async () => (
        await pass(10 * SECOND),
        (await count("datadog_unsent")) + (await count("changes where reader = 'metrics'"))
      ),
    )
    .toBe(0);
  for (const state of ["succeeded", "failed"]) {
    for (const [name, team] of Object.entries({ work: "data", first: "ops", second: "ops" })) {
      const tags = [`state:${state}`, `pipeline:${name}`, `team:${team}`];
      expect(datadog.sum("signalbox.run.finished", tags)).toBe(
        await count(`runs where state = '${state}' and pipeline = '${name}'`),
      );
      expect(datadog.sum("signalbox.task.finished", tags)).toBe(
        await count(
          `tasks where state = '${state}' and run_id in (select id from runs where pipeline = '${name}')`,
        ),
      );
    }
  }
  expect(datadog.sum("signalbox.task.retries")).toBe(await count("tasks where attempts = 2"));
  expect(datadog.violations).toEqual([]);
}

test("with two replicas, the summed counts equal the database's", async () => {
  for (const gap of [0, 300, 10 * SECOND, 9.9 * SECOND, 10 * SECOND])
    await Promise.all([runSome(20), pass(gap)]);
  await expectTrueCounts();
  expect(datadog.sum("signalbox.run.finished")).toBe(100);
  expect(datadog.sum("signalbox.task.finished")).toBe(200);
});

test("a batch that arrived although its reply was lost is not counted twice", async () => {
  await pass(MINUTE);
  await runSome(10);
  const before = datadog.sum("signalbox.run.finished", ["state:succeeded"]);
  datadog.fault = "lose-reply";
  await pass(10 * SECOND);
  await expect.poll(() => datadog.sum("signalbox.run.finished", ["state:succeeded"])).toBeGreaterThan(before);
  await one.restart();
  datadog.recover();
  await expectTrueCounts();
});

test.each([
  ["events", "counts", "first"],
  ["series", "events", "second"],
])("while Datadog fails only its %s, the %s still arrive", async (failing, _, name) => {
  const tag = `pipeline:${name}`;
  const arrived = () => ({
    series: datadog.sum("signalbox.run.finished", [tag]),
    events: datadog.events.filter(({ tags }) => tags.includes(tag)).length,
  });
  Object.assign(datadog, { fault: { status: 429 }, faultyPath: `/api/v1/${failing}` });
  await runSome(1);
  await pass(10 * SECOND);
  await one.finished((await one.trigger(name)).id);
  // The first pass opens the incident, without the time for a flush.
  await pass(0);
  await pass(10 * SECOND);
  await expect.poll(arrived).toEqual({ series: 1, events: 1, [failing]: 0 });
  datadog.recover();
  await expectTrueCounts();
  expect(arrived()).toEqual({ series: 1, events: 1 });
});

test("tasks run while Datadog hangs", async () => {
  datadog.fault = "hang";
  const requests = datadog.requests;
  let isStillHanging = true;
  const hanging = pass(MINUTE).then(() => (isStillHanging = false));
  await expect.poll(() => datadog.requests).toBeGreaterThan(requests);
  await runSome(20);
  expect(isStillHanging).toBe(true);
  datadog.recover();
  await hanging;
  await expectTrueCounts();
});

test("two hours down lose no count, and what waits stops growing after one", async () => {
  datadog.fault = { status: 503 };
  const waiting: number[] = [];
  for (let step = 0; step < 24; step++) {
    await runSome(4);
    await pass(5 * MINUTE);
    waiting.push(await count("datadog_unsent where kind = 'samples'"));
  }
  expect(Math.max(...waiting)).toBeLessThanOrEqual(13);
  expect(await count("changes where reader = 'metrics'")).toBe(0);
  datadog.recover();
  await expectTrueCounts();
});
