import { readFileSync } from "node:fs";
import { join } from "node:path";
import { Ajv } from "ajv";
import { describe, expect, test } from "vitest";
import { parseAllDocuments } from "yaml";
import { jsonSchemas } from "../../src/definitions/schemas/json-schema.ts";
import { readProject } from "../../src/built-in.ts";
import { runTrial } from "../../src/definitions/trial/trial.ts";
import { tryPipeline } from "../../src/testing.ts";
import { examplesIn, ROOT as root } from "../support/docs.ts";
import { folderWith, load, yamlOf } from "./project.ts";

const read = (path: string) => readFileSync(join(root, path), "utf8");
const typescript = examplesIn("ts", "typescript");
const documentsOf = (yaml: string): Record<string, any>[] =>
  parseAllDocuments(yaml).map((document) => document.toJS());
const { settingsSchema } = await readProject("schema");
const isSettings = (document: object) => Object.keys(document).every((key) => key in settingsSchema.shape);
// Kubernetes, Compose and CI files are other programs' to check.
const isForeign = (document: object) =>
  ["apiVersion", "services", "jobs", "steps"].some((key) => key in document);

const examples = examplesIn("yaml", "yml").filter(({ code }) => !documentsOf(code).some(isForeign));
const documents = examples.flatMap(({ code }) => documentsOf(code));
/** An example may use any connection or pool that the docs set up. */
const settings = Object.fromEntries(
  ["connections", "pools"].map((key) => [
    key,
    Object.assign({}, ...documents.filter(isSettings).map((document) => document[key])),
  ]),
);

/** A page may show only a pipeline's keys, only its tasks, or only one task. */
function asPipeline(document: Record<string, any>, taskKeys: string[]) {
  if (document.tasks && Object.keys(document).length === 1)
    return { name: "example", period: "day", ...document };
  if (document.name || document.tasks)
    return { name: "example", tasks: { work: { script: "true" } }, ...document };
  const isTask = (value: unknown) => Object.keys(value ?? {}).some((key) => taskKeys.includes(key));
  if (isTask(document)) return { name: "example", period: "day", tasks: { work: document } };
  if (!document.alerts && Object.values(document).every(isTask))
    return { name: "example", period: "day", tasks: document };
  return { name: "example", tasks: { work: { script: "true" } }, ...document };
}

/** A trial starts no job, so these stand for the outputs that examples read. */
const OUTPUTS = {
  list: [{ id: "trips" }],
  launch: { clusterId: "j-1" },
  tell: { channel: "C0DATA", ts: "1.1", thread: "1.1" },
};
const SAMPLES = { string: "text", number: 1, boolean: true, date: "2027-03-05", secret: "hidden", json: {} };

/** Runs the pipelines of one file as `tryPipeline` does: code for real, and jobs as far as their filled-in settings. */
async function expectTrialsToPass(project: Awaited<ReturnType<typeof load>>, names: string[]) {
  const pipelines = [...project.pipelines.values()];
  for (const name of names) {
    const { params, tasks, partitions } = project.pipelines.get(name)!;
    const required = Object.entries(params).filter(([, param]) => param.required);
    const jobs = tasks.filter((task) => !project.code.get(name)?.has(task.name)).map((task) => task.name);
    const trial = await runTrial({ ...project, pipelines }, name, {
      params: Object.fromEntries(
        required.map(([key, param]) => [key, param.choices?.[0] ?? SAMPLES[param.type]]),
      ),
      partition: partitions ? { key: "acme", values: { shifts: ["06:00"] } } : undefined,
      at: "2027-03-03T12:00Z",
      vars: { bucket: "lake" },
      stubs: Object.fromEntries(Object.entries(OUTPUTS).filter(([task]) => jobs.includes(task))),
    });
    expect(Object.values(trial.tasks).flatMap(({ error }) => error ?? [])).toEqual([]);
    expect(trial.state).toBe("succeeded");
  }
}

