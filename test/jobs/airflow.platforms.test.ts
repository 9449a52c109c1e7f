import { existsSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, expect, onTestFinished, test } from "vitest";
import { type Airflow, startAirflow } from "../../scripts/platforms/airflow.ts";
import { airflowJob } from "../../src/execution/jobs/airflow/airflow.ts";
import type { JsonObject } from "../../src/model/json.ts";
import { SYSTEM } from "../../src/model/permissions.ts";
import { backfill, rerun } from "../../src/operations/reruns/rerun.ts";
import { runCli } from "../support/cli.ts";
import { isFinalTask } from "../../src/model/task.ts";
import { startTestSignalbox, type TestSignalbox } from "../support/signalbox.ts";
import { begin, following, HOSTILE, isAlive, projectOf } from "./project.ts";

const DAGS = `
import datetime, os, pathlib, time
from airflow.sdk import dag, task

HOME = pathlib.Path(os.environ["AIRFLOW_HOME"])
START = datetime.datetime(2020, 1, 1)

@task
def echo(dag_run=None):
    (HOME / "echoed").write_bytes(dag_run.conf.get("text", "").encode())

@task
def load():
    print("loading")
    raise ConnectionError("connection refused by warehouse-2")

@task
def linger():
    (HOME / "pid").write_text(str(os.getpid()))
    time.sleep(600)

@task
def record(ds=None, dag_run=None, data_interval_end=None):
    with open(HOME / "days", "a") as days:
        print(dag_run.dag_id, ds, data_interval_end.date(), file=days)
    if (HOME / "fail-once").exists():
        (HOME / "fail-once").unlink()
        raise OSError("disk full")

@task
def hold():
    (HOME / "held").touch()
    time.sleep(600)

@task
def tidy():
    (HOME / "tidying").touch()
    while not (HOME / "tidied").exists():
        time.sleep(0.2)

def define(name, work, is_paused_upon_creation=False, **options):
    @dag(dag_id=name, start_date=START, is_paused_upon_creation=is_paused_upon_creation, **options)
    def flow():
        work()
    flow()

define("echo", echo)
define("broken", load)
define("slow", linger)
define("sales", record)
define("report", record)
define("torn-down", lambda: hold() >> tidy().as_teardown())
define("paused", echo, is_paused_upon_creation=True)
define("legacy", lambda: task(lambda: None, task_id="work")(), schedule="@daily", catchup=False)
`;
/** Those of Airflow's own examples that are run. The rest stay paused. */
const EXAMPLES = [
  "asset_produces_1",
  "asset_consumes_1",
  "asset_s3_bucket_producer",
  "asset_s3_bucket_consumer",
];
const SLOWLY = { timeout: 150_000, interval: 250 };
const timeout = 200_000;

let airflow: Airflow;
let box: TestSignalbox;
const connection = () => ({
  type: "airflow",
  url: airflow.url,
  username: airflow.username,
  password: airflow.password,
});
const job = (dag: string, settings = {}) => ({ airflow: { connection: "airflow", dag, ...settings } });

beforeAll(async () => {
  airflow = await startAirflow({
    dags: { "all.py": DAGS },
    dagIds: ["echo", "broken", "slow", "paused", "legacy", ...EXAMPLES],
    env: {
      AIRFLOW__CORE__LOAD_EXAMPLES: "true",
      AIRFLOW__CORE__DAGS_ARE_PAUSED_AT_CREATION: "true",
      AIRFLOW__CORE__PARALLELISM: "3",
      AIRFLOW__SCHEDULER__SCHEDULER_IDLE_SLEEP_TIME: "0.5",
      AIRFLOW__DAG_PROCESSOR__MIN_FILE_PROCESS_INTERVAL: "3600",
    },
  });
  const today = new Date().toISOString().slice(0, 10);
  const dated = {
    logicalDate: "{{ date }}",
    dataInterval: { start: "{{ period.start }}", end: "{{ period.end }}" },
  };
  const jobs = {
    sales: { period: "day", tasks: { job: { ...job("sales", dated), retries: 1, retryDelay: "0s" } } },
    report: { after: ["sales"], tasks: { job: job("report", dated) } },
    recounted: {
      tasks: {
        count: { script: 'echo >> rows; wc -l < rows > "$SIGNALBOX_OUTPUT"' },
        job: {
          needs: ["count"],
          ...job("echo", { logicalDate: "2024-01-01", conf: { text: "{{ tasks.count.output }} rows" } }),
        },
      },
    },
    "torn-down": job("torn-down"),
    echo: job("echo", { conf: { text: "{{ params.text }}" } }),
    broken: job("broken"),
    slow: job("slow"),
    paused: job("paused"),
    unpausing: job("paused", { whenPaused: "unpause" }),
    early: job("echo", { logicalDate: "2019-06-01" }),
    unknown: job("nope"),
    observed: { period: "day", start: today, tasks: { job: job("legacy", { observe: true }) } },
  };
  box = await startTestSignalbox({
    files: projectOf(jobs, { connections: { airflow: connection() } }),
    now: "real",
  });
}, 1_200_000);
afterAll(async () => {
  await box?.stop();
  await airflow?.stop();
});

