import { setTimeout as sleep } from "node:timers/promises";
import { expect, test } from "vitest";
import { SYSTEM } from "../../src/model/permissions.ts";
import { MINUTE } from "../../src/model/clock.ts";
import { backfill, rerun } from "../../src/operations/reruns/rerun.ts";
import { postEvent } from "../../src/operations/runs/trigger.ts";
import { yamlOf } from "../definitions/project.ts";
import { makeGates } from "../support/gates.ts";
import { recorder, runOn, start } from "./world.ts";

test("two parents that finish at the same moment on two schedulers start their child exactly once", async () => {
  const { define, ran } = recorder();
  const gates = makeGates();
  const parent = (name: string) =>
    define(name, { period: "day" }, ({ date }) => gates.pass(`${name} ${date}`));
  const one = await start({
    servers: true,
    pipelines: [parent("a"), parent("b"), define("c", { after: ["a", "b"] })],
  });
  const two = await start({ share: one });
  const days = Array.from({ length: 9 }, (_, n) => `02-0${n + 1}`);
  for (const day of days) {
    await Promise.all([one, two].map((box) => box.moveTo(`2027-${day}`)));
    await Promise.all(["a", "b"].map((name) => gates.reached(`${name} 2027-${day}`)));
    await Promise.all(["a", "b"].map((name) => gates.open(`${name} 2027-${day}`)));
    await one.finished((await runOn(one, "c", day)).id);
  }
  expect(ran.filter((label) => label.startsWith("c"))).toEqual(days.map((day) => `c ${day}`));
});

test("one parent's event, delivered twice, does not stand in for the other's", async () => {
  const waitFor = (name: string) => `period: day\ntasks: { wait: { event: ${name} } }`;
  const one = await start({
    servers: true,
    files: { "pipelines/a.yml": yamlOf({ a: waitFor("a"), b: waitFor("b"), c: "after: [a, b]" }) },
  });
  const two = await start({ share: one });
  const postOnBoth = async (name: string) => {
    await Promise.all(
      [one, two].map((box) =>
        postEvent(box.services, SYSTEM, { name, id: `${name}-1`, at: box.clock.now() }),
      ),
    );
    await one.finished((await runOn(one, name, "02-01")).id);
    await Promise.all([one.settle(), two.settle()]);
  };
  await one.settle();
  await postOnBoth("a");
  expect((await runOn(one, "c", "02-01")).state).toBe("waiting");
  await postOnBoth("b");
  expect(await runOn(one, "c", "02-01")).toMatchObject({ state: "succeeded", generation: 1, stale: false });
});

test("triggers, reruns and a backfill that reach two schedulers at once stay under the cap, and all finish", async () => {
  const { define, ran } = recorder();
  let [active, mostActive] = [0, 0];
  const capped = define("capped", { period: "day", maxActiveRuns: 2 }, async () => {
    mostActive = Math.max(mostActive, ++active);
    await sleep(40);
    active--;
  });
  const one = await start({ servers: true, pipelines: [capped] });
  const two = await start({ share: one });
  await one.liveUntil("2027-02-03T12:00Z");
  const either = (n: number) => (n % 2 ? one : two);
  const done = (await one.runs("capped")).slice(0, 3);
  await Promise.all([
    ...[0, 1, 2, 3, 4].map((n) => either(n).trigger("capped")),
    ...done.map(({ id }, n) => rerun(either(n).services, SYSTEM, { runIds: [id] })),
    backfill(two.services, SYSTEM, { pipeline: "capped", from: "2027-01-20", to: "2027-01-23" }),
  ]);
  await expect
    .poll(async () => (await one.runs("capped")).filter((run) => run.state === "succeeded"))
    .toHaveLength(12);
  expect([ran.length, mostActive]).toEqual([15, 2]);
});

test("three replicas that keep restarting for an hour make twelve runs, one for each slot", async () => {
  const { define, ran } = recorder();
  const first = await start({
    servers: true,
    now: "2027-02-01T10:00Z",
    pipelines: [define("often", { schedule: "*/5 * * * *" })],
  });
  const replicas = [first, await start({ share: first }), await start({ share: first })];
  await first.settle();
  for (const [turn, minutes] of [3, 2, 9, 1, 12, 3, 7, 8, 14].entries()) {
    const restarting = replicas.filter((_, index) => turn % 3 === 1 || index === turn % 3);
    await Promise.all(restarting.map((box) => box.app.stop()));
    first.clock.set(new Date(+first.clock.now() + minutes * MINUTE));
    await Promise.all(restarting.map((box) => box.restart()));
    await Promise.all(replicas.map((box) => box.settle()));
  }
  const runs = (await first.runs("often")).filter((run) => run.state !== "scheduled");
  expect(runs.map((run) => [run.slot!.getUTCMinutes(), run.state])).toEqual(
    Array.from({ length: 12 }, (_, n) => [n * 5, "succeeded"]),
  );
  expect(ran).toHaveLength(12);
});
