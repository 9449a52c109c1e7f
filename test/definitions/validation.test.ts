import { describe, expect, test } from "vitest";
import { LIMITS } from "../../src/model/limits.ts";
import { load, yamlOf } from "./project.ts";

const task = (lines: string) => `tasks: { work: { ${lines} } }`;
const script = (lines: string) => task(`script: "true", ${lines}`);

test("every problem in a project is reported at once, with its file, its line and what was meant", async () => {
  const { report, pipelines } = await load({
    "signalbox.yml": "pools: { warehouse: 4 }\n",
    "pipelines/good.yml": yamlOf({ ingest: "period: hour" }),
    "pipelines/team/report.yaml": `name: report
schedul: "0 2 * * *"
timezone: Asia/Kolkatta
after: [ingets]
tasks:
  extract:
    script: ./extract.sh
    retrys: 2
    pool: warehose
  load:
    needs: [extrct]
    script: ./load.sh
    env:
      DAY: "{{ previous.dat }}"
`,
  });
  expect(report.replaceAll("pipelines/team/report.yaml:", "").split("\n")).toEqual([
    '2: Unknown key "schedul". Did you mean "schedule"?',
    '3: timezone: "Asia/Kolkatta" is not a time zone. Did you mean "Asia/Kolkata"?',
    '4: after: There is no pipeline "ingets". Did you mean "ingest"?',
    '8: tasks.extract: Unknown key "retrys". Did you mean "retries"?',
    '9: tasks.extract.pool: signalbox.yml has no pool "warehose". Did you mean "warehouse"?',
    '11: tasks.load.needs: There is no task "extrct". Did you mean "extract"?',
    '14: tasks.load.env.DAY: In {{ previous.dat }}: Unknown name "previous.dat". Did you mean "date"?',
  ]);
  expect([pipelines.has("ingest"), pipelines.has("report")]).toEqual([true, false]);
});

