import { afterAll, beforeAll, expect, onTestFinished, test } from "vitest";
import { startReplica } from "../../scripts/replica.ts";
import { MINUTE } from "../../src/model/clock.ts";
import { begin, isAlive, runTask } from "../jobs/project.ts";
import { startTestSignalbox, type TestSignalbox, writeFiles } from "../support/signalbox.ts";
import { codeFile, marked, release } from "./code.ts";

const WAITS =
  "async ({ params }) => { mark(params.text); await until(params.text + '-go'); return process.pid; }";
const names = (prefix: string, count: number) =>
  Array.from({ length: count }, (_, index) => `${prefix}-${index}`);
const CODE = codeFile({
  bystander: WAITS,
  careless: [
    { idempotent: true },
    `async (context) => {
      const { text } = context.params;
      if (text === "rejects") return void Promise.reject(new Error("nobody awaited me"));
      if (text === "throws") return setTimeout(() => { throw new Error("from a timer"); }), sleep(60_000, 0, { signal: context.signal });
      if (text === "exits") process.exit(0);
      if (text === "misreads") {
        // Where the driver throws for a cell of over 512 MB.
        const client = await context.db.client.acquireConnection();
        client.connection.once("dataRow", () => { throw new Error("too long for a string"); });
        return client.query("select 1");
      }
      return (${WAITS})(context);
    }`,
  ],
  crashes: [
    { idempotent: true },
    `async ({ params, attempt }) => {
      mark(params.text + attempt);
      await until(params.text + "-go");
      if (params.text === "culprit") process.kill(process.pid, "SIGKILL");
    }`,
  ],
  leaks:
    "() => { const kept = []; for (;;) if (kept.length < 70) kept.push(Buffer.alloc(10 * 2 ** 20, 1)); }",
  blocks: [
    { timeout: "1m", retries: 1, retryDelay: "0s" },
    `async ({ attempt, sql }) => {
      if (attempt > 1) return sql.query("select from pg_stat_activity where datname = current_database() and query like 'select pg_sleep(600)%'");
      void sql.query("select pg_sleep(600)");
      while ((await sql.query("select from pg_stat_activity where datname = current_database() and query like 'select pg_sleep(600)%'")).length === 0);
      mark("sleeper", spawn("sleep", ["600"]).pid);
      mark("blocks");
      for (;;);
    }`,
  ],
  deaf: `async (context) => {
    if (context.params.text) return (${WAITS})(context);
    mark("deaf");
    while (await context.sql.query("select 1").catch(() => false)) await sleep(20);
    mark("fenced");
    await new Promise(() => {});
  }`,
  replaced: [
    { idempotent: true },
    `async (context) => {
      if (context.params.text) return (${WAITS})(context);
      if (context.attempt === 1) await new Promise(() => mark("replaced"));
    }`,
  ],
  hogs: `({ db, params }) => db.transaction(() => (mark("hog-" + params.id), until("hogs-go")))`,
  wanders: `() => { process.chdir("/"); return process.pid; }`,
  litters: `() => { setInterval(() => {}, 1000); return process.pid; }`,
  ...Object.fromEntries(names("short", 40).map((name) => [name, "() => process.pid"])),
  ...Object.fromEntries(names("long", 6).map((name) => [name, WAITS])),
});

let box: TestSignalbox;

beforeAll(async () => {
  box = await startTestSignalbox({
    servers: true,
    files: { "pipelines/code.ts": CODE },
    env: { SIGNALBOX_CODE_MEMORY: "700" },
  });
});
afterAll(() => box.stop());

/** A task that is running by the time this returns, and must then end well at its first attempt. */
async function running(pipeline: string, text: string, on = box) {
  const run = await begin(on, pipeline, { text });
  const pid = await marked(on, text);
  async function endsWell() {
    await release(on, `${text}-go`);
    await on.finished(run.id);
    expect(await run.task()).toMatchObject({ state: "succeeded", attempts: 1, output: pid });
  }
  return { ...run, pid, endsWell };
}

test("short tasks of many pipelines take turns in a few children, but not in one with leftovers", async () => {
  const wandered = (await runTask(box, "wanders")).output;
  expect((await runTask(box, "short-0")).output).not.toBe(wandered);
  const littered = (await runTask(box, "litters")).output;
  const pids = new Set();
  for (const name of names("short", 40)) pids.add((await runTask(box, name)).output);
  expect(pids.size).toBeLessThan(3);
  expect(pids).not.toContain(littered);
});

test("long tasks of more pipelines than the pool's usual size all run at once, each in its own child", async () => {
  const runs = await Promise.all(names("long", 6).map((name) => running(name, name)));
  expect(new Set(runs.map(({ pid }) => pid)).size).toBe(6);
  await Promise.all(runs.map((run) => run.endsWell()));
});

test.each([
  ["rejects", "nobody awaited me"],
  ["throws", "from a timer"],
  ["misreads", "too long for a string"],
  ["exits", "The code called process.exit(0). Return or throw instead."],
])("a task that %s fails once, and another in the same child goes on", async (text, error) => {
  const neighbour = await running("careless", `beside-${text}`);
  expect(await runTask(box, "careless", { text })).toMatchObject({ state: "failed", attempts: 1, error });
  await neighbour.endsWell();
  await expect.poll(() => isAlive(neighbour.pid)).toBe(false);
});

