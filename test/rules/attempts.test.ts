import { describe, expect, test } from "vitest";
import { HOUR, later, MINUTE, SECOND } from "../../src/model/clock.ts";
import { applyResult, claimTask, handleDueTask } from "../../src/scheduler/rules/attempts.ts";
import { NOW, pauseOf, started, taskOf } from "./given.ts";

/** A task that a worker has just begun. */
function running(definition = {}, state = {}) {
  const { snapshot, tasks } = started([taskOf("load", definition)]);
  claimTask(snapshot, tasks.load, "worker");
  return { snapshot, task: Object.assign(tasks.load, state) };
}

function after(report, definition = {}, state = {}) {
  const { snapshot, task } = running(definition, state);
  applyResult(snapshot, task, report);
  return task;
}

const POOL = { key: "pool:db", capacity: 1 };
const failed = { kind: "failed", error: "boom", permanent: false };

describe("an attempt that fails", () => {
  test.each([
    ["ends a task with no retries", failed, { retries: 0 }, {}, "failed"],
    ["is retried", failed, { retries: 1 }, {}, "retrying"],
    ["may use the last retry", failed, { retries: 3 }, { failures: 2 }, "retrying"],
    ["ends the task once the retries are used", failed, { retries: 3 }, { failures: 3 }, "failed"],
    ["for good is not retried", { ...failed, permanent: true }, { retries: 3 }, {}, "failed"],
    ["while being cancelled is not retried", failed, { retries: 3 }, { stop: "cancel" }, "cancelled"],
  ])("%s", (_, report, definition, state, expected) => {
    expect(after(report, definition, state).state).toBe(expected);
  });

  test.each([
    ["the delay at first", 10 * SECOND, 0, 10 * SECOND],
    ["twice that the second time", 10 * SECOND, 1, 20 * SECOND],
    ["eight times that the fourth", 10 * SECOND, 3, 80 * SECOND],
    ["an hour at most", 10 * SECOND, 20, HOUR],
    ["the delay itself if that is over an hour", 3 * HOUR, 5, 3 * HOUR],
  ])("waits %s, and up to a fifth more", (_, retryDelay, failures, least) => {
    const wait = +after(failed, { retries: 99, retryDelay }, { failures }).dueAt - +NOW;
    expect(wait).toBeGreaterThanOrEqual(least);
    expect(wait).toBeLessThanOrEqual(least * 1.2);
  });

  test.each([
    ["linear", "none", 30 * SECOND, 30 * SECOND],
    ["fixed", "none", 10 * SECOND, 10 * SECOND],
    ["exponential", "none", 40 * SECOND, 40 * SECOND],
    ["fixed", "some", 10 * SECOND, 12 * SECOND],
    ["linear", "full", 0, 30 * SECOND - 1],
  ])("waits a third time by a %s back-off with jitter: %s", (retryBackoff, retryJitter, least, most) => {
    const definition = { retries: 9, retryDelay: 10 * SECOND, retryBackoff, retryJitter };
    const wait = +after(failed, definition, { failures: 2 }).dueAt - +NOW;
    expect(wait).toBeGreaterThanOrEqual(least);
    expect(wait).toBeLessThanOrEqual(most);
  });

  test("holds no place while it waits for its retry", () => {
    const { snapshot, task } = running({ retries: 1 }, { holds: [POOL] });
    applyResult(snapshot, task, failed);
    expect(task.holds).toEqual([]);
    expect(snapshot.agenda.freed).toEqual([{ limit: POOL }]);
  });
});