async function ended(run: ReturnType<typeof following>) {
  await expect.poll(async () => isFinalTask((await run.task()).state), SLOWLY).toBe(true);
  return run.task();
}

test("a DAG is triggered and tracked, and gets awkward text unchanged", { timeout }, async () => {
  const task = await ended(await begin(box, "echo", { text: HOSTILE }));
  expect(task).toMatchObject({
    state: "succeeded",
    link: expect.stringContaining(`${airflow.url}/dags/echo/runs/`),
  });
  expect(readFileSync(join(airflow.home, "echoed"), "utf8")).toBe(HOSTILE);
});

test("a start that is repeated with its key adopts the run", { timeout }, async () => {
  const context: any = {
    key: "repeated",
    settings: job("echo").airflow,
    connection: async () => connection(),
    signal: new AbortController().signal,
    checkpoint: {},
    startedAt: new Date(),
    now: () => new Date(),
    log() {},
  };
  const outcomes = [
    ...(await Promise.all([airflowJob.start(context), airflowJob.start(context)])),
    await airflowJob.start(context),
  ];
  expect(new Set(outcomes.map((outcome) => outcome.link))).toEqual(
    new Set([`${airflow.url}/dags/echo/runs/signalbox__repeated`]),
  );
});

test("a failure brings back the task, its exception and its log", { timeout }, async () => {
  const run = await begin(box, "broken");
  expect((await ended(run)).error).toBe(
    "Airflow task load failed: ConnectionError: connection refused by warehouse-2",
  );
  expect(await run.log()).toContain("loading");
});

test("a cancel ends the run and its process", { timeout }, async () => {
  const run = await begin(box, "slow");
  const file = join(airflow.home, "pid");
  await expect.poll(() => existsSync(file) && readFileSync(file, "utf8"), SLOWLY).toMatch(/\d/);
  await run.cancel();
  expect((await ended(run)).state).toBe("cancelled");
  await expect.poll(() => isAlive(Number(readFileSync(file, "utf8"))), SLOWLY).toBe(false);
});

test("a cancel waits for the DAG's teardown", { timeout }, async () => {
  const run = await begin(box, "torn-down");
  await expect.poll(() => existsSync(join(airflow.home, "held")), SLOWLY).toBe(true);
  await run.cancel();
  await expect.poll(() => existsSync(join(airflow.home, "tidying")), SLOWLY).toBe(true);
  expect((await run.task()).state).toBe("running");
  writeFileSync(join(airflow.home, "tidied"), "");
  expect((await ended(run)).state).toBe("cancelled");
});

test("a DAG that reads ds is retried, rerun, and rerun downstream", { timeout: 3 * timeout }, async () => {
  const runOf = async (pipeline: string) =>
    (await box.runs(pipeline)).find(({ date }) => date === "2024-03-05")!;
  const succeeds = (pipeline: string, generation: number) =>
    expect.poll(() => runOf(pipeline), SLOWLY).toMatchObject({ state: "succeeded", generation });
  writeFileSync(join(airflow.home, "fail-once"), "");
  await backfill(box.services, SYSTEM, {
    pipeline: "sales",
    from: "2024-03-05",
    to: "2024-03-05",
    downstream: true,
  });
  await succeeds("sales", 1);
  await succeeds("report", 1);
  const runIds = [(await runOf("sales")).id];
  expect((await box.tasks(runIds[0]!)).job!.attempts).toBe(2);

  await rerun(box.services, SYSTEM, { runIds });
  await succeeds("sales", 2);
  await rerun(box.services, SYSTEM, { runIds, downstream: true });
  await succeeds("report", 2);
  expect(readFileSync(join(airflow.home, "days"), "utf8").trim().split("\n")).toEqual(
    ["sales", "sales", "report", "sales", "sales", "report"].map((dag) => `${dag} 2024-03-05 2024-03-06`),
  );
  expect(await airflow.api("GET", "/dags/sales/dagRuns")).toMatchObject({ total_entries: 1 });
});