describe("the README and docs", () => {
  test.each(examples)(
    "the YAML at $where is valid, with no warning, and passes a trial",
    async ({ code }) => {
      const written = documentsOf(code);
      if (written.every(isSettings)) return expect((await load({ "signalbox.yml": code })).report).toBe("");
      const { jobTypes } = await load({});
      const shown = written
        .filter((each) => !isSettings(each))
        .map((each) => asPipeline(each, [...jobTypes.keys()]));
      const project = await load({
        "signalbox.yml": JSON.stringify(written.find(isSettings) ?? settings),
        "pipelines/a.yml": shown.map((each) => JSON.stringify(each)).join("\n---\n"),
        "pipelines/parents.yml": yamlOf(
          Object.fromEntries(
            Object.entries({
              "ingest-hourly": "period: hour",
              "audience-model": "period: day",
              weblogs: "period: day\npartitions: kind",
              trades: 'period: day\ntasks: { validate: { script: "true" } }',
            }).filter(([name]) => !written.some((each) => each.name === name)),
          ),
        ),
      });
      expect(project.report).toBe("");
      await expectTrialsToPass(
        project,
        shown.map(({ name }) => name),
      );
    },
  );

  test.each(typescript.filter(({ code }) => code.includes('from "signalbox";')))(
    "the TypeScript at $where loads, and its own pipelines pass a trial",
    async ({ code }) => {
      const project = await load({ "signalbox.yml": JSON.stringify(settings), "pipelines/a.ts": code });
      expect(project.report).toBe("");
      // Not the extensions of onboarding, whose built-in steps need a database and a feed.
      await expectTrialsToPass(
        project,
        [...project.pipelines.keys()].filter((name) => code.includes(`name: "${name}"`)),
      );
    },
  );

  test("the unit test that they show passes", async () => {
    const [greet, shown] = ['name: "greet"', "tryPipeline("].map(
      (mark) =>
        typescript.find(({ where, code }) => where.startsWith("docs/pipelines") && code.includes(mark))!.code,
    );
    const dir = folderWith({ "pipelines/greet.ts": greet! });
    const body = shown!.replace(/^import .*$/gm, "");
    const run = new (Object.getPrototypeOf(async () => {}).constructor)("assert", "tryPipeline", body);
    const { strict } = await import("node:assert");
    await expect(
      run(strict, (name: string, options: object) => tryPipeline(name, { ...options, dir })),
    ).resolves.toBeUndefined();
  });
});

const exampleFolders = ["examples", "examples/projects/analytics", "examples/projects/finance"];

test.each(exampleFolders)("the folder %s is valid, with no warning", async (folder) => {
  const { problems, pipelines } = await readProject(join(root, folder));
  expect(problems.filter(({ severity }) => severity !== "note")).toEqual([]);
  expect(read(`${folder}/pipelines/warehouse.ts`)).toBe(read("examples/pipelines/warehouse.ts"));
  for (const { name } of pipelines.filter(({ team }) => team))
    expect(read("examples/README.md")).toContain(`\`${name}\``);
});

describe("the JSON Schemas", () => {
  const shipped = (name: string) => JSON.parse(read(`schema/${name}.schema.json`));
  const ajv = new Ajv({ strict: false, validateFormats: false });
  const [isPipeline, isSettingsFile] = [ajv.compile(shipped("pipeline")), ajv.compile(shipped("signalbox"))];

  test('are up to date (if not, run "npm run schema")', async () => {
    const generated = JSON.parse(JSON.stringify(jsonSchemas(await load({}))));
    expect({
      "pipeline.schema.json": shipped("pipeline"),
      "signalbox.schema.json": shipped("signalbox"),
    }).toEqual(generated);
  });

  test("accept what the docs show", () => {
    for (const document of documents.filter((each) => each.name && each.tasks))
      expect(isPipeline(document) || isPipeline.errors).toBe(true);
    for (const document of documents.filter(isSettings))
      expect(isSettingsFile(document) || isSettingsFile.errors).toBe(true);
  });

  test.each([
    { schedul: "@daily" },
    { priority: "urgent" },
    { tasks: { a: { retries: 1 } } },
    { tasks: { a: { script: "x", retrys: 1 } } },
  ])("mark %j as wrong", (mistake) => {
    expect(isPipeline({ name: "a", tasks: { a: { script: "x" } }, ...mistake })).toBe(false);
  });
});
