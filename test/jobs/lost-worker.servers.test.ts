import { type ChildProcess, spawn } from "node:child_process";
import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { afterAll, afterEach, beforeAll, expect, test } from "vitest";
import { REMOTE_TYPES } from "../support/platforms/remote-types.ts";
import type { StandIn } from "../support/platforms/stand-in.ts";
import { startTestSignalbox, type TestSignalbox } from "../support/signalbox.ts";
import { begin, isAlive, projectOf } from "./project.ts";

const MAIN = join(import.meta.dirname, "../../src/main.ts");
const SLOWLY = { timeout: 90_000, interval: 100 };

let box: TestSignalbox;
const platforms = new Map<string, StandIn>();
const workers: ChildProcess[] = [];

beforeAll(async () => {
  for (const type of REMOTE_TYPES) platforms.set(type.name, await type.standIn().up());
  const connections = Object.fromEntries(
    [...platforms].map(([name, platform]) => [name, platform.connection]),
  );
  const jobs = {
    ...Object.fromEntries(
      REMOTE_TYPES.map(({ name, job }) => [name, { ...job, retries: 2, retryDelay: "0s" }]),
    ),
    script: { script: `sh -c 'trap "" TERM; sleep 600' & echo $$ $! > pids; wait` },
  };
  box = await startTestSignalbox({
    files: projectOf(jobs, { connections }),
    servers: true,
    now: "real",
    roles: ["scheduler"],
    env: { SIGNALBOX_LEASE: "4s" },
  });
});
afterEach(() => {
  for (const worker of workers.splice(0)) worker.kill("SIGKILL");
});
afterAll(async () => {
  await box.stop();
  for (const platform of platforms.values()) await platform.down();
});

function startWorker(): ChildProcess {
  const command = ["--import", "tsx", MAIN, "start", "--role", "worker"];
  const worker = spawn(process.execPath, command, { env: box.env, stdio: "ignore" });
  workers.push(worker);
  return worker;
}

/** Has every type's job begun on its platform, with the worker still waiting to hear of it. */
async function startAllUnanswered() {
  const started = [];
  for (const type of REMOTE_TYPES) {
    const platform = platforms.get(type.name)!;
    platform.nextStartReply = "withheld";
    const before = platform.jobs.length;
    started.push({
      type,
      platform,
      run: await begin(box, type.name),
      jobs: () => platform.jobs.slice(before),
    });
  }
  for (const { jobs } of started) await expect.poll(jobs, SLOWLY).toHaveLength(1);
  return started;
}

async function expectTakenOver(started: Awaited<ReturnType<typeof startAllUnanswered>>) {
  for (const { type, run } of started) {
    const expected = type.findsItsJob
      ? { state: "running", worker: null, link: expect.any(String) }
      : { state: "failed", error: expect.stringMatching(/^Outcome unknown/) };
    await expect
      .poll(run.task, { ...SLOWLY, message: type.name })
      .toMatchObject({ ...expected, attempts: 1 });
  }
}

async function expectOneStartEach(started: Awaited<ReturnType<typeof startAllUnanswered>>) {
  for (const { platform, jobs } of started) platform.succeed(jobs()[0]!);
  for (const { type, run, jobs } of started) {
    const state = type.findsItsJob ? "succeeded" : "failed";
    await expect.poll(run.task, { ...SLOWLY, message: type.name }).toMatchObject({ state, attempts: 1 });
    expect(jobs(), type.name).toHaveLength(1);
  }
}

test("a worker killed after starting leaves no process behind, and no remote job starts twice", async () => {
  const worker = startWorker();
  const script = await begin(box, "script");
  const started = await startAllUnanswered();
  const file = join(box.dir, "pids");
  await expect.poll(() => existsSync(file) && readFileSync(file, "utf8")).toMatch(/\d\n/);
  const pids = readFileSync(file, "utf8").split(" ").map(Number);
  expect(pids.map(isAlive)).toEqual([true, true]);

  worker.kill("SIGKILL");
  await expect.poll(() => pids.map(isAlive)).toEqual([false, false]);
  startWorker();
  await expectTakenOver(started);
  await expectOneStartEach(started);
  expect(await script.task()).toMatchObject({
    state: "failed",
    error: expect.stringMatching(/outcome unknown/i),
  });
}, 240_000);

test("a worker that freezes past its lease is taken over, and what it writes on waking is refused", async () => {
  const frozen = startWorker();
  const started = await startAllUnanswered();
  frozen.kill("SIGSTOP");
  startWorker();
  await expectTakenOver(started);

  // It now hears that its Lambda and HTTP calls succeeded, and tries to report them and the handles of the rest.
  for (const { type, platform, jobs } of started) {
    if (!type.findsItsJob) platform.succeed(jobs()[0]!);
    platform.releaseReplies();
  }
  frozen.kill("SIGCONT");
  await sleep(2000);
  await expectTakenOver(started);
  for (const { type, jobs } of started)
    if (type.findsItsJob) expect(jobs()[0]!.state, type.name).toBe("running");
  await expectOneStartEach(started);
}, 240_000);
