import { afterAll, afterEach, beforeAll, describe, expect, test } from "vitest";
import { SYSTEM } from "../../src/model/permissions.ts";
import { mark } from "../../src/operations/runs/change-run.ts";
import { REMOTE_TYPES } from "../support/platforms/remote-types.ts";
import type { StandIn } from "../support/platforms/stand-in.ts";
import { startTestSignalbox, type TestSignalbox } from "../support/signalbox.ts";
import { begin, HOSTILE, projectOf } from "./project.ts";

// What every remote type must do. The cases that kill a worker are in lost-worker.servers.test.ts.

let box: TestSignalbox;
const platforms = new Map<string, StandIn>();

beforeAll(async () => {
  const clock = { now: () => box.clock.now() };
  for (const type of REMOTE_TYPES) platforms.set(type.name, await type.standIn(clock).up());
  const connections = Object.fromEntries(
    [...platforms].map(([name, platform]) => [name, platform.connection]),
  );
  const jobs = REMOTE_TYPES.flatMap(({ name, job }) => [
    [name, job],
    [`${name}-retried`, { ...job, retries: 2, retryDelay: "1s" }],
    [`${name}-timed`, { ...job, timeout: "10m" }],
    [`${name}-timed-retried`, { ...job, timeout: "10m", retries: 2, retryDelay: "1s" }],
    [`${name}-with-secret`, { ...job, env: { TOKEN: { env: "JOB_TOKEN" } } }],
  ]);
  box = await startTestSignalbox({
    files: projectOf(Object.fromEntries(jobs), { connections }),
    env: { JOB_TOKEN: "a-job-token" },
  });
});

afterAll(async () => {
  await box.stop();
  for (const platform of platforms.values()) await platform.down();
});

