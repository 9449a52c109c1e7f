import { expect, onTestFinished, test } from "vitest";
import { startProxy } from "../../chaos/proxy.ts";
import { pipeline } from "../../src/definitions/typescript-api.ts";
import { ENGINE_LOCK, limitLock, runLock } from "../../src/scheduler/engine/locks.ts";
import { makeGates } from "../support/gates.ts";
import { otherSession } from "../support/postgres.ts";
import { startTestSignalbox, type TestOptions } from "../support/signalbox.ts";

async function start(options: TestOptions) {
  const box = await startTestSignalbox({ servers: true, ...options });
  onTestFinished(() => box.stop());
  return box;
}

/** As another process would, in the middle of its commit. */
async function holding(box, name: string, shared = false) {
  const session = await otherSession(box.env.DATABASE_URL);
  onTestFinished(() => session.end());
  await session.run(
    `begin; select pg_advisory_xact_lock_shared(${ENGINE_LOCK}), pg_advisory_xact_lock${shared ? "_shared" : ""}(hashtextextended('${name}', ${ENGINE_LOCK}))`,
  );
  const waiters = `select from pg_locks where not granted and pg_backend_pid() = any(pg_blocking_pids(pid))`;
  return {
    run: session.run,
    waitedFor: () => expect.poll(() => session.run(waiters)).toHaveLength(1),
    release: () => session.run("commit"),
  };
}

const twoSteps = (name, work, options = {}) =>
  pipeline({ name, maxActiveRuns: 10 }, ({ task }) => {
    task("second", { needs: [task("first", options, work)] }, work);
  });

test("a commit in one run holds up no other run, even of the same pipeline", async () => {
  const gates = makeGates();
  const box = await start({
    pipelines: [twoSteps("job", ({ run, task }) => gates.pass(`${run.id}.${task}`))],
  });
  const held = await box.trigger("job");
  await gates.reached(`${held.id}.first`);
  const lock = await holding(box, runLock(held.id));
  const { id } = await box.trigger("job");
  for (const task of ["first", "second"]) await gates.open(`${id}.${task}`);
  expect((await box.finished(id)).state).toBe("succeeded");

  gates.openAll();
  await lock.waitedFor();
  await lock.release();
  expect((await box.finished(held.id)).state).toBe("succeeded");
});

test("a commit that meets a lock it did not foresee begins again, and does its work once", async () => {
  const files = { "signalbox.yml": "pools: { single: 1 }" };
  const box = await start({ files, pipelines: [twoSteps("job", () => {}, { pool: "single" })] });
  const lock = await holding(box, limitLock("pool:single"));
  const triggering = box.trigger("job");
  await lock.waitedFor();
  await lock.release();
  await box.finished((await triggering).id);
  expect(await box.runs("job")).toMatchObject([{ state: "succeeded" }]);
  expect(await box.services.db.query("select action from audit where action = 'trigger'")).toHaveLength(1);
  expect(await box.services.db.query("select key from limits where used <> 0 or parked <> 0")).toEqual([]);
});

test("a limit with room to spare holds up no commit, and its count stays right", async () => {
  const box = await start({ pipelines: [twoSteps("job", () => {})] });
  await box.finished((await box.trigger("job")).id);
  const lock = await holding(box, limitLock("runs:job:"), true);
  expect((await box.finished((await box.trigger("job")).id)).state).toBe("succeeded");
  await lock.release();
  expect(await box.services.db.query("select key from limits where used <> 0 or parked <> 0")).toEqual([]);
});

test("a run is parked if another process takes the last places just before it commits", async () => {
  const box = await start({ pipelines: [twoSteps("job", () => {})] });
  await box.finished((await box.trigger("job")).id);
  const lock = await holding(box, limitLock("runs:job:"), true);
  await lock.run("update limits set used = 10 where key = 'runs:job:'");
  const triggering = box.trigger("job");
  await lock.waitedFor();
  await lock.release();
  expect(await triggering).toMatchObject({ state: "queued", parkedOn: "runs:job:" });
  expect(await box.services.db.query("select used, parked from limits")).toEqual([{ used: 10, parked: 1 }]);
  expect(await box.runs("job")).toHaveLength(2);
});

test("a commit sees what others have written since its process last wrote the same rows", async () => {
  const gates = makeGates();
  const box = await start({ pipelines: [twoSteps("job", ({ task }) => gates.pass(task))] });
  const { id } = await box.trigger("job");
  await gates.reached("first");
  await box.services.db.query("update runs set priority = 7 where id = $1", [id]);
  await box.services.db.query("update tasks set attempts = 4 where name = 'second'");
  gates.openAll();
  expect(await box.finished(id)).toMatchObject({ state: "succeeded", priority: 7 });
  expect((await box.tasks(id)).second.attempts).toBe(5);
});

