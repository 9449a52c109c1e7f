import { expect, test } from "vitest";
import { applyResult, claimTask } from "../../src/scheduler/rules/attempts.ts";
import { advanceDependants, stopRun } from "../../src/scheduler/rules/run-tasks.ts";
import { endTask } from "../../src/scheduler/rules/task-state.ts";
import { started, taskOf } from "./given.ts";

const TWO = {
  kind: "expanded",
  values: [1, 2].map((n) => ({ shown: `${n}`, sealed: null })),
  earlier: 0,
} as const;

function claimedMap() {
  const job = started([taskOf("load", { forEach: [1, 2], timeout: 1000 })]);
  claimTask(job.snapshot, job.tasks.load, "a");
  return { ...job, map: job.tasks.load };
}

test("a map has no timeout of its own, and losing its worker costs no retry", () => {
  const { snapshot, map } = claimedMap();
  applyResult(snapshot, map, { kind: "lost", adopts: false });
  expect(map).toMatchObject({ state: "running", failures: 0, timeoutAt: null, worker: null });
  expect(snapshot.offered.has(map)).toBe(true);
});

test("a map that is cancelled while it lists its items starts none", () => {
  const { snapshot, run, map } = claimedMap();
  stopRun(snapshot, run, "cancelled", {});
  applyResult(snapshot, map, TWO);
  expect([run.state, [...snapshot.tasksOf(run.id).keys()]]).toEqual(["cancelled", ["load"]]);
});

test("a map is offered again only after its last item, and its run keeps its place meanwhile", () => {
  const { snapshot, run, map } = claimedMap();
  applyResult(snapshot, map, TWO);
  const after = ["load[0]", "load[1]"].map((name) => {
    const item = snapshot.task({ runId: run.id, name });
    endTask(snapshot, item, "failed");
    advanceDependants(snapshot, item);
    return [snapshot.offered.has(map), run.busyTasks, run.failedTasks];
  });
  expect(after).toEqual([
    [false, 1, 0],
    [true, 1, 0],
  ]);
});