test("a rerun whose conf has changed runs the DAG with the new one", { timeout }, async () => {
  const run = await begin(box, "recounted");
  await expect.poll(() => box.run(run.id), SLOWLY).toMatchObject({ state: "succeeded" });
  await rerun(box.services, SYSTEM, { runIds: [run.id] });
  await expect.poll(() => box.run(run.id), SLOWLY).toMatchObject({ state: "succeeded", generation: 2 });
  expect(readFileSync(join(airflow.home, "echoed"), "utf8")).toBe("2 rows");
});

test("a paused DAG is reported, or unpaused where the task says so", { timeout }, async () => {
  expect((await ended(await begin(box, "paused"))).error).toContain("is paused in Airflow");
  expect((await ended(await begin(box, "unpausing"))).state).toBe("succeeded");
});

test(
  "a run with no tasks, also when it is cleared, and an unknown DAG each fail with the cause",
  { timeout },
  async () => {
    expect((await ended(await begin(box, "early"))).error).toContain("ran no tasks");
    expect((await ended(await begin(box, "early"))).error).toContain("ran no tasks");
    expect((await ended(await begin(box, "unknown"))).error).toContain('no DAG "nope"');
  },
);

test("a run that Airflow scheduled itself is observed", { timeout }, async () => {
  const [run] = await box.runs("observed");
  expect((await ended(following(box, run!.id))).output).toMatchObject({
    runId: expect.stringMatching(/^scheduled__/),
  });
});

test(
  "Airflow's example DAGs are imported as a project that validates and observes them",
  { timeout: 3 * timeout },
  async () => {
    for (const id of EXAMPLES)
      await airflow.api("PATCH", `/dags/${id}?update_mask=is_paused`, { is_paused: false });
    const files = { "signalbox.yml": JSON.stringify({ connections: { airflow: connection() } }) };
    const imported = await startTestSignalbox({ files, now: "real" });
    onTestFinished(() => imported.stop());
    const cli = (line: string) => runCli({ SIGNALBOX_DIR: imported.dir }, line);
    const fileOf = (name: string) => join(imported.dir, "pipelines", `${name}.yml`);

    expect(await cli("import airflow airflow")).toMatchObject({
      code: 0,
      out: expect.stringContaining("paused DAGs"),
    });
    expect([existsSync(fileOf("asset_consumes_1")), existsSync(fileOf("tutorial"))]).toEqual([true, false]);
    const all = await cli("import airflow airflow --paused");
    const validated = await cli("validate");
    expect([all.code, validated.code], all.out + validated.out).toEqual([0, 0]);
    await imported.edit({});
    const { total_entries: count } = await airflow.api<{ total_entries: number }>("GET", "/dags?limit=1");
    expect(count).toBeGreaterThan(70);
    expect(readdirSync(join(imported.dir, "pipelines"))).toHaveLength(count);

    async function observed(pipeline: string) {
      const succeeded = async () =>
        (await imported.runs(pipeline)).find(({ state }) => state === "succeeded");
      await expect.poll(succeeded, SLOWLY).toBeDefined();
      return (await imported.tasks((await succeeded())!.id)).dag!.output;
    }
    const today = new Date().toISOString().slice(0, 10);
    await backfill(imported.services, SYSTEM, {
      pipeline: "asset_produces_1",
      from: today,
      to: today,
      downstream: true,
    });
    expect(await observed("asset_produces_1")).toMatchObject({ runId: `scheduled__${today}T00:00:00+00:00` });
    expect(await observed("asset_consumes_1")).toMatchObject({
      runId: expect.stringMatching(/^asset_triggered__/),
    });

    const unscheduled = following(imported, (await imported.trigger("asset_s3_bucket_producer")).id, "dag");
    await expect.poll(async () => (await unscheduled.task()).waitingFor, SLOWLY).toContain("Airflow to run");
    await airflow.api("POST", "/dags/asset_s3_bucket_producer/dagRuns", { logical_date: null });
    expect(await observed("asset_s3_bucket_consumer")).toMatchObject({
      runId: expect.stringMatching(/^asset_triggered__/),
    });
  },
);

test("the probe finds the version, and a wrong password", async () => {
  const probe = (given: JsonObject) => airflowJob.probe!(given, { projectDir: box.dir } as never);
  expect(await probe(connection())).toMatch(/^Airflow 3.1.8, \d+ DAGs$/);
  await expect(probe({ ...connection(), password: "wrong" })).rejects.toThrow("Invalid credentials");
  await expect(probe({ ...connection(), version: 2 })).rejects.toThrow("404");
});
