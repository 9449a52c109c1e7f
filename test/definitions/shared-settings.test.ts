import { expect, test, vi } from "vitest";
import { readEveryEnvironment, readProject } from "../../src/built-in.ts";
import { listProblems } from "../../src/definitions/project.ts";
import { tryPipeline } from "../../src/testing.ts";
import { folderWith, load, yamlOf } from "./project.ts";

const TWO_ENVIRONMENTS = {
  "signalbox.yml": `
pools: { big: 8 }
connections:
  warehouse: { type: postgres, host: prod.example.com, database: dw, username: u, password: { env: DW_PASSWORD } }
vars: { schema: analytics, version: 1.10, pool: big, channel: "#data", owners: [U0ONE, U0TWO], bucket: { env: LAKE_BUCKET } }
environments:
  staging:
    pools: { big: null, small: 1 }
    connections: { warehouse: { host: stg.example.com, password: { file: dw.txt } } }
    vars: { schema: stg, pool: small, channel: "#data-stg" }
`,
  "pipelines/a.yml": `
name: a
schedule: "0 6 * * *"
owners: ["{{ vars.owners }}", U0THREE]
alerts: { channel: "{{ vars.channel }}" }
environments:
  staging: { schedule: null, tasks: { load: { retries: 5 } } }
tasks:
  load:
    pool: "{{ vars.pool }}"
    script: ./load.sh
    env: { TO: "{{ vars.bucket }}/{{ vars.schema }}/{{ vars.version }}" }
`,
};

async function loadIn(environment, files = TWO_ENVIRONMENTS) {
  const project = await readProject(folderWith(files), [], environment);
  const a = project.pipelines.find(({ name }) => name === "a");
  return { ...project, a, report: listProblems(project.problems) };
}

test("one folder has different channels, pools, connections and variables in each environment", async () => {
  const [production, staging] = [await loadIn("production"), await loadIn("staging")];
  expect(production.report + staging.report).toBe("");
  expect(production.a).toMatchObject({
    schedule: { cron: "0 6 * * *" },
    owners: ["U0ONE", "U0TWO", "U0THREE"],
    alerts: { channel: "#data" },
    tasks: [{ pool: "big", retries: 0 }],
  });
  expect(staging.a).toMatchObject({
    alerts: { channel: "#data-stg" },
    tasks: [{ pool: "small", retries: 5 }],
  });
  expect(staging.a.schedule).toBeUndefined();
  expect(staging.a.vars).toEqual({ schema: "stg", version: "1.10" });
  expect(staging.settings.pools).toEqual({ small: 1 });
  expect(staging.settings.connections.warehouse).toMatchObject({ host: "stg.example.com", database: "dw" });
  expect(staging.settings.connections.warehouse.password).toEqual({ file: "dw.txt" });
});

test("a misspelt SIGNALBOX_ENV is an error in the settings", async () => {
  expect((await loadIn("stagign")).report).toBe(
    'signalbox.yml:6: environments: SIGNALBOX_ENV is "stagign", but only these are listed: staging. Did you mean "staging"?',
  );
  const listed = { "signalbox.yml": "environments: { prod: {}, staging: {} }" };
  expect((await loadIn("production", listed)).report).toMatch(/only these are listed: prod, staging/);
});

test("every environment is checked, and a mistake is reported where it is written", async () => {
  const dir = folderWith({
    "signalbox.yml":
      "pools: { big: 8 }\nenvironments:\n  staging:\n    pools: { big: null }\n  dev:\n    digest: { at: noonish }",
    "pipelines/a.yml": "name: a\nenvironments:\n  stagin: {}\ntasks:\n  t: { script: x, pool: big }",
    "pipelines/b.yml": "name: b\ntasks:\n  t: { script: x, pool: big }",
  });
  expect(listProblems((await readEveryEnvironment(dir, "")).problems).split("\n")).toEqual([
    expect.stringMatching(/a.yml:3: .*no environment "stagin". Did you mean "staging"\?$/),
    expect.stringMatching(/a.yml:5: .*no pool "big".*\(In staging.\)$/),
    expect.stringMatching(/b.yml:3: .*no pool "big".*\(In staging.\)$/),
    expect.stringMatching(/signalbox.yml:6: environments.dev.digest.at: .*\(In dev.\)$/),
  ]);
});