describe.each(REMOTE_TYPES)("$name", (type) => {
  let platform: StandIn;
  beforeAll(() => void (platform = platforms.get(type.name)!));
  afterEach(() => {
    platform.refusesCredentials = false;
    expect(platform.malformed).toEqual([]);
    expect(Math.max(0, ...platform.startsByKey().values())).toBeLessThan(2);
  });

  async function started(pipeline: string, params = {}) {
    const before = platform.jobs.length;
    const run = await begin(box, pipeline, params);
    await run.until(() => platform.jobs.length > before, 1000);
    return { run, job: platform.jobs[before]!, starts: () => platform.jobs.length - before };
  }

  test("succeeds when the job does, and not before", async () => {
    const { run, job, starts } = await started(type.name);
    if (type.tracked) {
      await run.suspended();
      await box.advance(60_000);
      await box.settle();
    }
    expect(await run.task()).toMatchObject({ state: "running", ...(type.tracked && { worker: null }) });
    platform.succeed(job);
    const task = await run.ended();
    expect(task).toMatchObject({ state: "succeeded", attempts: 1 });
    if (!type.name.startsWith("http")) expect(task.link).toMatch(/^https?:\/\//);
    expect(starts()).toBe(1);
  });

  test("fails with the job's own cause on the first line", async () => {
    const { run, job } = await started(type.name);
    platform.fail(job, "connection refused by warehouse-2");
    const task = await run.ended();
    expect(task.state).toBe("failed");
    expect(task.error!.split("\n")[0]).toContain("connection refused by warehouse-2");
  });

  test("starts a new job for a retry", async () => {
    const { run, job, starts } = await started(`${type.name}-retried`);
    platform.fail(job, "flaky");
    await run.until(() => starts() === 2);
    platform.succeed(platform.jobs.at(-1)!);
    expect(await run.ended()).toMatchObject({ state: "succeeded", attempts: 2 });
  });

  test("is cancelled, and stops the job where the platform can", async () => {
    const { run, job } = await started(type.name);
    if (type.tracked) await run.suspended();
    await run.cancel();
    expect((await run.ended()).state).toBe("cancelled");
    expect(job.state).toBe(type.tracked ? "stopped" : "running");
  });

  test("times out, and stops the job where the platform can", async () => {
    const { run, job } = await started(`${type.name}-timed`);
    if (type.tracked) await run.suspended();
    await box.advance(600_000);
    expect(await run.ended()).toMatchObject({ state: "failed", error: expect.stringMatching(/timed out/i) });
    expect(job.state).toBe(type.tracked ? "stopped" : "running");
  });

  test("waits out a platform that is down at the start, and says so", async () => {
    const before = platform.jobs.length;
    await platform.down();
    const run = await begin(box, type.name);
    await run.until(async () => (await run.task()).waitingFor?.includes("ECONNREFUSED"), 1000);
    await box.advance(20_000);
    await box.settle();
    await platform.up();
    await run.until(() => platform.jobs.length > before, 2000);
    platform.succeed(platform.jobs.at(-1)!);
    expect(await run.ended()).toMatchObject({ state: "succeeded", attempts: 1 });
    expect(platform.jobs.length).toBe(before + 1);
  });

  if (!type.tracked) {
    test("does not retry after a timeout, since the job could not be stopped, and says that it may be running", async () => {
      const { run, starts } = await started(`${type.name}-timed-retried`);
      await box.advance(600_000);
      await run.until(async () => (await run.task()).error);
      expect(await run.task()).toMatchObject({
        state: "failed",
        attempts: 1,
        error: expect.stringMatching(/^Timed out.*may still be running/s),
      });
      expect(starts()).toBe(1);
    });
  }

  if (type.tracked) {
    test("keeps trying to stop a job while its credentials are refused, and retries only once it has", async () => {
      const { run, job, starts } = await started(`${type.name}-timed-retried`);
      await run.suspended();
      platform.refusesCredentials = true;
      await box.advance(600_000);
      for (let minute = 0; minute < 3; minute++) await box.advance(60_000).then(box.settle);
      expect(await run.task()).toMatchObject({
        state: "running",
        attempts: 1,
        waitingFor: expect.stringMatching(/may still be running/),
      });
      platform.refusesCredentials = false;
      await run.until(() => starts() === 2);
      expect(job.state).toBe("stopped");
      platform.succeed(platform.jobs.at(-1)!);
      expect((await run.ended()).state).toBe("succeeded");
    });

    test("gives up on a stop that is refused once a person marks the run", async () => {
      const { run, job } = await started(type.name);
      await run.suspended();
      platform.refusesCredentials = true;
      await run.cancel();
      await box.advance(60_000).then(box.settle);
      expect((await box.run(run.id)).state).toBe("running");
      await mark(box.services, SYSTEM, { runId: run.id, state: "failed" });
      expect((await run.ended()).error).toMatch(/may still be running/);
      platform.succeed(job);
    });

    test("keeps track of a job while the worker cannot read one of the task's secrets", async () => {
      const { run, job } = await started(`${type.name}-with-secret`);
      await run.suspended();
      delete box.env.JOB_TOKEN;
      await box.advance(60_000).then(box.settle);
      box.env.JOB_TOKEN = "a-job-token";
      expect(await run.task()).toMatchObject({
        state: "running",
        waitingFor: expect.stringMatching(/JOB_TOKEN/),
      });
      platform.succeed(job);
      expect(await run.ended()).toMatchObject({ state: "succeeded", attempts: 1 });
    });

    test("keeps track of the job through an outage of hours", async () => {
      const { run, job, starts } = await started(type.name);
      await run.suspended();
      await platform.down();
      await box.advance(3 * 3_600_000);
      await run.until(async () => (await run.task()).waitingFor?.includes("No answer"));
      platform.succeed(job);
      await platform.up();
      expect(await run.ended()).toMatchObject({ state: "succeeded", attempts: 1 });
      expect(starts()).toBe(1);
    });
  }

  test(`${type.findsItsJob ? "finds its job" : "fails as outcome unknown"} when the start's reply is lost`, async () => {
    platform.nextStartReply = "lost";
    const { run, job, starts } = await started(`${type.name}-retried`);
    platform.succeed(job);
    const ending = type.findsItsJob
      ? { state: "succeeded" }
      : { state: "failed", error: expect.stringMatching(/^Outcome unknown/) };
    expect(await run.ended()).toMatchObject({ ...ending, attempts: 1 });
    expect(starts()).toBe(1);
  });

  if (type.findsItsJob) {
    test("goes on looking for a job whose start got no reply, while its credentials are refused", async () => {
      platform.nextStartReply = "lost";
      const { run, job } = await started(type.name);
      await run.suspended();
      platform.refusesCredentials = true;
      await box.advance(60_000).then(box.settle);
      platform.refusesCredentials = false;
      platform.succeed(job);
      expect(await run.ended()).toMatchObject({ state: "succeeded", attempts: 1 });
    });

    test("stops a job whose start it never heard back from", async () => {
      platform.nextStartReply = "lost";
      const { run, job, starts } = await started(type.name);
      await run.cancel();
      expect((await run.ended()).state).toBe("cancelled");
      expect([job.state, starts()]).toEqual(["stopped", 1]);
    });
  }

  test("hands over awkward text unchanged", async () => {
    // Oozie would expand this much of it, and its own tests show that it is refused.
    const text = type.name === "oozie" ? HOSTILE.replace("${HOME}", "") : HOSTILE;
    const { run, job } = await started(type.name, { text });
    platform.succeed(job);
    await run.ended();
    expect(type.textOf(job)).toBe(text);
  });
});
