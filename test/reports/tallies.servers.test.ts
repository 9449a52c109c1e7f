import { afterAll, expect, test } from "vitest";
import { pipeline } from "../../src/index.ts";
import { SYSTEM } from "../../src/model/permissions.ts";
import { MINUTE } from "../../src/model/clock.ts";
import { report } from "../../src/operations/reports/report.ts";
import { rerun } from "../../src/operations/reruns/rerun.ts";
import { today } from "../../src/operations/reports/daily.ts";
import { tallyFinishedRuns } from "../../src/reports/tallies.ts";
import { startTestSignalbox } from "../support/signalbox.ts";
import { countOf } from "./platform.ts";

const work = pipeline({ name: "work" }, ({ task }) => {
  task("one", async ({ run }) => {
    if ((run.id + run.generation) % 3 === 0) throw new Error("no luck");
  });
});
const one = await startTestSignalbox({ servers: true, pipelines: [work] });
const two = await startTestSignalbox({ share: one });
afterAll(async () => {
  await two.stop();
  await one.stop();
});

test("two replicas that tally while runs finish and are rerun count each run once", async () => {
  let isBusy = true;
  const tallying = [one, two].map(async ({ services }) => {
    while (isBusy) await tallyFinishedRuns(services.db);
  });
  for (let round = 0; round < 10; round++) {
    const finished = (await one.runs()).filter(({ id, finishedAt }) => finishedAt && id % 4 === round % 4);
    await Promise.all([
      ...Array.from({ length: 12 }, (_, index) => (index % 2 ? one : two).trigger("work")),
      ...finished.map(({ id }) => rerun(two.services, SYSTEM, { runIds: [id] })),
    ]);
    expect((await today(one.services, SYSTEM)).totals.expected).toBe(12 * (round + 1));
    one.clock.set(new Date(+one.clock.now() + 11 * MINUTE));
  }
  await one.settle();
  isBusy = false;
  await Promise.all(tallying);

  const runs = await one.runs();
  expect(runs.filter(({ generation }) => generation > 1).length).toBeGreaterThan(20);
  expect((await today(one.services, SYSTEM)).totals).toMatchObject(countOf(runs));
  expect((await report(two.services, SYSTEM)).totals).toMatchObject({ ...countOf(runs), runs: 120 });
});
