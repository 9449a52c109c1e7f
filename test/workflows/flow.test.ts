import { afterAll, beforeAll, beforeEach, expect, test } from "vitest";
import { pipeline } from "../../src/index.ts";
import { HOUR } from "../../src/model/clock.ts";
import { SYSTEM } from "../../src/model/permissions.ts";
import { rerun } from "../../src/operations/reruns/rerun.ts";
import { cancel } from "../../src/operations/runs/change-run.ts";
import { makeGates } from "../support/gates.ts";
import { startTestSignalbox } from "../support/signalbox.ts";

const gates = makeGates();
const ran: string[] = [];
const failing = new Set<string>();
const held = new Set<string>();

async function work({ task, run, signal }) {
  ran.push(task);
  if (held.has(task)) await gates.pass(`${run.id} ${task}`, signal);
  if (failing.has(task)) throw new Error(`${task} broke`);
}

const pipelines = [
  pipeline({ name: "branches", params: { value: { type: "json", default: null } } }, ({ task }) => {
    const pick = task("pick", ({ params }) => params.value);
    const maybe = task("maybe", { when: pick }, work);
    const below = task("below", { needs: [maybe] }, work);
    const join = task("join", { needs: [below, task("other", work)] }, work);
    task("last", { needs: [join] }, work);
  }),
  pipeline({ name: "crowded" }, ({ task }) => {
    task("holder", { pool: "one" }, work);
    task("never", { needs: [task("first", work)], when: false, pool: "one" }, work);
  }),
  pipeline({ name: "cluster", timeout: "6h" }, ({ task }) => {
    const create = task("create", { needs: [task("plan", work)] }, work);
    const one = task("one", { needs: [create] }, work);
    const two = task("two", { needs: [one] }, work);
    task("destroy", { needs: [two], cleansUp: [create] }, work);
    task("publish", { needs: [two] }, work);
    task("tell", { needs: [two], if: "failure" }, work);
  }),
  pipeline({ name: "checked" }, ({ task }) => {
    const check = task("check", { onFailure: "warn" }, work);
    task("publish", { needs: [check] }, work);
    task("tell", { needs: [check], if: "failure" }, work);
  }),
];

let box;
beforeAll(async () => {
  box = await startTestSignalbox({ pipelines, files: { "signalbox.yml": "pools: { one: 1 }" } });
});
afterAll(() => box.stop());
beforeEach(() => (failing.clear(), held.clear(), void ran.splice(0)));

const whole = async (name, request = {}) => box.finished((await box.trigger(name, request)).id);
const again = async (id) => {
  ran.length = 0;
  failing.clear();
  held.clear();
  await rerun(box.services, SYSTEM, { runIds: [id] });
  return box.finished(id);
};
const incidentsOf = async (id) => {
  await box.settle();
  const text = "select task, error from incidents join incident_runs on incident_id = id where run_id = $1";
  return box.services.db.query(text, [id]);
};

test("a condition that does not hold skips its task and what needs only that, and the join runs", async () => {
  expect((await whole("branches", { params: { value: [] } })).state).toBe("succeeded");
  expect(ran).toEqual(["other", "join", "last"]);
  ran.length = 0;
  const { id } = await whole("branches", { params: { value: [0] } });
  expect(ran.sort()).toEqual(["below", "join", "last", "maybe", "other"]);
  expect((await box.tasks(id)).maybe.attempts).toBe(1);
});

test("a rerun keeps a skipped branch and the join below it", async () => {
  failing.add("last");
  const { id } = await whole("branches");
  expect((await again(id)).state).toBe("succeeded");
  expect(ran).toEqual(["last"]);
});

test("a task does not wait for a place only to be skipped", async () => {
  held.add("holder");
  const { id } = await box.trigger("crowded");
  await expect.poll(async () => (await box.tasks(id)).never.state).toBe("skipped");
  await gates.open(`${id} holder`);
  await box.finished(id);
});

test("a clean-up follows a failure, and the rerun repeats the set-up but no work that succeeded", async () => {
  failing.add("two");
  const { id, state } = await whole("cluster");
  expect([state, ran.includes("destroy")]).toEqual(["failed", true]);
  expect((await again(id)).state).toBe("succeeded");
  expect([ran.slice(0, 2), ran.slice(2).sort()]).toEqual([
    ["create", "two"],
    ["destroy", "publish"],
  ]);
});

test.each([
  ["plan", ["plan", "tell"], undefined],
  ["create", ["create", "destroy", "plan", "tell"], undefined],
  ["publish", undefined, ["publish"]],
  ["destroy", undefined, ["destroy"]],
])(
  "when %s fails, only a set-up that ran is cleaned up, and only one that is needed is repeated",
  async (task, first, second) => {
    failing.add(task);
    const { id } = await whole("cluster");
    if (first) return expect(ran.sort()).toEqual(first);
    await again(id);
    expect(ran).toEqual(second);
  },
);

test("a clean-up follows a cancel once the work has stopped, and only a second cancel stops it", async () => {
  held.add("one").add("destroy");
  const { id } = await box.trigger("cluster");
  await gates.reached(`${id} one`);
  await cancel(box.services, SYSTEM, { runId: id });
  await gates.reached(`${id} destroy`);
  const { one, destroy } = await box.tasks(id);
  expect([one.state, destroy.state]).toEqual(["cancelled", "running"]);
  await cancel(box.services, SYSTEM, { runId: id });
  expect((await box.finished(id)).state).toBe("cancelled");
  expect((await box.tasks(id)).destroy.state).toBe("cancelled");
});

test("a run that outlasts its timeout fails, cleans up and alerts, and its rerun has the whole time again", async () => {
  held.add("one");
  const { id } = await box.trigger("cluster");
  await gates.reached(`${id} one`);
  await box.advance(6 * HOUR);
  const reason = "The run timed out after 6 h.";
  expect(await box.finished(id)).toMatchObject({ state: "failed", reason, timeoutAt: null });
  expect(ran.sort()).toEqual(["create", "destroy", "one", "plan", "tell"]);
  expect(await incidentsOf(id)).toMatchObject([{ error: reason }]);
  expect((await again(id)).state).toBe("succeeded");
});

test("a failure that only warns lets the run go on and succeed, and opens no incident", async () => {
  failing.add("check");
  const { id, state, reason } = await whole("checked");
  expect([state, reason]).toEqual(["succeeded", "Warning: check failed: check broke"]);
  expect(ran.sort()).toEqual(["check", "publish", "tell"]);
  expect(await incidentsOf(id)).toEqual([]);
});

test("a real failure after a warning is the one that is reported and rerun", async () => {
  failing.add("check").add("publish");
  const { id, reason } = await whole("checked");
  expect(reason).toBe("publish failed: publish broke");
  expect(await incidentsOf(id)).toMatchObject([{ task: "publish" }]);
  expect((await again(id)).reason).toBe("Warning: check failed: check broke");
  expect(ran).toEqual(["publish"]);
});
