import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from "vitest";
import { airflowJob } from "../../src/execution/jobs/airflow/airflow.ts";
import type { JsonObject } from "../../src/model/json.ts";
import { SYSTEM } from "../../src/model/permissions.ts";
import { rerun } from "../../src/operations/reruns/rerun.ts";
import { awsConnectionTo } from "../support/platforms/lambda.ts";
import { AirflowStandIn } from "../support/platforms/airflow.ts";
import { startTestSignalbox, type TestSignalbox } from "../support/signalbox.ts";
import { begin, following, projectOf, runTask } from "./project.ts";

describe.each([3, 2] as const)("Airflow %i", (version) => {
  let box: TestSignalbox;
  const airflow = new AirflowStandIn(version, { now: () => box.clock.now() });
  const job = (settings: object) => ({ airflow: { connection: "airflow", dag: "nightly", ...settings } });

  beforeAll(async () => {
    await airflow.up();
    airflow.dags.set("legacy", { paused: false });
    airflow.dags.set("absent", { paused: false });
    const jobs = {
      plain: job({}),
      dated: job({ logicalDate: "{{ params.text }}" }),
      retried: { ...job({ logicalDate: "2027-01-01" }), retries: 1, retryDelay: "0s" },
      configured: {
        tasks: {
          count: { script: 'echo >> rows; wc -l < rows > "$SIGNALBOX_OUTPUT"' },
          job: {
            needs: ["count"],
            ...job({ logicalDate: "2027-01-02", conf: { rows: "{{ tasks.count.output }}" } }),
          },
        },
      },
      rival: job({ logicalDate: "2027-01-02", conf: { team: "finance" } }),
      mwaa: job({ connection: "mwaa" }),
      composer: job({ connection: "composer" }),
      "signed-out": job({ connection: "signed-out" }),
      unpausing: job({ whenPaused: "unpause" }),
      consumer: { period: "day", start: "2027-02-10", tasks: { job: job({ observe: true }) } },
      absent: { period: "day", start: "2027-02-12", tasks: { job: job({ dag: "absent", observe: true }) } },
      prompt: {
        schedule: "0 2 * * *",
        start: "2027-02-12",
        tasks: { job: job({ dag: "absent", observe: true, startTimeout: "30m" }) },
      },
      misspelt: job({ dag: "nigthly" }),
      observed: { period: "day", start: "2027-02-03", tasks: { job: job({ dag: "legacy", observe: true }) } },
    };
    const server = { type: "airflow", url: airflow.url, version };
    const connections = {
      airflow: airflow.connection,
      aws: awsConnectionTo(airflow.url),
      mwaa: { ...server, mwaa: { connection: "aws", environment: "prod" } },
      composer: {
        ...server,
        token: { command: 'cat "$FILE"', env: { FILE: "token" } },
        headers: { "X-Gateway-Key": "k" },
      },
      "signed-out": { ...server, token: { command: "echo Reauthentication is needed >&2; exit 1" } },
    };
    box = await startTestSignalbox({ files: projectOf(jobs, { connections }) });
  });
  afterAll(async () => {
    await box.stop();
    await airflow.down();
    expect(airflow.malformed).toEqual([]);
  });

  test("a paused DAG fails the task before anything is triggered, unless the task may unpause it", async () => {
    airflow.dags.set("nightly", { paused: true });
    expect((await runTask(box, "plain")).error).toContain("The DAG nightly is paused in Airflow");
    expect(airflow.jobs).toEqual([]);
    const run = await begin(box, "unpausing");
    await run.suspended();
    expect(airflow.dags.get("nightly")).toEqual({ paused: false });
    await run.cancel();
    await run.ended();
  });

  test("a DAG that is paused part way says so", async () => {
    const run = await begin(box, "plain");
    await run.suspended();
    airflow.dags.set("nightly", { paused: true });
    await run.until(async () => (await run.task()).waitingFor?.includes("to be unpaused"));
    airflow.dags.set("nightly", { paused: false });
    airflow.fail(airflow.jobs.at(-1)!, "disk full");
    expect((await run.ended()).error).toBe("Airflow task load failed: OSError: disk full");
    expect(await run.log()).toContain("loading");
  });

  test("a run with no tasks is not a success", async () => {
    expect((await (await begin(box, "dated", { text: "2019-01-01" })).ended()).error).toContain(
      "ran no tasks",
    );
  });

  /** Waits for Airflow to begin a job after `act`, and gives it. */
  async function nextJob(run: ReturnType<typeof following>, act: () => unknown = () => {}) {
    const before = airflow.jobs.length;
    await act();
    await run.until(async () => airflow.jobs.length > before || (await run.task()).state === "failed", 1000);
    expect(airflow.jobs.length, (await run.task()).error ?? "").toBe(before + 1);
    return airflow.jobs.at(-1)!;
  }
  async function started(pipeline: string, params = {}) {
    const run = await begin(box, pipeline, params);
    await run.suspended();
    return run;
  }
  const again = (id: number) => rerun(box.services, SYSTEM, { runIds: [id] });

  test("a retry and a rerun clear the run of their logical date, once each even if the reply is lost", async () => {
    const run = await started("retried");
    const [first, before] = [airflow.jobs.at(-1)!, airflow.jobs.length];
    airflow.succeed(await nextJob(run, () => airflow.fail(first, "disk full")));
    expect(await run.ended()).toMatchObject({ state: "succeeded", attempts: 2 });
    await box.finished(run.id);

    airflow.nextStartReply = "lost";
    airflow.onStart = (cleared) => airflow.fail(cleared, "disk still full");
    onTestFinished(() => void (airflow.onStart = () => {}));
    await again(run.id);
    expect(await run.ended()).toMatchObject({
      attempts: 2,
      error: expect.stringContaining("disk still full"),
    });
    expect(airflow.jobs.slice(before).map(({ id }) => id)).toEqual([first.id, first.id, first.id]);
  });

  test("a rerun with another conf replaces its own Airflow run, and never another run's", async () => {
    const run = await begin(box, "configured");
    await run.until(async () => (await run.task()).link, 0);
    airflow.succeed(airflow.jobs.at(-1)!);
    await run.ended();
    await box.finished(run.id);
    const second = await nextJob(run, () => again(run.id));
    expect(second.input).toEqual({ rows: 2 });
    airflow.succeed(second);
    await run.ended();
    expect((await runTask(box, "rival")).error).toContain("with another conf");
    expect(airflow.runs.has(`nightly/${second.id}`)).toBe(true);
  });

  test("a run that Airflow scheduled for the date is repeated only by a rerun, after it ends, and a cancel stops that", async () => {
    airflow.dags.set("nightly", { paused: false, schedule: "0 0 * * *" });
    onTestFinished(() => void airflow.dags.set("nightly", { paused: false }));
    const theirs = airflow.schedule("nightly", "2027-01-10T00:00:00Z");
    const run = await begin(box, "dated", { text: theirs.id.replace("scheduled__", "") });
    expect((await run.ended()).error).toContain("still has a schedule");
    await box.finished(run.id);
    await again(run.id);
    expect((await run.suspended()).waitingFor).toContain(`${theirs.id} to end`);
    const cleared = await nextJob(run, () => airflow.succeed(theirs));
    await run.cancel();
    await run.ended();
    expect(cleared).toMatchObject({ id: theirs.id, state: "stopped" });
  });

  test("a cancel holds its place until the DAG's teardown has ended", async () => {
    airflow.dags.set("nightly", { paused: false, teardown: true });
    onTestFinished(() => void airflow.dags.set("nightly", { paused: false }));
    const run = await started("plain");
    await run.cancel();
    await run.until(() => [...airflow.runs.values()].at(-1)!.tearingDown);
    await box.advance(26_000);
    await box.settle();
    expect((await run.task()).state).toBe("running");
    airflow.fail(airflow.jobs.at(-1)!, "Marked failed");
    expect((await run.ended()).state).toBe("cancelled");
  });

  test("MWAA is signed in to through an aws connection, and again when the session expires", async () => {
    const run = await started("mwaa");
    airflow.tokenSeries += 1;
    airflow.succeed(airflow.jobs.at(-1)!);
    expect((await run.ended()).state).toBe("succeeded");
    const signatures = airflow.calls
      .filter(({ path }) => path === "/webtoken/prod")
      .map(({ headers }) => headers.authorization);
    expect(signatures).toEqual(Array(2).fill(expect.stringMatching(/dummy-id.*us-east-1\/airflow/)));
  });

  test("a command's token is renewed when it expires, and headers go with every call", async () => {
    const issue = () => writeFile(join(box.dir, "token"), `jwt-${++airflow.tokenSeries}\n`);
    airflow.gatewayKey = "k";
    onTestFinished(() => void (airflow.gatewayKey = undefined));
    await issue();
    const run = await started("composer");
    await issue();
    airflow.succeed(airflow.jobs.at(-1)!);
    expect((await run.ended()).state).toBe("succeeded");
  });

  test("a token command that fails is quoted", async () => {
    const run = await started("signed-out");
    expect((await run.task()).waitingFor).toContain("Reauthentication is needed");
  });

  test("an unknown DAG is named", async () => {
    expect((await runTask(box, "misspelt")).error).toBe('Airflow has no DAG "nigthly".');
  });

  test("an expired token and a refused password do not lose a running job", async () => {
    const run = await begin(box, "plain");
    await run.suspended();
    const { password } = airflow;
    airflow.tokenSeries += 1;
    airflow.password = "changed";
    await run.until(async () => (await run.task()).waitingFor?.includes("401"));
    airflow.password = password;
    airflow.succeed(airflow.jobs.at(-1)!);
    expect((await run.ended()).state).toBe("succeeded");
  });

  test("a cancel that comes after success leaves the run as it is", async () => {
    const run = await begin(box, "plain");
    await run.suspended();
    airflow.succeed(airflow.jobs.at(-1)!);
    await run.cancel();
    await run.ended();
    expect(airflow.jobs.at(-1)!.state).toBe("succeeded");
  });

  test("an observed task follows the run due in its own period, and never starts or stops one", async () => {
    airflow.succeed(airflow.schedule("legacy", "2027-02-02T00:00:00Z"));
    const calls = airflow.calls.length;
    await box.moveTo("2027-02-03T00:00:00Z");
    const run = following(box, (await box.runs("observed"))[0]!.id);
    expect((await run.suspended()).waitingFor).toMatch(/^Airflow to run legacy between 2027-02-03T/);
    const today = airflow.schedule("legacy", "2027-02-03T00:00:00Z");
    const tomorrow = airflow.schedule("legacy", "2027-02-04T00:00:00Z");
    airflow.succeed(today);
    expect((await run.ended()).output).toEqual({ dag: "legacy", runId: today.id });

    await box.moveTo("2027-02-04T00:00:00Z");
    const next = following(box, (await box.runs("observed"))[1]!.id);
    await next.suspended();
    await next.cancel();
    await next.ended();
    expect(tomorrow.state).toBe("running");
    expect(airflow.calls.slice(calls).filter((call) => call.method !== "GET")).toEqual([]);
  });

  test("a run that an asset triggered after midnight belongs to the day of the run that made the asset", async () => {
    const [, own] = [9, 10, 11].map((day) => {
      const midnight = (date: number) => new Date(Date.UTC(2027, 1, date)).toISOString();
      const source = airflow.schedule("legacy", midnight(day));
      const consumer = airflow.triggerByAsset("nightly", midnight(day + 1).replace("T00", "T01"), {
        dag: "legacy",
        id: source.id,
      });
      airflow.succeed(consumer);
      return consumer;
    });
    await box.moveTo("2027-02-10T00:00:00Z");
    const run = following(box, (await box.runs("consumer"))[0]!.id);
    expect((await run.ended()).output).toEqual({ dag: "nightly", runId: own!.id });
  });

  test("an observed run that never appears fails its task, and the next slot is followed", async () => {
    const runsOf = async (pipeline) => (await box.runs(pipeline)).map(({ id }) => following(box, id));
    await box.moveTo("2027-02-12T02:00:00Z");
    const [[prompt], [absent]] = [await runsOf("prompt"), await runsOf("absent")];
    await Promise.all([prompt!.suspended(), absent!.suspended()]);
    await box.moveTo("2027-02-12T02:30:00Z");
    expect((await prompt!.ended()).error).toMatch(/^Airflow has not run absent for 2027-02-12/);
    expect((await absent!.suspended()).error).toBeNull();

    airflow.succeed(airflow.schedule("absent", "2027-02-13T00:00:00Z"));
    await box.moveTo("2027-02-13T01:00:00Z");
    expect((await absent!.ended()).state).toBe("failed");
    expect((await (await runsOf("absent"))[1]!.ended()).state).toBe("succeeded");
  });

  test("the probe reports the version, a wrong password and a wrong version", async () => {
    const probe = (more = {}) =>
      airflowJob.probe!({ ...(airflow.connection as JsonObject), ...more }, { projectDir: box.dir } as never);
    expect(await probe()).toBe(`Airflow ${version}.0.0, 3 DAGs`);
    await expect(probe({ password: "wrong" })).rejects.toThrow("401");
    await expect(probe({ version: 5 - version })).rejects.toThrow(/version/);
  });
});
