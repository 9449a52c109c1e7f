import { describe, expect, test } from "vitest";
import { runLimits, taskLimits } from "../../src/scheduler/rules/limit-keys.ts";
import { at, catalogOf, NOW, pauseOf, pipelineOf, runOf, taskOf } from "./given.ts";

test.each([
  ["one at a time if it is slotted", { period: "day" }, "", { key: "runs:job:", capacity: 1 }],
  ["sixteen at a time if it is ad hoc", {}, "", { key: "runs:job:", capacity: 16 }],
  ["as many as maxActiveRuns", { period: "day", maxActiveRuns: 3 }, "", { key: "runs:job:", capacity: 3 }],
  ["that many for each partition", { maxActiveRuns: 3 }, "lyon", { key: "runs:job:lyon", capacity: 3 }],
])("a pipeline runs %s", (_, fields, partition, limit) => {
  const pipeline = pipelineOf("job", fields);
  expect(runLimits(catalogOf([pipeline]), runOf(pipeline, { partition }), pipeline, NOW)).toEqual([limit]);
});

test("an edit to maxActiveRuns holds for runs of the older definition too", () => {
  const [older, newer] = [1, 5].map((maxActiveRuns) => pipelineOf("job", { maxActiveRuns }));
  expect(runLimits(catalogOf([newer]), runOf(older), older, NOW)).toMatchObject([{ capacity: 5 }]);
});

describe("a task", () => {
  const pipeline = pipelineOf("job", { team: "data" });
  const limitsOf = (task, run = {}, pauses = []) => {
    const catalog = catalogOf([pipeline], { pools: { db: 4 }, pauses });
    return taskLimits(catalog, runOf(pipeline, run), pipeline, taskOf("load", task), NOW);
  };

  test.each([
    ["nothing by default", {}, []],
    ["its concurrency", { concurrency: 2 }, [{ key: "task:job:load:", capacity: 2 }]],
    ["its rate", { rate: { starts: 9, per: 1000 } }, [{ key: "rate:job:load:", capacity: 9, window: 1000 }]],
    ["its pool", { pool: "db", poolSlots: 3 }, [{ key: "pool:db", capacity: 4, weight: 3 }]],
    [
      "all of a pool that has shrunk",
      { pool: "db", poolSlots: 9 },
      [{ key: "pool:db", capacity: 4, weight: 4 }],
    ],
    ["nothing once its pool is removed", { pool: "gone" }, []],
  ])("is limited by %s", (_, task, limits) => expect(limitsOf(task)).toEqual(limits));

  test.each([
    ["its value", { customer: "acme" }, "acme"],
    ["a number as text", { customer: 7 }, "7"],
    ["the first 200 characters", { customer: "x".repeat(5000) }, "x".repeat(200)],
    ["one key that all runs without a value share", {}, "null"],
  ])("with a concurrencyKey counts by %s", (_, params, key) => {
    const task = { concurrency: 1, rate: { starts: 1, per: 1 }, concurrencyKey: "{{ params.customer }}" };
    expect(limitsOf(task, { params })).toMatchObject([
      { key: `task:job:load:${key}` },
      { key: `rate:job:load:${key}` },
    ]);
  });

  test.each([
    ["of its pipeline", { target: "j*" }, true],
    ["of its team", { kind: "team", target: "data" }, true],
    ["of its pool", { kind: "pool", target: "db" }, true],
    ["of another pipeline", { target: "other" }, false],
    ["that has just ended", { endsAt: NOW }, false],
    ["that is still to come", { startsAt: at("12:01") }, false],
  ])("under a pause %s", (_, pause, held) => {
    const limits = limitsOf({ pool: "db" }, {}, [pauseOf(pause)]);
    expect(limits.some(({ capacity }) => capacity === 0)).toBe(held);
  });

  test("of a resting run waits for the run to have its place back, and for nothing else", () => {
    expect(limitsOf({ pool: "db" }, { resting: true })).toEqual([{ key: "resting:1", capacity: 0 }]);
  });
});