describe("when its worker is lost, a task", () => {
  const idempotent = { idempotent: true };
  test.each([
    ["fails", {}, {}, "failed", 1],
    ["uses a retry if it has one", { retries: 1 }, {}, "retrying", 1],
    ["restarts for free if it is idempotent", idempotent, {}, "queued", 0],
    ["does so a tenth time", idempotent, { attempts: 10 }, "queued", 0],
    ["but not an eleventh", idempotent, { attempts: 11 }, "failed", 1],
    ["does not count its retries among the ten", idempotent, { attempts: 12, failures: 2 }, "queued", 2],
    ["does not restart while being cancelled", idempotent, { stop: "cancel" }, "cancelled", 0],
  ])("%s", (_, definition, before, state, failures) => {
    const task = after({ kind: "lost", adopts: false }, definition, before);
    expect(task).toMatchObject({ state, failures, error: expect.stringContaining("Outcome unknown") });
  });

  test.each([
    ["its remote job has begun", false, { id: 7 }],
    ["its job type can adopt a start", true, null],
  ])("goes to another worker as the same attempt if %s", (_, adopts, handle) => {
    const { snapshot, task } = running({}, { handle });
    applyResult(snapshot, task, { kind: "lost", adopts });
    expect(task).toMatchObject({ worker: null, offeredAt: NOW, turn: 1 });
    claimTask(snapshot, task, "another");
    expect(task).toMatchObject({ state: "running", worker: "another", attempts: 1, failures: 0, handle });
  });
});

test.each([
  ["is retried once its work has stopped", undefined, false, "retrying"],
  ["is not retried beside work that goes on", "It may still run.", false, "failed"],
  ["is retried beside it if idempotent", "It may still run.", true, "retrying"],
])("a task that timed out %s", (_, leftRunning, idempotent, state) => {
  const definition = { retries: 1, timeout: MINUTE, idempotent };
  const task = after({ kind: "stopped", leftRunning }, definition, { stop: "timeout" });
  expect(task).toMatchObject({ state, error: expect.stringMatching(/^Timed out after 60 s/) });
});

describe("a task that goes on without a worker", () => {
  const checked = later(NOW, MINUTE);
  test.each([
    ["keeps its places for a remote job", { keepsPlaces: true }, {}, { holds: [POOL], waits: false }],
    ["frees them for a wait", { keepsPlaces: false }, {}, { holds: [], waits: true }],
    ["is checked when it asks", { checkIn: MINUTE }, { timeout: HOUR }, { dueAt: checked, offeredAt: null }],
    ["or at its timeout, if that is sooner", { checkIn: HOUR }, { timeout: MINUTE }, { dueAt: checked }],
    ["looks once more for an event that it now waits for", { wakeOn: "file" }, {}, { offeredAt: NOW }],
  ])("%s", (_, report, definition, expected) => {
    const task = after({ kind: "suspended", handle: {}, ...report }, definition, { holds: [POOL] });
    expect(task).toMatchObject({ state: "running", worker: null, ...expected });
  });
});

test.each([
  ["a retry is queued", { state: "retrying", worker: null }, { state: "queued" }],
  ["a timeout asks the work to stop", { timeoutAt: NOW }, { state: "running", stop: "timeout" }],
  ["a remote job is offered for a check", { worker: null }, { stop: null, offeredAt: NOW }],
])("when its time comes, %s", (_, state, expected) => {
  const { snapshot, task } = running({}, state);
  handleDueTask(snapshot, task);
  expect(task).toMatchObject(expected);
});

test("a task that was paused after it was offered goes back to the queue without using an attempt", () => {
  const { snapshot, tasks } = started([taskOf("load")], { pauses: [pauseOf()] });
  expect(claimTask(snapshot, tasks.load, "worker")).toBe(false);
  expect(tasks.load).toMatchObject({ state: "queued", attempts: 0, worker: null });
});

test("a rate's place comes free one window after the real start, and a pool's stays held", () => {
  const { snapshot, tasks } = started([taskOf("load")]);
  const rate = { key: "rate:job:load:", capacity: 5, window: MINUTE };
  tasks.load.holds = [rate, POOL];
  claimTask(snapshot, tasks.load, "worker");
  expect(tasks.load.holds).toEqual([POOL]);
  expect(snapshot.agenda.freed).toEqual([{ limit: rate, coolsAt: +NOW + MINUTE }]);
});
