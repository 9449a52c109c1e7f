import { describe, expect, test } from "vitest";
import { reviewRun } from "../../src/scheduler/rules/dependencies.ts";
import { at, pipelineOf, runOf, snapshotOf } from "./given.ts";

const child = pipelineOf("child", { period: "day" });
const pipelines = [
  child,
  pipelineOf("a", { period: "hour" }),
  pipelineOf("b", { period: "hour" }),
  pipelineOf("keyed", { period: "hour", partitions: "region" }),
];
const partitions = [
  { set: "region", key: "north", retiredAt: null },
  { set: "region", key: "south", retiredAt: at("00:30") },
];

/** An edge to a parent in that state. Null: there is no such run. */
function parent(pipeline, state, { time = "01:00", ...fields } = {}) {
  const edge = { childId: 1, parentId: state && 2, parentPipeline: pipeline, parentPartition: "" };
  const facts = { state, skip: null, stale: false, priority: 2, reason: null, optional: false };
  return { ...edge, parentKey: at(time).toISOString(), parentSlot: at(time), ...facts, ...fields };
}

function reviewed(parents, { mixed = false, ...fields } = {}) {
  const snapshot = snapshotOf(pipelines, { partitions });
  const run = snapshot.addRun(runOf(child, { state: "waiting", ...fields }));
  reviewRun(snapshot, run, parents, mixed);
  return { run, snapshot };
}

const done = parent("a", "succeeded");
const beforeStart = parent("a", null, { optional: true });
const stale = parent("b", "succeeded", { stale: true });
const keyed = (parentPartition, state, fields = {}) => parent("keyed", state, { parentPartition, ...fields });

test.each([
  [null, "waiting"],
  ["scheduled", "waiting"],
  ["waiting", "waiting"],
  ["queued", "waiting"],
  ["running", "waiting"],
  ["succeeded", "queued"],
  ["blocked", "blocked"],
  ["failed", "blocked"],
  ["cancelled", "blocked"],
  ["skipped", "blocked"],
])("with one parent done and another %s, a run is %s", (state, expected) => {
  expect(reviewed([done, parent("b", state)]).run.state).toBe(expected);
});

describe("a run", () => {
  const partial = { state: "queued", partial: true };
  const skipped = (skip) => ({ state: "skipped", skip });

  test.each([
    ["is blocked rather than waiting", [parent("a", "running"), parent("b", "failed")], { state: "blocked" }],
    ["is partial without slots before a parent's start", [beforeStart, done], partial],
    ["needs such a slot if it has a run", [{ ...beforeStart, state: "running" }, done], { state: "waiting" }],
    ["is skipped if one parent has nothing left", [beforeStart, stale], skipped("before-start")],
    [
      "takes that skip from its parent",
      [parent("a", "skipped", { skip: "before-start" })],
      skipped("before-start"),
    ],
    ["looks past its own skipped run", [parent("child", "skipped")], { state: "queued", partial: false }],
    ["does not look past its own failed run", [parent("child", "failed")], { state: "blocked" }],
    ["does not need a retired key", [keyed("north", "succeeded"), keyed("south", "failed")], partial],
    ["is skipped if every key is retired", [keyed("south", "failed")], skipped("retired")],
    [
      "does not need a waived run whose key is back",
      [keyed("north", "skipped", { skip: "retired" })],
      skipped("retired"),
    ],
    ["is stale if it reads a stale parent", [done, stale], { state: "queued", stale: true }],
  ])("%s", (_, parents, expected) => expect(reviewed(parents).run).toMatchObject(expected));

  test.each([
    ["does not join a stale parent with one that has newer data", { mixed: true }, "blocked"],
    ["stays blocked while it is held", { held: true }, "blocked"],
    ["goes on by itself once its parents are mended", { state: "blocked" }, "queued"],
    ["waits for its own slot", { state: "scheduled" }, "scheduled"],
    ["is not started again", { state: "running" }, "running"],
  ])("%s", (_, fields, state) => expect(reviewed([done, stale], fields).run.state).toBe(state));

  test.each([
    [
      "the last parent it waits for",
      [parent("a", null, { time: "05:00" }), parent("b", null)],
      /^Waits for a .*05:00/,
    ],
    [
      "the first that failed",
      [parent("a", "failed", { time: "05:00" }), parent("b", "failed")],
      /^Blocked: b .*01:00.* failed/,
    ],
    [
      "a blocked parent's root cause",
      [parent("a", "blocked", { reason: "Blocked: x failed." })],
      /^Blocked: x failed\.$/,
    ],
  ])("names %s", (_, parents, reason) => expect(reviewed(parents).run.reason).toMatch(reason));
});

test.each([
  ["passes to a lower parent that it waits for", 0, "queued", [[2, 0]]],
  ["does not lower a parent's", 3, "queued", []],
  ["leaves a finished parent alone", 0, "succeeded", []],
])("a run's priority %s", (_, priority, state, raises) => {
  expect([...reviewed([parent("a", state)], { priority }).snapshot.agenda.raises]).toEqual(raises);
});
