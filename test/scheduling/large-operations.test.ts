import { expect, test } from "vitest";
import { claimNewlyStale } from "../../src/interfaces/slack/tables/stale-notices.ts";
import { SYSTEM } from "../../src/model/permissions.ts";
import { pause, resume } from "../../src/operations/pauses/pause.ts";
import { backfill } from "../../src/operations/reruns/rerun.ts";
import { cancelFollowed } from "../../src/operations/runs/change-run.ts";
import { follow } from "../../src/operations/runs/progress-messages.ts";
import type { CascadeRequest } from "../../src/scheduler/index.ts";
import { recorder, start } from "./world.ts";

const DAYS = ["01-10", "01-11", "01-12"];
const RUNS = DAYS.length * 25;

/** An hourly pipeline with a daily child, where anything over ten runs is applied in steps. */
async function world() {
  const { define, ran } = recorder();
  const box = await start({
    now: "2027-02-01T00:10:00Z",
    pipelines: [
      define("hourly", { schedule: "0 * * * *", maxActiveRuns: 8 }),
      define("daily", { schedule: "0 2 * * *", after: ["hourly"] }),
    ],
  });
  await box.settle();
  ran.length = 0;
  const sql = (text: string) => box.services.db.knex.raw(text);
  return {
    box,
    ran,
    sql,
    runs: async () => (await box.runs()).filter(({ date }) => date < "2027-01-20"),
    ask: (more: CascadeRequest = {}) => {
      box.services.engine.runsAtOnce = 10;
      return backfill(box.services, SYSTEM, {
        pipeline: "hourly",
        from: "2027-01-10",
        to: "2027-01-12",
        downstream: true,
        watched: true,
        onStarted: (tx, { groupId, runs }) =>
          follow(box.services, tx, { key: groupId, runIds: runs.map(({ id }) => id), channel: "C1" }),
        ...more,
      });
    },
    /** Ends the connection's work as a database that shuts down does, once so many steps have been taken. */
    failAfter: (steps: number) =>
      sql(`create function fail() returns trigger language plpgsql as $$ begin
          raise 'shutting down' using errcode = '57P01'; end $$;
        create trigger fail before delete on large_steps for each row
          when (old.position > ${steps}) execute function fail()`),
    /** A new process finds the operation, which nobody has worked on for a while. */
    restart: async () => {
      await sql(
        `drop function fail cascade; update large_operation set worked_at = now() - interval '1 min'`,
      );
      await box.restart();
      await box.tick();
      await box.settle();
    },
  };
}

function expectOnceAndInOrder(ran: string[]) {
  for (const day of DAYS)
    expect(ran.filter((label) => label.endsWith(day))).toEqual([
      ...Array(24).fill(`hourly ${day}`),
      `daily ${day}`,
    ]);
}

test("a backfill in steps runs what it previewed, once, and a repeat starts nothing", async () => {
  const { box, ran, ask, runs } = await world();
  const { fingerprint } = await ask({ dryRun: true });
  const request = { preview: fingerprint, requestId: "first" };
  const both = await Promise.all([ask(request), ask(request)]);
  expect(both.map(({ repeated }) => repeated)).toEqual(expect.arrayContaining([true, false]));
  await box.settle();
  expectOnceAndInOrder(ran);
  expect((await runs()).map(({ state }) => state)).toEqual(Array(RUNS).fill("succeeded"));
});

test.each([
  { what: "a backfill", generation: 1 },
  { what: "a rerun", generation: 2 },
])("$what that is cut off half-way is finished by the next process", async ({ generation }) => {
  const { box, ran, ask, runs, failAfter, restart } = await world();
  if (generation === 2) await ask().then(() => box.settle());
  ran.length = 0;
  await failAfter(30);
  await expect(ask()).rejects.toMatchObject({ code: "unavailable" });
  await box.settle();
  expect(ran.length).toBeGreaterThan(0);
  expect(ran.length).toBeLessThanOrEqual(30);

  await restart();
  expectOnceAndInOrder(ran);
  expect(await runs()).toMatchObject(Array(RUNS).fill({ state: "succeeded", generation, stale: false }));
});

test("nobody is told that a run is stale while a large rerun has yet to reach it", async () => {
  const { box, ask, runs, failAfter } = await world();
  await ask().then(() => box.settle());
  await failAfter(30);
  await expect(ask()).rejects.toMatchObject({ code: "unavailable" });
  await box.settle();
  expect((await runs()).filter(({ stale, state }) => stale && state === "succeeded")).not.toEqual([]);
  expect(await box.services.db.transaction(claimNewlyStale)).toEqual([]);
});

test("a cancel that is cut off half-way lets nothing start, and gives every run its old result back", async () => {
  const { box, ran, ask, runs, failAfter, restart } = await world();
  await ask().then(() => box.settle());
  ran.length = 0;
  const held = await pause(box.services, SYSTEM, { kind: "pipeline", target: "hourly" });
  const { groupId } = await ask();
  await failAfter(30);
  await expect(cancelFollowed(box.services, SYSTEM, groupId)).rejects.toMatchObject({ code: "unavailable" });

  await restart();
  await resume(box.services, SYSTEM, { id: held.pause.id });
  await box.settle();
  expect(ran).toEqual([]);
  expect(await runs()).toMatchObject(Array(RUNS).fill({ state: "succeeded", generation: 1, stale: false }));
});