describe("a pipeline is refused for", () => {
  const settings = `pools: { small: 2 }\nconnections: { flow: { type: airflow, url: "https://airflow.example.com", username: bot, password: { env: X } } }`;

  test.each([
    ["an empty schedule", 'schedule: ""', /schedule is empty/],
    ["a schedule with nothing after it", "schedule:", /schedule: It has no value/],
    ["four fields", 'schedule: "5 4 * *"', /has 4 fields/],
    ["six fields", 'schedule: "0 0 12 * * 2"', /has 6 fields/],
    ["a zone's abbreviation", "timezone: EST", /Use a region/],
    ["an ambiguous start", "start: 03/05/2027", /3 May or 5 Mar/],
    ["a start with no year", "start: 5 Mar", /like 2027-03-05/],
    ["a period that its schedule overfills", 'schedule: "@hourly"\nperiod: day', /does not fire once a day/],
    ["times from partitions it does not have", "schedule: { value: shifts }", /needs "partitions"/],
    ["an owner who is neither a name nor an id", "owners: [analyst]", /Use an email address.*or a Slack id/],
    ["a first name in capitals as an owner", "owners: [SARAH]", /Use an email address.*or a Slack id/],
    ["no tasks", "tasks: {}", /at least one task/],
    ["tasks as a list", "tasks: [{ name: a, script: x }]", /not a list/],
    ["a task with no job", task("retries: 1"), /no job. Give it one of .*script/],
    ["a task with two jobs", script('python: { call: "a:b" }'), /one job, but this has script and python/],
    [
      "a mistyped job setting",
      task("airflow: { connection: flow, dag: a, conff: {} }"),
      /Unknown key "conff". Did you mean "conf"/,
    ],
    [
      "an unknown connection",
      task("airflow: { connection: flw, dag: a }"),
      /no connection "flw". Did you mean "flow"/,
    ],
    [
      "a connection of another kind",
      task("sql: { connection: flow, query: select 1 }"),
      /has the type airflow/,
    ],
    ["a duration with no unit", script("timeout: 30"), /30 needs a unit/],
    ["a rate that is none", script("rate: fast"), /not a rate/],
    [
      "more places than its pool has",
      script("pool: small, poolSlots: 3"),
      /could never start.*only 2 places/,
    ],
    ["a key with no limit", script("concurrencyKey: x"), /needs "concurrency" or "rate"/],
    ["an undeclared parameter", script('env: { A: "{{ params.x }}" }'), /Unknown name "params.x"/],
    ["a slot it does not have", script('env: { A: "{{ slot }}" }'), /runs have no slot/],
    ["a template left open", script('env: { A: "{{ date" }'), /never closed/],
    ["an unknown filter", script('env: { A: "{{ date | shout }}" }'), /undefined filter: shout/],
    [
      "tasks in a cycle",
      "tasks: { a: { script: x, needs: b }, b: { script: x, needs: a } }",
      /cycle.*a → b → a/,
    ],
    [
      "a default of the wrong type",
      "params: { n: { type: number, default: many } }",
      /"many" is not a number/,
    ],
    ["a secret with a default", "params: { key: { type: secret, default: x } }", /cannot have a default/],
    [
      "a parameter that no schedule can give",
      "period: day\nparams: { city: {} }",
      /Nobody is there to give it/,
    ],
    ["waiting for itself", "period: day\nafter: a", /wait for itself/],
    ["a window into the future", "period: day\nafter: { pipeline: a, offset: 1 }", /at most 0/],
  ])("%s", async (_, lines, reason) => {
    const { report, pipelines } = await load({
      "signalbox.yml": settings,
      "pipelines/a.yml": yamlOf({ a: lines }),
    });
    expect(report).toMatch(reason);
    expect(report.split("\n")).toHaveLength(1);
    expect(pipelines.has("a")).toBe(false);
  });

  test.each([
    ["a cycle", { a: "after: b", b: "after: c", c: "after: a" }, /cycle.*a → b → c → a/],
    ["joining ad hoc parents", { a: "after: [b, c]", b: "", c: "" }, /Several ad hoc parents/],
    ["a schedule under an ad hoc parent", { a: "period: day\nafter: b", b: "" }, /b is ad hoc/],
    [
      "parents in two zones",
      { a: "after: [b, c]", b: "period: day", c: "period: day\ntimezone: Asia/Tokyo" },
      /must name its own "timezone"/,
    ],
    [
      "two partition sets",
      { a: "after: b\npartitions: client", b: "period: day\npartitions: market" },
      /cannot be matched/,
    ],
    [
      "a deadline before its parent's slot",
      { a: 'schedule: "0 2 * * *"\nafter: b\nsla: "06:00"', b: "period: hour" },
      /never be met.*b at 23:00 the same day/,
    ],
    [
      "a deadline before its grandparent's slot",
      { a: 'schedule: "0 5 * * *"\nafter: b\nsla: 1h', b: "after: c", c: 'schedule: "30 6 * * *"' },
      /never be met.*c at 06:30/,
    ],
    [
      "needing too many runs",
      { a: "period: month\nafter: { pipeline: b, last: 2 }", b: 'schedule: "* * * * *"' },
      /more than 50000 parent runs/,
    ],
  ])("%s", async (_, definitions, reason) => {
    const { report, pipelines } = await load(yamlOf(definitions));
    expect(report).toMatch(reason);
    expect(pipelines.has("a")).toBe(false);
  });
});

test.each([
  [{ a: 'schedule: "0 2 * * *"\nafter: b', b: "period: hour" }, /would wait some 21 hours.*offset: -1/],
  [{ a: 'schedule: "0 9 1-7 * 1"' }, /either matches.*1, 2, 3, 4, 5, 6, 7, 8, 15, 22, 29/],
  [{ a: task('script: "echo {{ date }}"') }, /never templated/],
  [{ a: 'schedule: "*/45 * * * *"' }, /00:00, 00:45, 01:00, 01:45/],
  [
    { a: 'schedule: "0 2 * * *"\nafter: b\nsla: "06:00"', b: 'schedule: "0 1 * * 2"' },
    /cannot always be met/,
  ],
])("what is valid but seldom meant draws a warning, and loads: %j", async (definitions, warning) => {
  const { report, pipelines } = await load(yamlOf(definitions));
  expect(report).toMatch(new RegExp(`warning: .*${warning.source}`));
  expect(pipelines.has("a")).toBe(true);
});