test.each([
  [
    'tasks: { t: { script: x, env: { A: "{{ vars.shema }}" } } }',
    /Unknown name "vars.shema". Did you mean "schema"/,
  ],
  ['tasks: { t: { script: x, env: { A: "{{ vars.aws.regoin }}" } } }', /Did you mean "region"/],
  ['alerts: { channel: "{{ vars.chanel }}" }', /a.yml:2: alerts.channel: .*Unknown name "vars.chanel"/],
  ['tasks: { t: { script: x, queue: "{{ vars.bucket }}" } }', /comes from a worker's environment/],
  ['subject: "{{ vars.bucket }}"', /comes from a worker's environment/],
  ['tasks: { t: { sql: { connection: "{{ vars.schema }}", query: x } } }', /no connection "s"/],
  [
    "defaults: { retrys: 1 }\ntasks: { t: { script: x }, u: { script: x } }",
    /a.yml:2: defaults: .*"retries"/,
  ],
])("%s is refused, once", async (lines, problem) => {
  const { report, pipelines } = await load({
    "signalbox.yml": "vars: { schema: s, aws: { region: r }, bucket: { env: B } }",
    "pipelines/a.yml": yamlOf({ a: lines }),
  });
  expect(report.split("\n")).toEqual([expect.stringMatching(problem)]);
  expect(pipelines.has("a")).toBe(false);
});

test("a task's own keys win over its pipeline's defaults, and those over the project's", async () => {
  const { pipelines, report } = await load({
    "signalbox.yml": `
connections: { dw: { type: postgres, host: h, database: d, username: u } }
defaults:
  team: analytics
  tags: [finance]
  alerts: { channel: "#data" }
  tasks: { retries: 2, timeout: 1h, env: { A: project, B: project }, sql: { connection: dw } }`,
    "pipelines/a.yml": `
name: a
tags: tier1
alerts: { email: a@example.com }
defaults: { retries: 3, env: { B: pipeline } }
tasks:
  one: { script: x }
  two: { sql: { query: select 1 }, retries: 0, timeout: null }`,
    "pipelines/b.ts": `import { pipeline } from "signalbox";
export default pipeline({ name: "b", team: "ml", defaults: { idempotent: true } }, ({ task }) => task("t", () => 1));`,
  });
  expect(report).toBe("");
  const { tasks, ...a } = pipelines.get("a");
  expect(a).toMatchObject({
    team: "analytics",
    tags: ["tier1", "finance"],
    alerts: { channel: "#data", email: ["a@example.com"] },
  });
  expect(tasks[0]).toMatchObject({ retries: 3, timeout: 3_600_000, env: { A: "project", B: "pipeline" } });
  expect(tasks[1]).toMatchObject({ retries: 0, job: { settings: { connection: "dw" } } });
  expect(tasks[1].timeout).toBeUndefined();
  expect(pipelines.get("b")).toMatchObject({ team: "ml", tasks: [{ retries: 2, idempotent: true }] });
  expect(pipelines.get("onboard-city").tags).toBeUndefined();
});

test("tryPipeline hands variables to templates and code, and says which environment variable is missing", async () => {
  const dir = folderWith({
    ...TWO_ENVIRONMENTS,
    "pipelines/b.ts": `import { pipeline } from "signalbox";
export default pipeline({ name: "b" }, ({ task }) => task("t", ({ vars }) => vars.schema));`,
  });
  expect((await tryPipeline("b", { dir, environment: "staging" })).tasks.t.output).toBe("stg");
  expect((await tryPipeline("a", { dir })).tasks.load.error).toMatch(
    /needs the environment variable LAKE_BUCKET/,
  );
  expect((await tryPipeline("a", { dir, vars: { bucket: "b" } })).tasks.load.env).toEqual({
    TO: "b/analytics/1.10",
  });
  vi.stubEnv("LAKE_BUCKET", "lake");
  const { tasks } = await tryPipeline("a", { dir }).finally(vi.unstubAllEnvs);
  expect(tasks.load.env).toEqual({ TO: "lake/analytics/1.10" });
});
