import { mkdtemp, readdir, readFile, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterAll, beforeAll, expect, onTestFinished, test } from "vitest";
import { parse } from "yaml";
import { runCli } from "../support/cli.ts";
import { WebServiceStandIn } from "../support/platforms/web-service.ts";
import { writeFiles } from "../support/signalbox.ts";

const airflow = new WebServiceStandIn();
beforeAll(() => airflow.up());
afterAll(() => airflow.down());

const daily = { timetable_summary: "0 2 * * *" };
const asset = (name: string) => ({ asset: { uri: `s3://${name}`, name } });
const on = (expression: object) => ({ timetable_summary: "Asset", asset_expression: expression });

/** Imports these DAGs, each of which makes an asset named after it. */
async function imported(dags: Record<string, object>, { version = 3, files = {}, token = "right" } = {}) {
  const all = Object.entries(dags).map(([id, dag]) => ({
    dag_id: id,
    is_paused: false,
    timezone: "UTC",
    ...dag,
  }));
  const assets = all.map(({ dag_id }) => ({ ...asset(dag_id).asset, producing_tasks: [{ dag_id }] }));
  const lists: Record<string, object[]> = {
    dags: all.map(({ dag_id, is_paused }) => ({ dag_id, is_paused })),
    [version === 3 ? "assets" : "datasets"]: assets,
  };
  airflow.other = ({ path, query, headers }) => {
    if (headers.authorization !== "Bearer right")
      return { status: 401, body: { detail: "Not authenticated" } };
    const [, , , noun, id] = path.split("/").map(decodeURIComponent);
    if (id) return { body: all.find((dag) => dag.dag_id === id) };
    const offset = Number(query.get("offset"));
    return { body: { [noun!]: lists[noun!]!.slice(offset, offset + 5), total_entries: all.length } };
  };
  const dir = await mkdtemp(join(tmpdir(), "signalbox-import-"));
  onTestFinished(() => rm(dir, { recursive: true }));
  const connections = { prod: { type: "airflow", url: airflow.url, version, token } };
  await writeFiles(dir, { "signalbox.yml": JSON.stringify({ connections }), ...files });
  const cli = (line: string) => runCli({ SIGNALBOX_DIR: dir }, line);
  const result = await cli("import airflow prod");
  const names = await readdir(join(dir, "pipelines")).catch(() => []);
  const texts = await Promise.all(names.map((name) => readFile(join(dir, "pipelines", name), "utf8")));
  const pipelines = Object.fromEntries(texts.map((text) => [parse(text).name, parse(text)]));
  return { ...result, cli, pipelines };
}

test("a DAG's schedule, zone, owners and tags are carried over, and Airflow is only read", async () => {
  const { code, out, pipelines, cli } = await imported({
    sales: {
      ...daily,
      timezone: "Timezone('Europe/Lisbon')",
      next_dagrun_run_after: "2027-07-01T01:00:00Z",
      description: "Sales: {{ ds }} # by day",
      owners: ["airflow", "finance", "ops@example.com", "lead"],
      owner_links: { lead: "mailto:lead@example.com?subject=Sales" },
      tags: [{ name: "impact/tier 1" }, { name: "2024" }],
    },
    sweep: { timetable_summary: "1:30:00", next_dagrun_run_after: "2091-01-01T10:15:42Z" },
    dormant: { ...daily, is_paused: true },
  });
  expect(pipelines).toEqual({
    sales: {
      name: "sales",
      description: "Sales: {{ ds }} # by day",
      team: "finance",
      owners: ["lead@example.com", "ops@example.com"],
      tags: ["impact-tier-1", "2024"],
      schedule: "0 2 * * *",
      timezone: "Europe/Lisbon",
      tasks: { dag: { airflow: { connection: "prod", dag: "sales", observe: true, startTimeout: "1h" } } },
    },
    sweep: expect.objectContaining({ schedule: { every: "90m" }, start: "2091-01-01T10:15" }),
  });
  expect(out).toMatch(/1 paused DAG.*dormant/);
  expect(out).not.toContain("sales:");
  expect([code, (await cli("validate")).code]).toEqual([0, 0]);
  expect(airflow.calls.filter(({ method }) => method !== "GET")).toEqual([]);
});

test("assets become after where it means the same, and the rest is printed", async () => {
  const { out, pipelines, cli } = await imported({
    a: daily,
    b: daily,
    manual: {},
    both: on({ all: [asset("a"), { asset_ref: { name: "b" } }] }),
    chained: on({ all: [asset("both"), asset("manual"), asset("outside")] }),
    either: on({ any: [asset("a"), asset("b")] }),
    follower: on({ all: [asset("manual")] }),
    ping: on({ all: [asset("pong")] }),
    pong: on({ all: [asset("ping")] }),
    custom: { timetable_summary: "AfterWorkdayTimetable" },
    elsewhere: { ...daily, next_dagrun_run_after: "2027-07-01T06:00:00Z" },
  });
  const afters = Object.values(pipelines).flatMap(({ name, after }) => (after ? `${name}: ${after}` : []));
  expect(afters).toEqual(["both: a,b", "chained: both", "follower: manual", "ping: pong"]);
  for (const note of [
    /chained: .*outside.*manual/,
    /either: Any one/,
    /pong: .*cycle/,
    /custom: .*AfterWorkday/,
    /elsewhere: .*own zone/,
  ])
    expect(out).toMatch(note);
  expect((await cli("validate")).code).toBe(0);
});

test("ids that are not names, or that clash, get names of their own, and no pipeline is overwritten", async () => {
  const ids = ["Load", "load", "_load", "café", "日報", "x".repeat(250), "mine"];
  const files = { "pipelines/mine.yml": "name: mine\ntasks: { own: { script: 'true' } }" };
  const { pipelines, cli } = await imported(Object.fromEntries(ids.map((id) => [id, daily])), { files });
  const observed = Object.values(pipelines).map(({ tasks }) => tasks.dag?.airflow.dag ?? "own");
  expect(new Set(observed)).toEqual(new Set([...ids.slice(0, -1), "own"]));
  expect((await cli("validate")).code).toBe(0);
  expect((await cli("import airflow prod")).out).toContain("Wrote 0 pipelines");
});

test("Airflow 2's schedules and datasets are read too", async () => {
  const cron = (value: string) => ({ schedule_interval: { __type: "CronExpression", value } });
  const dags = {
    a: cron("@daily"),
    b: { schedule_interval: { __type: "TimeDelta", days: 0, seconds: 14_400 } },
    c: { ...cron("Dataset"), dataset_expression: { all: ["s3://a"] } },
  };
  expect((await imported(dags, { version: 2 })).pipelines).toMatchObject({
    a: { schedule: "@daily" },
    b: { schedule: { every: "4h" } },
    c: { after: ["a"] },
  });
});

test("a refused sign-in or a misspelt connection writes nothing, and names the cause", async () => {
  const { code, err, pipelines, cli } = await imported({ a: daily }, { token: "wrong" });
  expect([code, pipelines, err]).toEqual([1, {}, expect.stringMatching(/401.*Not authenticated/)]);
  expect((await cli("import airflow prd")).err).toMatch(/no connection "prd".*prod/);
});
