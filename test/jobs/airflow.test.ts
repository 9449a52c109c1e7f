import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { airflowJob } from "../../src/execution/jobs/airflow/airflow.ts";
import type { JsonObject } from "../../src/model/json.ts";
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
    const jobs = {
      plain: job({}),
      dated: job({ logicalDate: "{{ params.text }}" }),
      unpausing: job({ whenPaused: "unpause" }),
      misspelt: job({ dag: "nigthly" }),
      observed: { period: "day", start: "2027-02-03", tasks: { job: job({ dag: "legacy", observe: true }) } },
    };
    box = await startTestSignalbox({
      files: projectOf(jobs, { connections: { airflow: airflow.connection } }),
    });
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

  test("a run with no tasks is not a success, and a logical date that is taken is explained", async () => {
    expect((await (await begin(box, "dated", { text: "2019-01-01" })).ended()).error).toContain(
      "ran no tasks",
    );
    expect((await runTask(box, "dated", { text: "2019-01-01" })).error).toContain(
      "one run for the logical date",
    );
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

  test("the probe reports the version, a wrong password and a wrong version", async () => {
    const probe = (more = {}) => airflowJob.probe!({ ...(airflow.connection as JsonObject), ...more });
    expect(await probe()).toBe(`Airflow ${version}.0.0, 2 DAGs`);
    await expect(probe({ password: "wrong" })).rejects.toThrow("401");
    await expect(probe({ version: 5 - version })).rejects.toThrow(/version/);
  });
});
