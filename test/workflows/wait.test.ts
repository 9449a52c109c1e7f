import { readFileSync } from "node:fs";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { join } from "node:path";
import { afterAll, beforeAll, expect, test } from "vitest";
import { HOUR, later, MINUTE } from "../../src/model/clock.ts";
import { SYSTEM } from "../../src/model/permissions.ts";
import { pause } from "../../src/operations/pauses/pause.ts";
import { rerun } from "../../src/operations/reruns/rerun.ts";
import { why } from "../../src/operations/runs/runs.ts";
import { begin, projectOf, runTask } from "../jobs/project.ts";
import { startTestSignalbox, type TestSignalbox, writeFiles } from "../support/signalbox.ts";

let box: TestSignalbox;
let answer: [number, object?] = [404];
const asked: string[] = [];
const server = createServer((request, response) => {
  asked.push(request.url!);
  response.writeHead(answer[0], { "content-type": "application/json" }).end(JSON.stringify(answer[1]));
});

beforeAll(async () => {
  await new Promise<void>((resolve) => server.listen(0, "127.0.0.1", resolve));
  const url = `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
  const env = { NAME: "{{ params.text }}" };
  const file = { script: 'echo x >> "$NAME.checks"; cat "$NAME" > "$SIGNALBOX_OUTPUT"', every: "5m" };
  const timed = (onTimeout: string, wait: object = file) => ({
    tasks: {
      job: { wait: { ...wait, onTimeout }, env, timeout: "12m", retries: 2 },
      next: { needs: ["job"], script: "true" },
    },
  });
  const jobs = {
    span: { wait: "10m" },
    time: { timezone: "Asia/Tokyo", tasks: { job: { wait: { until: "{{ params.text }}" } } } },
    file: { wait: file, env, pool: "one" },
    hog: { script: "until test -e free; do sleep 0.05; done", pool: "one" },
    command: { wait: { script: 'eval "$NAME"', maxErrors: 2 }, env },
    strict: { wait: { script: "exit 1", notYet: [3], maxErrors: 1 } },
    hung: { wait: { script: "sleep 600", checkTimeout: "50ms", maxErrors: 1 } },
    fail: timed("fail"),
    skip: timed("skip"),
    "skip-run": timed("skip-run"),
    erring: timed("skip", { http: url, maxErrors: 100 }),
    url: {
      wait: { http: { connection: "api", url: "/files/{{ params.text }}" }, reply: { field: "state" } },
    },
    many: { tasks: { job: { forEach: [...Array(60).keys()], wait: "1h", pool: "one" } } },
    quick: { script: "true", pool: "one" },
  };
  const settings = { pools: { one: 1 }, connections: { api: { type: "http", url } } };
  box = await startTestSignalbox({ files: projectOf(jobs, settings) });
});
afterAll(async () => {
  await box.stop();
  server.close();
});

const checksOf = (name: string) => readFileSync(join(box.dir, `${name}.checks`), "utf8").length / 2;
const reasonOf = async (runId: number) => JSON.stringify(await why(box.services, SYSTEM, { runId }));

async function waiting(pipeline: string, text = pipeline) {
  const run = await begin(box, pipeline, { text });
  await run.suspended();
  await box.settle();
  return run;
}

async function pass(time: number) {
  await box.advance(time);
  await box.settle();
}

test("a wait for a duration ends on time, also across a restart", async () => {
  const run = await waiting("span");
  await pass(9 * MINUTE);
  await box.restart();
  await box.settle();
  expect(await run.task()).toMatchObject({ state: "running", worker: null, attempts: 1 });
  await pass(MINUTE);
  expect((await run.task()).state).toBe("succeeded");
});

test("a time is read in the run's zone, and one that has passed or makes no sense ends the wait at once", async () => {
  const run = await waiting("time", "18:00");
  expect(await run.task()).toMatchObject({ dueAt: new Date("2027-02-01T09:00Z") });
  expect(await reasonOf(run.id)).toContain("18:00 Asia/Tokyo");
  await run.cancel();
  expect((await run.ended(0)).state).toBe("cancelled");
  expect((await runTask(box, "time", { text: "2027-02-01T08:00" })).state).toBe("succeeded");
  expect((await runTask(box, "time", { text: "soon" })).error).toContain("Give a duration");
});

test("a script is checked until it succeeds, and why quotes the last check", async () => {
  const run = await waiting("file", "landed");
  expect(await run.task()).toMatchObject({ worker: null, holds: [] });
  expect(await reasonOf(run.id)).toMatch(/to succeed \(last check: cat: landed: No such file/);
  await pass(4 * MINUTE);
  expect(checksOf("landed")).toBe(1);
  await pass(MINUTE);
  await writeFiles(box.dir, { landed: "42" });
  await pass(5 * MINUTE);
  expect(await run.task()).toMatchObject({ state: "succeeded", output: 42, attempts: 1 });
  expect((await run.log()).match(/^Check \d+/gm)).toEqual(["Check 1", "Check 3"]);
});

test("a check waits for a place in its pool, and a cancel takes it out of the line", async () => {
  const [kept, dropped] = [await waiting("file", "kept"), await waiting("file", "dropped")];
  const hog = await begin(box, "hog");
  await hog.until(async () => (await hog.task()).state === "running", 0);
  await box.advance(5 * MINUTE);
  await dropped.until(async () => (await dropped.task()).parkedOn && (await kept.task()).parkedOn, 0);
  expect(await reasonOf(kept.id)).toContain("to check again: the pool one has 1 of its 1 places taken");
  await dropped.cancel();
  expect((await dropped.ended(0)).state).toBe("cancelled");
  await writeFiles(box.dir, { kept: "1", free: "" });
  expect((await kept.ended(0)).state).toBe("succeeded");
  expect([checksOf("kept"), checksOf("dropped")]).toEqual([2, 1]);
  expect(await box.services.db.query("select key from limits where used <> 0 or parked <> 0")).toEqual([]);
});

test("a pause holds the checks, and the wait looks again before it times out", async () => {
  const run = await waiting("fail", "paused");
  await pause(box.services, SYSTEM, {
    kind: "pipeline",
    target: "fail",
    until: later(box.clock.now(), HOUR),
  });
  await pass(5 * MINUTE);
  await pass(30 * MINUTE);
  expect([checksOf("paused"), (await run.task()).state]).toEqual([1, "running"]);
  await writeFiles(box.dir, { paused: "1" });
  await pass(HOUR);
  expect((await run.ended(0)).state).toBe("succeeded");
});

test.each([
  ["fail", "failed", "failed", "upstream_failed"],
  ["skip", "succeeded", "skipped", "skipped"],
  ["skip-run", "skipped", "skipped", "skipped"],
])("with onTimeout: %s, the run ends as %s and the wait is not retried", async (name, state, own, below) => {
  const run = await waiting(name);
  await pass(12 * MINUTE);
  expect((await box.finished(run.id)).state).toBe(state);
  const { job, next } = await box.tasks(run.id);
  expect([job!.state, job!.attempts, next!.state, checksOf(name)]).toEqual([own, 1, below, 2]);
  expect(job!.error).toMatch(/^Timed out after 12 min waiting for .*No such file/);

  await writeFiles(box.dir, { [name]: "1" });
  await rerun(box.services, SYSTEM, { runIds: [run.id] });
  await box.settle();
  expect((await box.tasks(run.id)).next!.state).toBe("succeeded");
});

test("a timeout does not skip a wait whose checks are failing", async () => {
  answer = [500];
  const run = await waiting("erring");
  await pass(12 * MINUTE);
  expect(await run.ended(0)).toMatchObject({
    state: "failed",
    error: expect.stringContaining("answered 500"),
  });
});

test("a broken or hung script fails the wait with its cause", async () => {
  const missing = await runTask(box, "command", { text: "no-such-tool" });
  expect(missing.error).toMatch(/^The check failed: .*no-such-tool: command not found/);
  const crashing = await waiting("command", `'${process.execPath}' -e 'null.x'`);
  expect((await crashing.task()).waitingFor).toContain("last check failed: TypeError");
  await pass(MINUTE);
  expect((await crashing.task()).error).toMatch(/^The check failed 2 times in a row: TypeError/);
  expect((await runTask(box, "strict")).error).toBe("The check failed: exit code 1");
  expect((await runTask(box, "hung")).error).toMatch(/stopped after .* \(checkTimeout\)/);
});

test("a URL is asked until its reply says so, a passing error is borne, and a 401 is not", async () => {
  answer = [404];
  const run = await waiting("url", "a/b");
  expect(asked.at(-1)).toBe("/files/a%2Fb");
  for (answer of [[502], [200, { state: "building" }]] as (typeof answer)[]) await pass(MINUTE);
  expect((await run.task()).waitingFor).toBe("api to be ready (last check: state is building)");
  answer = [200, { state: "done" }];
  await pass(MINUTE);
  expect((await run.task()).output).toEqual({ state: "done" });
  answer = [401, { error: "bad token" }];
  expect((await runTask(box, "url")).error).toMatch(/answered 401: bad token/);
});

test("many waits in a pool of one hold no worker and no place", async () => {
  const { id } = await box.trigger("many");
  await box.settle();
  const items = await box.services.db.query(
    "select from tasks where run_id = $1 and name like '%]' and state = 'running' and worker is null",
    [id],
  );
  expect(items).toHaveLength(60);
  expect((await runTask(box, "quick")).state).toBe("succeeded");
  await pass(HOUR);
  expect((await box.finished(id)).state).toBe("succeeded");
});
