import { describe, expect, expectTypeOf, test } from "vitest";
import { pipeline } from "../../src/index.ts";
import { readProject } from "../../src/built-in.ts";
import { tryPipeline } from "../../src/testing.ts";
import { folderWith, load, writeFiles, yamlOf } from "./project.ts";

const GREET = `import { pipeline, PermanentError } from "signalbox";

export default pipeline({ name: "greet", schedule: "0 2 * * *", params: { id: { type: "number", default: 7 } } }, ({ task }) => {
  const city = task("pick", { retries: 1 }, async ({ params }) => {
    if (params.id < 0) throw new PermanentError("no such city");
    return { id: params.id };
  });
  const announce = task("announce", { inputs: { city } }, async ({ inputs, log }) => log("city " + inputs.city.id));
  task("publish", { script: "./publish.sh", env: { CITY: "{{ tasks.pick.output.id }}", DAY: "{{ previous.date }}" } });
  task("apologise", { needs: [announce], if: "failure", script: "./sorry.sh" });
});
`;

test("TypeScript and YAML compile to the same definition", async () => {
  const yaml = await load(
    yamlOf({ a: "period: day\ntasks: { one: { script: x, timeout: 1h }, two: { script: y, needs: one } }" }),
  );
  const code = await load({
    "pipelines/a.ts": `import { pipeline } from "signalbox";
      export default [pipeline({ name: "a", period: "day" }, ({ task }) => {
        task("two", { script: "y", needs: [task("one", { timeout: "1h", script: "x" })] });
      })];`,
  });
  expect(code.pipelines.get("a")).toEqual(yaml.pipelines.get("a"));
});

test("an input, or a template that reads an output, makes the dependency", async () => {
  const { pipelines, code } = await load({ "pipelines/greet.ts": GREET });
  expect(pipelines.get("greet")!.tasks.slice(1, 3)).toMatchObject([
    { name: "announce", needs: ["pick"], inputs: { city: "pick" }, job: { type: "function" } },
    { name: "publish", needs: ["pick"] },
  ]);
  expect([...code.get("greet")!.keys()]).toEqual(["pick", "announce"]);
});

test("parameters and inputs carry their types", () => {
  const params = {
    days: { type: "number", default: 1 },
    size: { choices: ["s", "l"] },
    note: { required: false },
  } as const;
  const source = pipeline({ name: "typed", params }, ({ task }) => {
    const first = task("first", async (context) => context.params);
    task("second", { inputs: { first } }, ({ inputs }) => {
      expectTypeOf(inputs.first.days).toEqualTypeOf<number>();
      expectTypeOf(inputs.first.size).toEqualTypeOf<"s" | "l">();
      expectTypeOf(inputs.first.note).toEqualTypeOf<string | undefined>();
    });
  });
  expect([...source.code.keys()]).toEqual(["first", "second"]);
});

test("a change to a task's code, or to a module it imports, is seen on the next load", async () => {
  const main = `import { pipeline } from "signalbox"; import { team } from "./team.ts";
    export default pipeline({ name: "a", team }, ({ task }) => task("work", () => 1));`;
  const dir = folderWith({
    "package.json": '{"type":"module"}',
    "pipelines/a.js": main,
    "pipelines/team.ts": 'export const team = "one";',
  });
  const read = async () => (await readProject(dir)).pipelines.find(({ name }) => name === "a")!;
  const first = await read();
  expect((await read()).version).toBe(first.version);
  writeFiles(dir, { "pipelines/a.js": main.replace("=> 1", "=> 2") });
  expect((await read()).version).not.toBe(first.version);
  writeFiles(dir, { "pipelines/team.ts": 'export const team = "two";' });
  expect((await read()).team).toBe("two");
});

test.each([
  [
    "a mistyped option",
    GREET.replace("retries", "retrys"),
    /greet.ts:4: tasks.pick: Unknown key "retrys". Did you mean "retries"/,
  ],
  ["a syntax error", GREET.replace("return {", "return {{"), /greet.ts:6: ParseError/],
  [
    "two tasks of one name",
    GREET.replace('"publish"', '"pick"'),
    /greet.ts:9: There are two tasks named "pick"/,
  ],
  ["a missing module", `import "./absent.ts";\n${GREET}`, /greet.ts:1: Cannot find module '.\/absent.ts'/],
  [
    "a function as a setting",
    GREET.replace('"./sorry.sh"', "() => 1"),
    /greet.ts:10: .*A function cannot be stored/,
  ],
  ["a pipeline that is not exported", GREET.replace("export default ", ""), /warning: .*exports none/],
])("%s in code is reported at its line, and other files still load", async (_, text, problem) => {
  const { report, pipelines } = await load({
    "pipelines/greet.ts": text,
    "pipelines/other.yml": yamlOf({ other: "" }),
  });
  expect(report).toMatch(problem);
  expect([pipelines.has("greet"), pipelines.has("other")]).toEqual([false, true]);
});

test("a project's own job type becomes a job key, with its settings checked", async () => {
  const { report, pipelines } = await load({
    "pipelines/z-types.ts": `import { defineJobType, z } from "signalbox";
      export const dbt = defineJobType({ name: "dbt", schema: z.strictObject({ model: z.string(), threads: z.number() }), start: async () => ({ state: "succeeded" }) });`,
    "pipelines/a.yml": yamlOf({
      good: 'params: { n: { type: number } }\ntasks: { run: { dbt: { model: trips, threads: "{{ params.n }}" } } }',
      bad: "tasks: { run: { dbt: { modle: trips, threads: 2 } } }",
    }),
  });
  expect(pipelines.get("good")!.tasks[0]!.job.type).toBe("dbt");
  expect(report).toMatch(/Unknown key "modle". Did you mean "model"/);
});

test("a project adds its own fields and steps to onboarding", async () => {
  const { report, pipelines } = await load({
    "pipelines/onboard.ts": `import { onboardCity } from "signalbox";
      export default onboardCity({ params: { contract: { type: "string" } }, tasks: ({ task }) => task("file-contract", () => {}) });`,
  });
  expect(report).toBe("");
  const { params, tasks } = pipelines.get("onboard-city")!;
  expect(Object.keys(params)).toEqual(expect.arrayContaining(["city", "contract"]));
  expect(tasks.length).toBeGreaterThan(3);
  expect(tasks.map(({ name }) => name)).toContain("file-contract");
});

describe("trying a pipeline in a unit test", () => {
  test("runs its code, and shows what its other jobs would be given", async () => {
    const dir = folderWith({ "pipelines/greet.ts": GREET });
    expect(await tryPipeline("greet", { dir, at: "2027-03-05", params: { id: 3 } })).toMatchObject({
      state: "succeeded",
      tasks: {
        announce: { logs: ["city 3"] },
        publish: { settings: "./publish.sh", env: { CITY: 3, DAY: "2027-03-04" } },
        apologise: { state: "skipped" },
      },
    });
  });

  test("takes stubs, and follows a failure as the engine would", async () => {
    const dir = folderWith({ "pipelines/greet.ts": GREET });
    expect((await tryPipeline("greet", { dir, stubs: { pick: { id: 9 } } })).tasks.announce!.logs).toEqual([
      "city 9",
    ]);
    expect(await tryPipeline("greet", { dir, params: { id: -1 } })).toMatchObject({
      state: "failed",
      tasks: {
        pick: { error: "no such city" },
        announce: { state: "upstream_failed" },
        apologise: { state: "succeeded" },
      },
    });
    await expect(tryPipeline("greet", { dir, stubs: { pik: 1 } })).rejects.toThrow('Did you mean "pick"?');
  });
});