test("a deadline counts from the last parent slot when there is no schedule", async () => {
  const { report } = await load(yamlOf({ a: 'period: day\nafter: b\nsla: "06:00"', b: "period: hour" }));
  expect(report).toBe("");
});

test("the child of a pipeline that cannot be read is held back, and not told that its parent is unknown", async () => {
  const { report, pipelines } = await load({
    "pipelines/a.yml": "name: a\n\ttasks: x",
    "pipelines/b.yml": yamlOf({ b: "after: a", c: "" }),
  });
  expect(report).toMatch(/b.yml:2: warning: after: It is not loaded until a is mended/);
  expect(["a", "b", "c"].filter((name) => pipelines.has(name))).toEqual(["c"]);
});

test("of two pipelines with one name, neither is loaded", async () => {
  const { report, pipelines } = await load({
    "pipelines/a.yml": yamlOf({ a: "" }),
    "pipelines/b.yml": yamlOf({ a: "" }),
  });
  expect(report).toBe('pipelines/b.yml:1: name: "a" is defined twice: also at pipelines/a.yml:1.');
  expect(pipelines.has("a")).toBe(false);
});

describe("signalbox.yml", () => {
  test("may be left out", async () => {
    const { settings } = await load({});
    expect(settings).toMatchObject({
      admins: [],
      digest: { at: "09:00" },
      mds: { allowHosts: [], concurrentRequests: 4, requestsPerSecond: 10 },
    });
  });

  test("keeps its sound keys when others are wrong", async () => {
    const { settings, report } = await load({
      "signalbox.yml":
        "admins: U0ADMIN\noperator: [S0OPS]\ndigest: { at: 25:00 }\nconnections:\n  db: { type: postgress }\n",
    });
    expect(settings.admins).toEqual(["U0ADMIN"]);
    expect(report.split("\n")).toEqual([
      expect.stringMatching(/^signalbox.yml:2: .*Did you mean "operators"/),
      expect.stringMatching(/^signalbox.yml:3: digest.at: "25:00" is not a time/),
      expect.stringMatching(/^signalbox.yml:5: .*Did you mean "postgres"/),
    ]);
  });
});

describe("limits", () => {
  const chain = (length: number) =>
    `name: a\ntasks:\n${Array.from({ length }, (_, n) => `  t${n}: { script: x${n + 1 < length ? `, needs: t${n + 1}` : ""} }\n`).join("")}`;

  test("the longest chain allowed loads, parents first, and one more task is refused", async () => {
    const { pipelines } = await load(chain(LIMITS.tasksInPipeline));
    expect(pipelines.get("a")!.tasks.at(-1)!.name).toBe("t0");
    expect((await load(chain(LIMITS.tasksInPipeline + 1))).report).toMatch(/20001 tasks. The limit is 20000/);
  });

  const doubling = Array.from({ length: 28 }, (_, n) => `x-${n + 1}: &a${n + 1} [*a${n}, *a${n}]`).join("\n");
  test.each([
    ["size", `# ${"x".repeat(LIMITS.definitionBytes)}`, /larger than 5 MiB/],
    ["nesting", `name: ${"[".repeat(40)}${"]".repeat(40)}`, /nested more than 32/],
    ["nesting, by far", `name: ${"[".repeat(1e6)}${"]".repeat(1e6)}`, /nested more than 32/],
    ["items", `name: [${"1,".repeat(2e6)}]`, /more than 1000000 words/],
    ["aliases", `x-0: &a0 [x, x]\n${doubling}`, /alias/i],
    ["aliases, by holding itself", "name: &loop [*loop]", /nested|alias/i],
  ])("a file past the limit of %s is refused", async (_, text, reason) => {
    expect((await load(text)).report).toMatch(reason);
  });
});
