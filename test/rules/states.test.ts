import { describe, expect, test } from "vitest";
import { PRIORITIES } from "../../src/model/pipeline.ts";
import { claimTask } from "../../src/scheduler/rules/attempts.ts";
import { moveRun, restIfIdle } from "../../src/scheduler/rules/run-state.ts";
import { startRun, stopRun } from "../../src/scheduler/rules/run-tasks.ts";
import { advanceDependants } from "../../src/scheduler/rules/run-tasks.ts";
import { endTask } from "../../src/scheduler/rules/task-state.ts";
import { at, NOW, pipelineOf, runOf, snapshotOf, started, taskOf } from "./given.ts";

const statesOf = (tasks) => Object.values(tasks).map(({ state }) => state);

function advance(snapshot) {
  const { endedTasks } = snapshot.agenda;
  while (endedTasks.length > 0) advanceDependants(snapshot, endedTasks.shift());
}

function end({ snapshot, tasks }, states: Record<string, string>) {
  for (const [name, state] of Object.entries(states)) endTask(snapshot, tasks[name], state);
  advance(snapshot);
}

test.each([
  ["success", { a: "succeeded" }, "pending"],
  ["success", { a: "succeeded", b: "succeeded" }, "queued"],
  ["success", { a: "failed", b: "succeeded" }, "upstream_failed"],
  ["success", { a: "cancelled", b: "succeeded" }, "upstream_failed"],
  ["success", { a: "skipped", b: "succeeded" }, "queued"],
  ["success", { a: "skipped", b: "skipped" }, "skipped"],
  ["success", { a: "failed", b: "skipped" }, "upstream_failed"],
  ["failure", { a: "succeeded", b: "succeeded" }, "skipped"],
  ["failure", { a: "succeeded", b: "failed" }, "queued"],
  ["always", { a: "failed" }, "pending"],
  ["always", { a: "failed", b: "skipped" }, "queued"],
])("a task with `if: %s` that needs a and b, after %j, is %s", (condition, ended, expected) => {
  const job = started([taskOf("a"), taskOf("b"), taskOf("join", { needs: ["a", "b"], if: condition })]);
  end(job, ended);
  expect(job.tasks.join.state).toBe(expected);
});

test.each([
  [{ a: "failed" }, "running"],
  [{ a: "succeeded", b: "succeeded" }, "succeeded"],
  [{ a: "succeeded", b: "skipped" }, "succeeded"],
  [{ a: "failed", b: "succeeded" }, "failed"],
])("a run of a and b, after %j, is %s", (ended, expected) => {
  const job = started([taskOf("a"), taskOf("b")]);
  end(job, ended);
  expect(job.run.state).toBe(expected);
});

describe("stopping a run", () => {
  const tasks = [taskOf("work"), taskOf("tidy", { needs: ["work"], if: "always" })];

  test.each([
    ["by a cancel spares its clean-up", ["cancelled"], "queued", "running"],
    ["by a second cancel does not", ["cancelled", "cancelled"], "cancelled", "cancelled"],
    ["by a mark ends it as marked", ["succeeded"], "cancelled", "succeeded"],
    ["for a rerun cancels everything", ["rerun"], "cancelled", "cancelled"],
  ])("%s", (_, endings, tidy, state) => {
    const job = started(tasks);
    for (const ending of endings) stopRun(job.snapshot, job.run, ending, {});
    advance(job.snapshot);
    expect([...statesOf(job.tasks), job.run.state]).toEqual(["cancelled", tidy, state]);
  });

  test("waits until its running work has really stopped", () => {
    const { snapshot, run, tasks } = started([taskOf("work")]);
    claimTask(snapshot, tasks.work, "worker");
    stopRun(snapshot, run, "cancelled", {});
    expect([run.state, tasks.work.state, tasks.work.stop]).toEqual(["running", "running", "cancel"]);
  });
});

describe("a run that moves", () => {
  const pipeline = pipelineOf("job");
  function moved(fields, state) {
    const snapshot = snapshotOf([pipeline]);
    const run = snapshot.addRun(runOf(pipeline, fields));
    moveRun(snapshot, run, state);
    return { run, agenda: snapshot.agenda };
  }

  test.each([
    { from: "waiting", to: "queued", wakesDependants: false, freesPlace: false },
    { from: "queued", to: "running", wakesDependants: false, freesPlace: false },
    { from: "waiting", to: "blocked", wakesDependants: true, freesPlace: false },
    { from: "running", to: "succeeded", wakesDependants: true, freesPlace: true },
    { from: "running", to: "failed", wakesDependants: true, freesPlace: true },
    { from: "failed", to: "skipped", wakesDependants: true, freesPlace: false },
    { from: "succeeded", to: "queued", wakesDependants: true, freesPlace: false },
  ])("from $from to $to: dependants look again: $wakesDependants; a place is freed: $freesPlace", (row) => {
    const { agenda } = moved({ state: row.from }, row.to);
    expect([agenda.movedRuns.size > 0, agenda.freed.length > 0]).toEqual([
      row.wakesDependants,
      row.freesPlace,
    ]);
  });

  test.each([
    ["a first success notes the time", null, NOW],
    ["a second success keeps the time of the first", at("03:00"), at("03:00")],
  ])("to %s", (_, succeededAt, expected) => {
    expect(moved({ state: "running", succeededAt }, "succeeded").run.succeededAt).toEqual(expected);
  });
});

test("a run that only waits gives up its place, and does not give it up again when it ends", () => {
  const job = started([taskOf("arrived")]);
  const { snapshot, run, tasks } = job;
  restIfIdle(snapshot, run);
  expect(run.resting).toBe(false);
  snapshot.editTask(tasks.arrived, { state: "running", waits: true });
  restIfIdle(snapshot, run);
  expect(run.resting).toBe(true);
  end(job, { arrived: "succeeded" });
  expect(snapshot.agenda.freed).toMatchObject([{ limit: { key: "runs:job:" } }]);
});

test("a rerun keeps what succeeded, unless it lies below a task that runs again", () => {
  const job = started([
    taskOf("a"),
    taskOf("b", { needs: ["a"] }),
    taskOf("c", { needs: ["b"], if: "always" }),
  ]);
  for (const ended of [{ a: "succeeded" }, { b: "failed" }, { c: "succeeded" }]) end(job, ended);
  startRun(job.snapshot, job.run);
  expect(statesOf(job.tasks)).toEqual(["succeeded", "queued", "pending"]);
});

test("a run starts on the newest definition, with its own values and the defaults of new parameters", () => {
  const older = pipelineOf("job");
  const params = { size: { type: "number", default: 1 }, mode: { type: "string", default: "full" } };
  const newer = pipelineOf("job", { version: "job-2", params });
  const snapshot = snapshotOf([older, newer]);
  const run = snapshot.addRun(runOf(older, { state: "queued", params: { size: 9 } }));
  startRun(snapshot, run);
  expect(run).toMatchObject({ version: "job-2", params: { size: 9, mode: "full" } });
});

test.each([
  ["schedule", "critical"],
  ["manual", "critical"],
  ["backfill", "low"],
])("a %s run of a critical pipeline has the priority %s", (origin, expected) => {
  expect(PRIORITIES[runOf(pipelineOf("job", { priority: "critical" }), { origin }).priority]).toBe(expected);
});
