import { describe, expect, test } from "vitest";
import { planningCascade } from "../../src/scheduler/planner/cascade.ts";
import { catalogOf, pipelineOf, runOf } from "./given.ts";

/**
 * Reruns `a` in a graph such as "a>b b>c", and says what becomes of each run. A run's first letter is its pipeline.
 * Runs have succeeded unless `runs` says otherwise, and `policy` is b's `onUpstreamRerun`.
 */
function plan(graph: string, { runs = {}, policy = "auto", ...options } = {}) {
  const pairs = graph.split(" ").map((pair) => pair.split(">"));
  const names = [...new Set(pairs.flat())];
  const idOf = (name) => runs[name]?.id ?? names.indexOf(name) + 1;
  const nameOf = (run) => names.find((name) => idOf(name) === run.id);
  const pipelines = names.map(([name]) =>
    pipelineOf(name, { onUpstreamRerun: name === "b" ? policy : "auto" }),
  );
  const all = names.map((name, index) =>
    runOf(pipelines[index], { id: idOf(name), state: "succeeded", ...runs[name] }),
  );
  const planning = planningCascade(
    all.filter((run) => nameOf(run) === "a"),
    all.filter((run) => nameOf(run) !== "a"),
    pairs.map(([parent, child]) => ({ parentId: idOf(parent), childId: idOf(child) })),
    catalogOf(pipelines).pipelines,
    { downstream: true, ...options },
  );
  let step = planning.next();
  while (!step.done) step = planning.next();
  const cascade = step.value;
  return [
    ...cascade.runs.map(nameOf),
    ...cascade.leftStale.map(({ run, why }) => `${nameOf(run)} stale: ${why}`),
    ...cascade.held.map(({ run, why }) => `${nameOf(run)} held: ${why}`),
    ...cascade.carryOn.map((run) => `${nameOf(run)} carries on`),
  ];
}

describe("runs below a rerun", () => {
  const belowStale = "c stale: below-stale";
  test.each([
    ["run again in order", "b>c a>b", {}, ["a", "b", "c"]],
    ["run once, after all their parents", "a>b a>d d>c c>b", {}, ["a", "d", "c", "b"]],
    [
      "go stale without downstream",
      "a>b b>c",
      { downstream: false },
      ["a", "b stale: not-asked", "c stale: not-asked"],
    ],
    ["go stale if left out", "a>b b>c", { exclude: ["b"] }, ["a", "b stale: excluded", belowStale]],
    ["can protect themselves", "a>b b>c", { policy: "stale" }, ["a", "b stale: protected", belowStale]],
    ["can have their owners asked", "a>b", { policy: "ask" }, ["a", "b stale: ask"]],
    [
      "never join an old parent with a new",
      "a>b a>c b>c",
      { policy: "ask" },
      ["a", "b stale: ask", belowStale],
    ],
    ["go stale in the same pipeline's later periods", "a>a2", {}, ["a", "a2 stale: own-future"]],
    ["run again there if asked", "a>a2", { laterPeriods: true }, ["a", "a2"]],
    ["run again there if another parent does", "a>b a>b2 b>b2", {}, ["a", "b", "b2"]],
  ])("%s", (_, graph, options, expected) => expect(plan(graph, options)).toEqual(expected));

  test.each([
    ["stay skipped if a person skipped them", { state: "skipped", skip: "marked" }, ["a"]],
    ["run if they were skipped for want of a parent", { state: "skipped", skip: "before-start" }, ["a", "b"]],
    ["are created by a backfill", { id: -1, state: "scheduled" }, ["a", "b"]],
  ])("%s", (_, b, expected) => expect(plan("a>b", { runs: { b } })).toEqual(expected));
});

describe("blocked runs below a rerun", () => {
  const blocked = { state: "blocked" };
  const runs = { b: blocked, c: blocked };
  const belowHeld = "c held: below-held";
  test.each([
    ["are part of it", {}, ["a", "b", "c"]],
    [
      "carry on by themselves without downstream",
      { downstream: false },
      ["a", "b carries on", "c carries on"],
    ],
    ["have no old result to protect", { policy: "stale" }, ["a", "b", "c"]],
    ["are held if left out", { exclude: ["b"] }, ["a", "b held: excluded", belowHeld]],
    ["stay held", { runs: { ...runs, b: { ...blocked, held: true } } }, ["a", "b held: already", belowHeld]],
  ])("%s", (_, options, expected) => expect(plan("a>b b>c", { runs, ...options })).toEqual(expected));
});
