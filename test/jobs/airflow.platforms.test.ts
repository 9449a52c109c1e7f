import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, expect, test } from "vitest";
import { type Airflow, startAirflow } from "../../scripts/platforms/airflow.ts";
import { airflowJob } from "../../src/execution/jobs/airflow/airflow.ts";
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

def define(name, work, **options):
    @dag(dag_id=name, start_date=START, **options)
    def flow():
        work()
    flow()

define("echo", echo)
define("broken", load)
define("slow", linger)
define("paused", echo, is_paused_upon_creation=True)
define("legacy", lambda: task(lambda: None, task_id="work")(), schedule="@daily", catchup=False)
`;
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
    dagIds: ["echo", "broken", "slow", "paused", "legacy"],
  });
  const today = new Date().toISOString().slice(0, 10);
  const jobs = {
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

test("a paused DAG is reported, or unpaused where the task says so", { timeout }, async () => {
  expect((await ended(await begin(box, "paused"))).error).toContain("is paused in Airflow");
  expect((await ended(await begin(box, "unpausing"))).state).toBe("succeeded");
});

test(
  "a run with no tasks, a logical date that is taken and an unknown DAG each fail with the cause",
  { timeout },
  async () => {
    expect((await ended(await begin(box, "early"))).error).toContain("ran no tasks");
    expect((await ended(await begin(box, "early"))).error).toContain("one run for the logical date");
    expect((await ended(await begin(box, "unknown"))).error).toContain('no DAG "nope"');
  },
);

test("a run that Airflow scheduled itself is observed", { timeout }, async () => {
  const [run] = await box.runs("observed");
  expect((await ended(following(box, run!.id))).output).toMatchObject({
    runId: expect.stringMatching(/^scheduled__/),
  });
});

test("the probe finds the version, and a wrong password", async () => {
  expect(await airflowJob.probe!(connection())).toBe("Airflow 3.1.8, 5 DAGs");
  await expect(airflowJob.probe!({ ...connection(), password: "wrong" })).rejects.toThrow(
    "Invalid credentials",
  );
  await expect(airflowJob.probe!({ ...connection(), version: 2 })).rejects.toThrow("404");
});
