import { afterAll, beforeAll, beforeEach, expect, test } from "vitest";
import { pipeline } from "../../src/index.ts";
import { SYSTEM } from "../../src/model/permissions.ts";
import { rerun } from "../../src/operations/reruns/rerun.ts";
import { cancel, mark } from "../../src/operations/runs/change-run.ts";
import { tryPipeline } from "../../src/testing.ts";
import { explain } from "../scheduling/world.ts";
import { makeGates } from "../support/gates.ts";
import { startTestSignalbox, type TestSignalbox } from "../support/signalbox.ts";

const gates = makeGates();
const ran: string[] = [];
const failing = new Set<string>();
const held = new Set<string>();

async function step(label: string, signal: AbortSignal): Promise<string> {
  ran.push(label);
  if (held.has(label)) await gates.pass(label, signal);
  if (failing.has(label)) throw new Error(`no ${label}`);
  return label;
}

const chain = pipeline({ name: "chain" }, ({ task }) => {
  const list = task("list", async ({ signal }) => (await step("list", signal), ["a", "b", "c"]));
  const fetch = task("fetch", { forEach: list }, ({ item, signal }) => step(`fetch ${item}`, signal));
  const load = task("load", { follows: fetch }, async ({ item, followed, signal }) => {
    await step(`load ${item.toLowerCase()}`, signal);
    return followed.output?.toUpperCase();
  });
  task("index", { follows: load }, ({ item, signal }) => step(`index ${item}`, signal));
  task("tell", { follows: fetch, if: "failure" }, ({ followed }) => void ran.push(`tell ${followed.error}`));
  task("total", { inputs: { load } }, ({ inputs }) => inputs.load.join());
});

// In a file, so that the functions run in a child process.
const STATES = `import { pipeline } from "signalbox";
export default pipeline({ name: "states" }, ({ task }) => {
  const first = task("first", () => Promise.reject(new Error("no route")));
  const second = task("second", { needs: [first] }, () => {});
  task("look", { needs: [second], if: "always" }, async ({ stateOf }) => [await stateOf(first), await stateOf("second")]);
  task("own-failure", { if: "failure", when: '{{ tasks.second.state == "failed" }}', script: "true" });
  task("any-failure", { if: "failure", env: { SAID: "{{ run.id }} {{ tasks.first.state }}: {{ tasks.first.error }}" },
    script: 'echo "\\\\"$SAID\\\\"" > "$SIGNALBOX_OUTPUT"' });
});`;
const WRITTEN = `name: written
tasks:
  fetch: { forEach: [1, 0], env: { N: "{{ item }}" }, script: 'test $N = 1; echo 7 > "$SIGNALBOX_OUTPUT"' }
  load: { follows: fetch, env: { N: "{{ followed.output | plus: item }}" }, script: 'echo $N > "$SIGNALBOX_OUTPUT"' }
  own: { follows: load, if: failure, when: '{{ followed.state == "failed" }}', script: "exit 1" }
  odd: { follows: fetch, if: always, when: "{{ item }}", script: 'echo 5 > "$SIGNALBOX_OUTPUT"' }
  tidy: { follows: load, if: always, env: { WAS: "{{ followed.state }} {{ followed.output }}" }, script: 'echo "\\"$WAS\\"" > "$SIGNALBOX_OUTPUT"' }
`;

let box: TestSignalbox;
beforeAll(async () => {
  const files = { "pipelines/states.ts": STATES, "pipelines/written.yml": WRITTEN };
  box = await startTestSignalbox({ pipelines: [chain], files });
});
afterAll(() => box.stop());
beforeEach(() => {
  ran.length = 0;
  failing.clear();
  held.clear();
});

async function statesOf(id: number): Promise<Record<string, string>> {
  return Object.fromEntries(Object.values(await box.tasks(id)).map(({ name, state }) => [name, state]));
}

async function again(id: number, request = {}): Promise<string> {
  ran.length = 0;
  await rerun(box.services, SYSTEM, { runIds: [id], ...request });
  return (await box.finished(id)).state;
}

