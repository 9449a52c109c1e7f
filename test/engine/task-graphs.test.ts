import { afterAll, beforeAll, expect, test } from "vitest";
import { pipeline } from "../../src/definitions/typescript-api.ts";
import { SYSTEM } from "../../src/model/permissions.ts";
import { HOUR, MINUTE, SECOND } from "../../src/model/clock.ts";
import { PermanentError } from "../../src/model/errors.ts";
import { cancel, mark } from "../../src/operations/runs/change-run.ts";
import { rerun } from "../../src/operations/reruns/rerun.ts";
import { logs } from "../../src/operations/runs/logs.ts";
import { makeGates } from "../support/gates.ts";
import { startTestSignalbox } from "../support/signalbox.ts";

const gates = makeGates();
const ran: string[] = [];
let broken = true;
const SECRET = "tok+a/b=123";

const pipelines = [
  pipeline({ name: "diamond" }, ({ task }) => {
    const top = task("top", async () => ({ n: 2 }));
    const left = task(
      "left",
      { inputs: { top } },
      async ({ inputs }) => (await gates.pass("left"), inputs.top.n * 10),
    );
    const right = task(
      "right",
      { inputs: { top } },
      async ({ inputs }) => (await gates.pass("right"), inputs.top.n + 1),
    );
    task("join", { inputs: { left, right } }, async ({ inputs }) => inputs.left + inputs.right);
  }),
  pipeline({ name: "mendable" }, ({ task }) => {
    const step = (name, options = {}) =>
      task(name, options, async ({ run }) => (ran.push(`${run.id}:${name}`), name));
    const first = step("first");
    const middle = task("middle", { inputs: { first } }, async ({ checkpoint, inputs }) => {
      const resumedAt = checkpoint.value ?? 0;
      await checkpoint.save(7);
      if (broken) throw new Error("disk full\nmore detail");
      return { resumedAt, read: inputs.first };
    });
    step("last", { needs: [middle] });
    step("beside", { needs: [first] });
    step("tidy", { needs: [middle], if: "always" });
    step("tell", { needs: [middle], if: "failure" });
  }),
  pipeline({ name: "flaky", params: { permanent: { type: "boolean", default: false } } }, ({ task }) => {
    task("try", { retries: 3, retryDelay: "1m" }, async ({ attempt, params }) => {
      if (params.permanent) throw new PermanentError("wrong password");
      if (attempt < 3) throw new Error(`attempt ${attempt} failed`);
    });
  }),
  pipeline({ name: "slow" }, ({ task }) => {
    const work = task("work", { timeout: "1h" }, ({ run, signal }) => gates.pass(`work ${run.id}`, signal));
    task("after", { needs: [work] }, async () => {});
    task("tidy", { needs: [work], if: "always" }, async () => {});
  }),
  pipeline({ name: "leaky", params: { token: { type: "secret" } } }, ({ task }) => {
    const show = task("show", async ({ params, log, progress }) => {
      log(`raw ${params.token} encoded ${encodeURIComponent(params.token)}`);
      progress(`using ${params.token}`);
      return { [params.token]: `Bearer ${params.token}`, nul: "a\0b" };
    });
    task("fail", { needs: [show] }, async ({ params }) => {
      throw new Error(`${"x".repeat(3995)}${params.token}\0${"y".repeat(20_000)}`);
    });
  }),
  pipeline(
    { name: "huge" },
    ({ task }) => void task("talk", { retries: 2 }, async () => "x".repeat(2 ** 21)),
  ),
];

let box;
beforeAll(async () => ((box = await startTestSignalbox({ pipelines })), undefined));
afterAll(() => box.stop());

const statesOf = async (id) =>
  Object.fromEntries(Object.values(await box.tasks(id)).map((task) => [task.name, task.state]));

test("branches run side by side, and the join gets both their values", async () => {
  const { id } = await box.trigger("diamond");
  await gates.reached("left");
  await gates.open("right");
  await expect
    .poll(() => statesOf(id))
    .toEqual({ top: "succeeded", left: "running", right: "succeeded", join: "pending" });
  await gates.open("left");
  expect((await box.finished(id)).state).toBe("succeeded");
  expect((await box.tasks(id)).join.output).toBe(23);
});

test("a failure stops only what needs it, and a rerun keeps results and resumes at the checkpoint", async () => {
  broken = true;
  const { id } = await box.trigger("mendable");
  expect(await box.finished(id)).toMatchObject({ state: "failed", reason: "middle failed: disk full" });
  expect(await statesOf(id)).toEqual({
    first: "succeeded",
    middle: "failed",
    last: "upstream_failed",
    beside: "succeeded",
    tidy: "succeeded",
    tell: "succeeded",
  });

  broken = false;
  ran.length = 0;
  await rerun(box.services, SYSTEM, { runIds: [id] });
  expect(await box.finished(id)).toMatchObject({ state: "succeeded", generation: 2, reason: null });
  expect(ran.sort()).toEqual([`${id}:last`, `${id}:tidy`]);
  expect((await box.tasks(id)).middle.output).toEqual({ resumedAt: 7, read: "first" });
  expect((await statesOf(id)).tell).toBe("skipped");
  const [earlier] = await box.services.db.query("select * from generations where run_id = $1", [id]);
  expect(earlier.tasks).toContainEqual(expect.objectContaining({ name: "middle", state: "failed" }));

  ran.length = 0;
  await rerun(box.services, SYSTEM, { runIds: [id], fromTask: "MIDDLE" });
  await box.finished(id);
  expect(ran.sort()).toEqual([`${id}:last`, `${id}:tidy`]);
  expect((await box.tasks(id)).middle.output.resumedAt).toBe(0);

  ran.length = 0;
  await rerun(box.services, SYSTEM, { runIds: [id] });
  await box.finished(id);
  expect(ran).toContain(`${id}:first`);
});

