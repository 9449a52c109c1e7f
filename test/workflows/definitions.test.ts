import { expect, test } from "vitest";
import { readParam } from "../../src/definitions/params.ts";
import { conditionHolds } from "../../src/definitions/templates/flow.ts";
import { tryPipeline } from "../../src/testing.ts";
import { folderWith, load, yamlOf } from "../definitions/project.ts";
import { taskOf } from "../rules/given.ts";

test.each([
  ...[false, null, 0, "", [], {}, "0", "0.00", "false", "False"].map((value) => [value, false]),
  ...[true, 1, -1, "no rows", "0.5", [0], { a: null }].map((value) => [value, true]),
])("a condition that gives %j holds: %s", (value, holds) => {
  const task = taskOf("a", { when: "{{ params.value }}" });
  expect(conditionHolds(task, { date: "2027-02-01", params: { value } })).toBe(holds);
});

test.each([
  ["not params.zero", true],
  ["not params.list", true],
  ["not params.ten", false],
  ["params.zero and params.ten", false],
  ["params.list or params.off", false],
  ["params.ten and not params.list", true],
  ["params.count == 0", true],
  ["params.count != 0", false],
  ["params.off == false", true],
  ["params.ten > params.nine", true],
  ["params.long > params.shorter", true],
  ["params.nine == '09'", false],
  ["params.list == empty", true],
  ["date >= '2027-01-31'", true],
])("operators read values as a condition does: %s is %s", (expression, holds) => {
  const texts = { count: "0", off: "false", ten: "10", nine: "9" };
  const params = { zero: 0, list: [], long: "9007199254740993", shorter: "9007199254740992", ...texts };
  const task = taskOf("a", { when: `{{ ${expression} }}` });
  expect(conditionHolds(task, { date: "2027-02-01", params })).toBe(holds);
});

test.each([
  ['when: "{{ tasks.list.output | size > 0 }}"', "A comparison cannot follow a filter"],
  ['when: "{{ !tasks.list.output }}"', "The operators are"],
  ['when: "{{ tasks.list.output }} > 0"', "all inside the braces"],
  ["when: tasks.list.output", "all inside the braces"],
  ['when: "{{ tasks.lst.output }}"', 'Did you mean "list"'],
  ["forEach: a, b", "It must be a list"],
  ['forEach: [1]\n    when: "{{ item }}"', "filter the list"],
  ['env: { A: "{{ item }}" }', 'Unknown name "item"'],
  ["follows: list", 'list has no "forEach"'],
  ["follows: lst", 'follows: There is no task "lst"'],
  ["follows: list\n    forEach: [1]", 'cannot go with "forEach"'],
  ['follows: list\n    env: { A: "{{ tasks.list.output }}" }', 'Read "followed"'],
  ['env: { A: "{{ cursor }}" }', 'This pipeline has no "cursor"'],
  ['env: { A: "{{ run_id }}" }', '"run.id"'],
  ["run_as_user: planet", 'put "user" under "script"'],
  ["otherwise: skip-run", 'It needs "when"'],
  ["cleansUp: [lst]", 'cleansUp: There is no task "lst"'],
  ["cleansUp: list", "Put the work in between"],
  ["cleansUp: list\n    if: failure", 'cannot go with "cleansUp"'],
])("validation explains %s", async (keys, message) => {
  const { report } = await load(`name: a\ntasks:\n  list: { script: x }\n  b:\n    script: x\n    ${keys}\n`);
  expect(report).toContain(message);
});

test.each([
  ["emit: { event: ping }", true],
  ["emit: { event: other }", false],
  ['emit: { event: ping, id: "{{ date }}" }', false],
  ['emit: { event: ping }, when: "{{ isLatest }}"', false],
])("pipelines that answer each other with %s are said never to end: %s", async (answer, warns) => {
  const { report } = await load(
    yamlOf({
      a: "on: ping\ntasks: { send: { emit: { event: pong } } }",
      b: `on: pong\ntasks: { send: { ${answer} } }`,
    }),
  );
  expect(report).toEqual(warns ? expect.stringContaining("without end: a → b → a") : "");
});

test("a clean-up that reads the output of the work in between gets no warning", async () => {
  const { report } = await load(`
name: a
tasks:
  create: { script: x }
  work: { needs: [create], script: x }
  destroy: { cleansUp: create, env: { ID: "{{ tasks.work.output }}" }, script: x }
`);
  expect(report).not.toContain("cleansUp");
});

const PIPELINE = `
name: a
tasks:
  list: { script: x }
  create: { when: "{{ tasks.list.output }}", otherwise: skip-run, script: x }
  load: { needs: [create], forEach: "{{ tasks.list.output }}", env: { AT: "{{ index }} {{ item }}" }, script: x }
  never: { when: false, script: x }
  check: { needs: [load, never], onFailure: warn, script: x }
  destroy: { needs: [check], cleansUp: [create], script: x }
`;

test("a trial maps, branches, warns, cleans up and can have nothing to do", async () => {
  const dir = folderWith({ "pipelines/a.yml": PIPELINE });
  const tried = async (stubs) => {
    const { state, tasks } = await tryPipeline("a", { dir, stubs });
    return { ...tasks, states: [state, ...Object.values(tasks).map((task) => task.state)].join(" ") };
  };
  const warned = await tried({ list: ["x", "y"], load: ({ item }) => `${item}!`, check: new Error("odd") });
  expect(warned.states).toBe("succeeded succeeded succeeded succeeded skipped failed succeeded");
  expect(warned.load).toMatchObject({ output: ["x!", "y!"], items: [{ env: { AT: "0 x" } }, { item: "y" }] });

  const failed = await tried({ list: ["x"], load: new Error("full") });
  expect(failed.states).toBe("failed succeeded succeeded failed skipped upstream_failed succeeded");
  expect(failed.load.error).toContain("1 of 1 item failed (x): full");

  expect((await tried({ list: [] })).states).toBe(
    "skipped succeeded skipped skipped skipped skipped skipped",
  );
});

test.each([
  ["cursor: lok", 'There is no task "lok". Did you mean "look"'],
  ['params: { p: { pattern: "(" } }', "Invalid regular expression"],
  ['params: { p: { type: number, pattern: "1" } }', "Only a string or a secret"],
  ['params: { p: { pattern: "^SET", default: x } }', "does not match the pattern ^SET"],
])("validation explains %s", async (keys, message) => {
  expect((await load(`name: a\n${keys}\ntasks:\n  look: { script: x }\n`)).report).toContain(message);
});

test.each([
  [{ type: "integer" }, "+007", 7],
  [{ type: "integer" }, "2.5", /not a whole number/],
  [{ type: "string", pattern: "^WHERE" }, "WHERE a", "WHERE a"],
  [{ type: "string", pattern: "^WHERE" }, "a WHERE", /"a WHERE" does not match/],
  [{ type: "secret", pattern: "^xox" }, "hunter2", /^It does not match/],
  [{ type: "string", pattern: "^(a+)+$" }, `${"a".repeat(50)}!`, /takes too long/],
])("a parameter %j given %j", (param, given, expected) => {
  const read = () => readParam({ required: true, ...param }, given);
  if (expected instanceof RegExp) expect(read).toThrow(expected);
  else expect(read()).toBe(expected);
});