test("a task that changes its dates in place leaves the run's as they are", async () => {
  function work({ slot, period }) {
    for (const date of [slot, period.start, period.end]) date.setUTCFullYear(2000);
  }
  const job = pipeline({ name: "job", schedule: "0 1 * * *" }, ({ task }) => {
    task("c", { needs: [task("b", { needs: [task("a", work)] }, work)] }, work);
  });
  const box = await start({ now: "2027-02-01T00:30:00Z", pipelines: [job] });
  const [{ id, slot, periodStart, periodEnd }] = await box.runs("job");
  await box.moveTo("2027-02-01T01:00:01Z");
  expect(await box.finished(id)).toMatchObject({ slot, periodStart, periodEnd });
});

test("three processes that share a pool, a run limit and a key keep to each", async () => {
  const most = { inside: 0, seen: 0, ran: 0 };
  async function work() {
    most.seen = Math.max(most.seen, ++most.inside);
    await new Promise(setImmediate);
    most.inside--;
    most.ran++;
  }
  const fan = (name) =>
    pipeline({ name, maxActiveRuns: 3 }, ({ task }) => {
      for (const each of ["a", "b", "c"]) task(each, { pool: "pair" }, work);
    });
  const follower = pipeline(
    { name: "follower", after: ["one"] },
    ({ task }) => void task("a", { pool: "pair" }, work),
  );
  const box = await start({
    files: { "signalbox.yml": "pools: { pair: 2 }" },
    pipelines: [fan("one"), fan("two"), follower],
  });
  const boxes = [box, await start({ share: box }), await start({ share: box })];
  const keys = Array.from({ length: 15 }, (_, index) => `key-${index}`);
  await Promise.all(
    boxes.flatMap((each) =>
      keys.flatMap((idempotencyKey) => ["one", "two"].map((name) => each.trigger(name, { idempotencyKey }))),
    ),
  );
  await expect
    .poll(async () => (await box.runs()).map(({ state }) => state))
    .toEqual(Array(45).fill("succeeded"));
  expect(most.ran).toBe(2 * 15 * 3 + 15);
  expect(most.seen).toBeLessThanOrEqual(2);
  expect(await box.services.db.query("select key from limits where used <> 0 or parked <> 0")).toEqual([]);
});

test("three processes keep to limits that swing between empty and full", async () => {
  const most = { inside: 0, seen: 0 };
  async function work({ task }) {
    if (task !== "first") return;
    most.seen = Math.max(most.seen, ++most.inside);
    await new Promise(setImmediate);
    most.inside--;
  }
  const box = await start({
    files: { "signalbox.yml": "pools: { four: 4 }" },
    pipelines: [twoSteps("job", work, { pool: "four" })],
  });
  const boxes = [box, await start({ share: box }), await start({ share: box })];
  for (const runsEach of [5, 2, 8, 3]) {
    for (const each of boxes) await box.finished((await each.trigger("job")).id);
    const wave = boxes.flatMap((each) => Array.from({ length: runsEach }, () => each.trigger("job")));
    for (const { id } of await Promise.all(wave)) expect((await box.finished(id)).state).toBe("succeeded");
    expect(await box.services.db.query("select key from limits where used <> 0 or parked <> 0")).toEqual([]);
  }
  expect(most.seen).toBeLessThanOrEqual(4);
});

test("a task that was claimed by a commit whose reply is lost runs once, as its first attempt", async () => {
  const gates = makeGates();
  const box = await start({
    roles: ["scheduler"],
    pipelines: [twoSteps("job", ({ task }) => gates.pass(task))],
  });
  const proxy = await startProxy(box.env.DATABASE_URL!);
  const worker = await start({ share: box, roles: ["worker"], env: { DATABASE_URL: proxy.url } });
  const { id } = await box.trigger("job");
  await gates.reached("first");
  await expect.poll(() => worker.services.engine.localWorker.places.get("default").isOpen).toBe(true);
  proxy.onReply = (bytes) => {
    if (!bytes.includes("COMMIT")) return;
    proxy.onReply = undefined;
    proxy.refuse()();
  };
  gates.openAll();
  expect((await box.finished(id)).state).toBe("succeeded");
  expect(proxy.onReply).toBeUndefined();
  expect(gates.entered).toEqual(["first", "second"]);
  expect((await box.tasks(id)).second.attempts).toBe(1);
  await worker.app.stop();
  proxy.close();
});