test("marking the failed task succeeded lets the rest go on", async () => {
  broken = true;
  const { id } = await box.trigger("mendable");
  await box.finished(id);
  await mark(box.services, SYSTEM, { runId: id, task: "middle", state: "succeeded" });
  expect((await box.finished(id)).state).toBe("succeeded");
  expect((await statesOf(id)).last).toBe("succeeded");
});

test("retries back off, doubling, and a permanent error is not retried", async () => {
  const { id } = await box.trigger("flaky");
  const wait = async () => (await box.settle(), (await box.tasks(id)).try.dueAt - box.clock.now());
  const first = await wait();
  expect(first).toBeGreaterThanOrEqual(MINUTE);
  expect(first).toBeLessThanOrEqual(1.2 * MINUTE);
  await box.advance(first - SECOND);
  expect((await box.tasks(id)).try).toMatchObject({
    state: "retrying",
    attempts: 1,
    error: "attempt 1 failed",
  });
  await box.advance(SECOND);
  expect(await wait()).toBeGreaterThanOrEqual(2 * MINUTE);
  await box.advance(3 * MINUTE);
  expect((await box.finished(id)).state).toBe("succeeded");
  expect((await box.tasks(id)).try).toMatchObject({ attempts: 3, error: null });

  const hopeless = await box.trigger("flaky", { params: { permanent: true } });
  expect((await box.finished(hopeless.id)).state).toBe("failed");
  expect((await box.tasks(hopeless.id)).try.attempts).toBe(1);
});

test("a task that returns early because it timed out has not succeeded", async () => {
  const { id } = await box.trigger("slow");
  await gates.reached(`work ${id}`);
  await box.advance(HOUR);
  expect(await box.finished(id)).toMatchObject({
    state: "failed",
    reason: "work failed: Timed out after 1 h.",
  });
});

test("cancel stops the work and still runs the clean-up", async () => {
  const { id } = await box.trigger("slow");
  await gates.reached(`work ${id}`);
  await cancel(box.services, SYSTEM, { runId: id });
  expect((await box.finished(id)).state).toBe("cancelled");
  expect(await statesOf(id)).toEqual({ work: "cancelled", after: "cancelled", tidy: "succeeded" });
});

test("a running run is stopped before its rerun starts, and asking twice makes one rerun", async () => {
  const { id } = await box.trigger("slow");
  await gates.reached(`work ${id}`);
  const results = await Promise.all([1, 2].map(() => rerun(box.services, SYSTEM, { runIds: [id] })));
  expect(results.filter((result) => result.repeated)).toHaveLength(1);
  await expect.poll(() => gates.entered.filter((name) => name === `work ${id}`).length).toBe(2);
  await gates.open(`work ${id}`);
  expect(await box.finished(id)).toMatchObject({ state: "succeeded", generation: 2 });
});

test("a secret parameter reaches the task and no table, even where text is cut in its middle", async () => {
  const { id } = await box.trigger("leaky", { params: { token: SECRET } });
  await box.finished(id);
  await box.settle();
  const { db } = box.services;
  expect((await logs(box.services, SYSTEM, { runId: id, task: "show" })).text).toBe(
    "raw [redacted] encoded [redacted]\n",
  );
  expect((await box.tasks(id)).show).toMatchObject({
    output: { "[redacted]": "Bearer [redacted]", nul: "a\0b" },
    progress: { text: "using [redacted]" },
  });
  for (const { tablename } of await db.query("select tablename from pg_tables where schemaname = 'public'")) {
    const rows = JSON.stringify(await db.query(`select t::text from ${tablename} t`));
    expect(rows, tablename).not.toMatch(/tok\+a|tok%2B/);
  }
});

test("an output past the limit fails its task at once, with the sizes", async () => {
  const { id } = await box.trigger("huge");
  expect((await box.finished(id)).reason).toMatch(/2049 KiB, and the limit is 1024 KiB/);
});

test("one refused trigger does not take its batch down with it", async () => {
  const results = await Promise.allSettled([
    box.trigger("huge"),
    box.trigger("hgue"),
    box.trigger("huge", { idempotencyKey: "k" }),
    box.trigger("huge", { idempotencyKey: "k" }),
  ]);
  expect(results.map((result) => result.status)).toEqual(["fulfilled", "rejected", "fulfilled", "fulfilled"]);
  expect(results[1].reason.message).toBe('There is no pipeline "hgue". Did you mean "huge"?');
  expect(results[2].value.id).toBe(results[3].value.id);
});

test("hundreds of keyed triggers, with repeats and a bad one among them, take a few commits", async () => {
  const { engine } = box.services;
  const before = engine.commits;
  const asked = Array.from({ length: 256 }, (_, index) =>
    box.trigger(index === 100 ? "nothing" : "flaky", {
      idempotencyKey: `key ${index % 8}`,
      params: { permanent: true },
    }),
  );
  const results = await Promise.allSettled(asked);
  expect(engine.commits - before).toBeLessThan(12);
  const ids = results.flatMap((result) => (result.status === "fulfilled" ? [result.value.id] : []));
  expect([ids.length, new Set(ids).size]).toEqual([255, 8]);
});