test("after a crash, the tasks that shared the child start again apart, so that only its cause fails", async () => {
  const [innocent, culprit] = [
    await begin(box, "crashes", { text: "innocent" }),
    await begin(box, "crashes", { text: "culprit" }),
  ];
  expect(await marked(box, "innocent1")).toBe(await marked(box, "culprit1"));
  await release(box, "culprit-go");
  await marked(box, "innocent2");
  expect(await culprit.ended(0)).toMatchObject({
    state: "failed",
    attempts: 2,
    error: expect.stringContaining("SIGKILL"),
  });
  await release(box, "innocent-go");
  expect(await innocent.ended(0)).toMatchObject({ state: "succeeded", attempts: 2, failures: 0 });
});

test("a leak outside the heap ends its own task alone", async () => {
  const bystander = await running("bystander", "beside-leak");
  expect((await runTask(box, "leaks")).error).toContain("used more than 700 MiB of memory");
  await bystander.endsWell();
});

test("tasks that hold all of their connections keep neither the server nor another pipeline waiting", async () => {
  const hogs = await Promise.all(names("", 12).map((_, id) => begin(box, "hogs", { id })));
  const held =
    "select from pg_stat_activity where datname = current_database() and application_name like 'signalbox-code-%' and state = 'idle in transaction'";
  await expect.poll(() => box.services.db.query(held)).toHaveLength(10);
  expect((await runTask(box, "short-0")).state).toBe("succeeded");
  await release(box, "hogs-go");
  for (const { id } of hogs) expect((await box.finished(id)).state).toBe("succeeded");
});

test("code that will not stop is ended, with its statement and subprocess, before its retry and after its neighbours", async () => {
  const neighbour = await running("deaf", "beside-deaf");
  const [blocks, deaf] = [await begin(box, "blocks"), await begin(box, "deaf")];
  const pids = await Promise.all(["blocks", "sleeper", "deaf"].map((name) => marked(box, name)));
  await deaf.cancel();
  await box.advance(MINUTE);
  expect(await blocks.ended(0)).toMatchObject({ state: "succeeded", attempts: 2, output: [] });
  await marked(box, "fenced");
  expect([pids.map(isAlive), (await deaf.task()).state]).toEqual([[false, false, true], "running"]);
  await neighbour.endsWell();
  expect([(await deaf.ended(0)).state, isAlive(neighbour.pid)]).toEqual(["cancelled", false]);
});

test("code that will not stop after losing its lease does not wait for its neighbours, since its retry is under way", async () => {
  const neighbour = await running("replaced", "beside-replaced");
  const run = await begin(box, "replaced");
  expect(await marked(box, "replaced")).toBe(neighbour.pid);
  await box.services.db.query("update tasks set worker = 'gone' where run_id = $1", [run.id]);
  await expect.poll(() => isAlive(neighbour.pid)).toBe(false);
  await release(box, "beside-replaced-go");
  expect(await neighbour.ended(0)).toMatchObject({ state: "succeeded", failures: 0 });
});

async function apart(env = {}) {
  const files = {
    "pipelines/code.ts": codeFile({
      waits: WAITS,
      spins: `() => { mark("sleeper", spawn("sleep", ["600"]).pid); mark("spins"); for (;;); }`,
    }),
  };
  const scheduler = await startTestSignalbox({ servers: true, now: "real", roles: ["scheduler"], files });
  onTestFinished(() => scheduler.stop());
  const lines: string[] = [];
  const worker = startReplica({
    env: { ...scheduler.env, SIGNALBOX_DRAIN: "1m", ...env },
    role: "worker",
    onLine: (line) => lines.push(line),
  });
  onTestFinished(() => worker.signal("SIGKILL"));
  await worker.ready;
  return { scheduler, worker, lines };
}

test("children outlast the signals of a drain, but not a worker that is killed", async () => {
  const { scheduler, worker, lines } = await apart();
  const waits = await running("waits", "draining", scheduler);
  await begin(scheduler, "spins");
  const pids = [await marked(scheduler, "spins"), await marked(scheduler, "sleeper")];
  // As a service manager does. A signal to the worker's group would not even reach the child, which leads its own.
  worker.signal("SIGTERM");
  for (const signal of ["SIGTERM", "SIGINT"]) process.kill(-waits.pid, signal);
  await expect.poll(() => lines.join()).toContain("Draining");
  await waits.endsWell();
  await worker.end("SIGKILL");
  await expect.poll(() => [...pids, waits.pid].filter(isAlive)).toEqual([]);
});

test("what a definition file leaves uncaught, or a late process.exit, is logged and stops no task", async () => {
  const { scheduler, worker, lines } = await apart({ TOKEN: "hunter2-hunter2" });
  const waits = await running("waits", "beside-reload", scheduler);
  await writeFiles(scheduler.dir, {
    "pipelines/careless.ts": `import { createReadStream } from "node:fs";
      void Promise.reject(new Error("nobody awaited " + process.env.TOKEN));
      createReadStream(new URL("missing.csv", import.meta.url));
      setTimeout(() => { throw new Error("from a timer"); });
      setTimeout(process.exit, 200);`,
  });
  worker.signal("SIGHUP");
  const caught = () => lines.filter((line) => line.includes("Nothing caught this error")).join();
  for (const cause of ["nobody awaited", "missing.csv", "from a timer", "called process.exit"])
    await expect.poll(caught).toContain(cause);
  expect(caught()).not.toContain("hunter2");
  await waits.endsWell();
  expect(await worker.end()).toBe(0);
});

test("a frozen worker's code does not run on past its lease", async () => {
  const { scheduler, worker } = await apart({ SIGNALBOX_LEASE: "4s" });
  const { pid } = await running("waits", "frozen", scheduler);
  worker.signal("SIGSTOP");
  await expect.poll(() => isAlive(pid)).toBe(false);
});