test("an item goes down its chain while another is still at the first step", async () => {
  held.add("fetch b");
  const { id } = await box.trigger("chain");
  await expect.poll(() => ran).toEqual(expect.arrayContaining(["index a", "index c"]));
  expect(ran).not.toContain("load b");
  expect(await explain(box, id)).toContain("load has 2 of 3 items done, 1 pending");
  await gates.open("fetch b");
  expect((await box.finished(id)).state).toBe("succeeded");
  expect((await box.tasks(id)).total!.output).toBe("FETCH A,FETCH B,FETCH C");
  expect(ran.filter((label) => label.startsWith("tell"))).toEqual([]);
});

test("a failed item stops only its own chain, and a rerun repeats only that", async () => {
  failing.add("fetch b");
  const { id } = await box.trigger("chain");
  expect((await box.finished(id)).reason).toMatch(/^fetch failed: 1 of 3 items/);
  expect(ran).toEqual(expect.arrayContaining(["index a", "index c", "tell no fetch b"]));
  expect(await statesOf(id)).toMatchObject({
    load: "upstream_failed",
    tell: "succeeded",
    total: "upstream_failed",
  });
  failing.clear();
  failing.add("load b");
  expect(await again(id)).toBe("failed");
  expect(ran).toEqual(["fetch b", "load b"]);
  failing.clear();
  expect(await again(id)).toBe("succeeded");
  expect(ran).toEqual(["load b", "index b"]);
  expect((await box.tasks(id)).total!.output).toBe("FETCH A,FETCH B,FETCH C");
  expect(await again(id, { fromTask: "load" })).toBe("succeeded");
  expect(ran.toSorted()).toEqual(["index a", "index b", "index c", "load a", "load b", "load c"]);
});

test.each(["fetch[1]", "fetch"])("marking %s succeeded lets the chain go on", async (task) => {
  failing.add("fetch b");
  const { id } = await box.trigger("chain");
  await box.finished(id);
  ran.length = 0;
  await mark(box.services, SYSTEM, { runId: id, task, state: "succeeded" });
  expect((await box.finished(id)).state).toBe("succeeded");
  expect(ran).toEqual(["load b", "index b"]);
});

test("a cancel ends the items that still wait, and tells of no failure", async () => {
  held.add("fetch c");
  const { id } = await box.trigger("chain");
  await expect.poll(() => ran).toEqual(expect.arrayContaining(["index a", "index b"]));
  await cancel(box.services, SYSTEM, { runId: id });
  expect((await box.finished(id)).state).toBe("cancelled");
  expect(ran.join()).not.toMatch(/tell|load c/);
  held.clear();
  expect(await again(id)).toBe("succeeded");
  expect(ran).toEqual(expect.arrayContaining(["fetch c", "load c", "index c"]));
  expect(ran).not.toContain("load a");
});

test("with no list, nothing in the chain runs", async () => {
  failing.add("list");
  const { id } = await box.trigger("chain");
  await box.finished(id);
  expect(await statesOf(id)).toMatchObject({ index: "upstream_failed", tell: "upstream_failed" });
});

test("templates read the followed item, in a run as in a trial", async () => {
  const { id } = await box.trigger("written");
  await box.finished(id);
  expect((await box.tasks(id)).tidy!.output).toEqual(["succeeded 8", "upstream_failed "]);
  expect(await box.tasks(id)).toMatchObject({ own: { state: "succeeded" }, odd: { output: [5, null] } });
  const fetch = ({ item }: { item?: unknown }) => (item ? 7 : Promise.reject(new Error("no")));
  const { tasks } = await tryPipeline("written", { dir: box.dir, stubs: { fetch, load: 8 } });
  expect(tasks.odd!.items!.map(({ state }) => state)).toEqual(["succeeded", "skipped"]);
  expect(tasks.load!.state).toBe("upstream_failed");
  expect(tasks.tidy!.items!.map(({ env }) => env)).toEqual([
    { WAS: "succeeded 8" },
    { WAS: "upstream_failed " },
  ]);
});

test("a task can tell a failure from a failure further up", async () => {
  const { id } = await box.trigger("states");
  await box.finished(id);
  const tasks = await box.tasks(id);
  const trial = await tryPipeline("states", { dir: box.dir });
  for (const { look, "own-failure": own } of [tasks, trial.tasks]) {
    expect(look!.output).toEqual(["failed", "upstream_failed"]);
    expect(own!.state).toBe("skipped");
  }
  expect(tasks["any-failure"]!.output).toBe(`${id} failed: no route`);
  expect(trial.tasks["any-failure"]!.env).toEqual({ SAID: "1 failed: no route" });
});
