import fc from "fast-check";
import { expect, test } from "vitest";
import { outlooks } from "../../bench/forecast/outlooks.ts";
import type { Step } from "../../src/alerts/forecast/critical-path.ts";
import { chanceAfter, likeliest } from "../../src/alerts/forecast/draws.ts";
import { remaining } from "../../src/alerts/forecast/lengths.ts";
import { assessRisk } from "../../src/alerts/forecast/risk.ts";
import { HOUR, MINUTE, SECOND } from "../../src/model/clock.ts";

const lengths = (minutes: number[]) => minutes.map((length) => length * MINUTE);
const runIn = (state: NonNullable<Step["run"]>["state"]) => ({
  id: 0,
  state,
  startedAt: new Date(0),
  finishedAt: new Date(0),
});

function step(pipeline: string, minutes: number[], more: Partial<Step> = {}): Step {
  return {
    run: runIn("waiting"),
    pipeline,
    partition: "",
    slot: 0,
    parents: [],
    maxActiveRuns: 1,
    history: { work: lengths(minutes), lags: [], tasks: new Map() },
    pauseAt: () => undefined,
    ...more,
  };
}

const riskOf = (last: Step, dueAt: number, now = 0, task = "", checkAt = now) =>
  assessRisk(last, outlooks([last], now).get(last)!, { task, dueAt, checkAt }, now);

/** Looks again whenever the forecast asks to, while nothing changes. */
function raisedAt(last: Step, dueAt: number) {
  for (let now = 0; now < dueAt;) {
    const { atRisk, checkAt } = riskOf(last, dueAt, now);
    if (atRisk) return now;
    const stored = new Date(checkAt).getTime();
    expect(stored).toBeGreaterThan(now);
    now = stored;
  }
  return undefined;
}

const pause = {
  id: 1,
  kind: "pipeline",
  target: "parent",
  startsAt: new Date(0),
  endsAt: null,
  pausedBy: "",
  reason: null,
} as const;

test("every step ends about as late as the longest path to it", () => {
  const graphs = fc.array(
    fc.record({ minutes: fc.integer({ min: 1, max: 90 }), parents: fc.array(fc.nat(), { maxLength: 3 }) }),
    { maxLength: 30 },
  );
  fc.assert(
    fc.property(graphs, (nodes) => {
      const steps: Step[] = [];
      const ends: number[] = [];
      for (const [index, { minutes, parents }] of nodes.entries()) {
        const above = index === 0 ? [] : parents.map((parent) => parent % index);
        steps.push(step(`p${index}`, [minutes], { parents: above.map((parent) => steps[parent]!) }));
        ends.push(minutes * MINUTE + Math.max(0, ...above.map((parent) => ends[parent]!)));
      }
      const results = outlooks(steps.toReversed(), 0);
      for (const [index, one] of steps.entries()) {
        expect(results.get(one)!.finish / ends[index]!).toBeGreaterThan(0.98);
        expect(results.get(one)!.finish / ends[index]!).toBeLessThan(1.1);
      }
    }),
    { seed: 7 },
  );
});

test("the last of many uneven parents ends later than any usually does", () => {
  const parents = Array.from({ length: 20 }, (_, index) => step(`p${index}`, [40, 50, 60, 70, 90]));
  const child = step("child", [], { parents });
  expect(outlooks([child], 0).get(child)!.finish).toBeGreaterThan(85 * MINUTE);
});

test("runs wait their turn under maxActiveRuns, and a chain of 20,000 is no trouble", () => {
  const batch = Array.from({ length: 10 }, (_, id) =>
    step("city", [6], { maxActiveRuns: 4, run: { ...runIn("queued"), id } }),
  );
  expect(Math.max(...[...outlooks(batch, 0).values()].map(({ finish }) => finish)) / MINUTE).toBeCloseTo(
    18,
    0,
  );
  let last = step("chain", [1]);
  for (let slot = 1; slot < 20_000; slot++) last = step("chain", [1], { parents: [last], slot });
  expect(outlooks([last], 0).get(last)!.finish / (20_000 * MINUTE)).toBeCloseTo(1, 1);
});

test("any history and any time elapsed give real lengths", () => {
  const time = fc.oneof(fc.integer({ min: -1000, max: 1000 }), fc.integer({ min: 0, max: 1e10 }));
  fc.assert(
    fc.property(fc.array(time, { maxLength: 20 }), time, (past, elapsed) =>
      remaining(
        past.toSorted((a, b) => a - b),
        elapsed,
      ).every((length) => length >= 0 && length < Infinity),
    ),
    { seed: 7, numRuns: 500 },
  );
});

test("one freak run does not make a slight overrun look like another, but a second kind of day does", () => {
  const left = (past: number[], elapsed: number) =>
    likeliest(remaining(lengths(past), elapsed * MINUTE)) / MINUTE;
  expect(left([9, 10, 10, 10, 10, 11, 200], 11)).toBeLessThan(2);
  expect(left([10, 10, 10, 60, 60], 15)).toBeCloseTo(45, -0.5);
});

test("work that has far outlasted its history is expected to go on", () => {
  expect(chanceAfter(remaining(lengths([9, 10, 11]), HOUR), 15 * MINUTE)).toBeGreaterThan(0.5);
});

test("with too little history, only a failed or paused upstream puts a deadline at risk", () => {
  const below = (parent: Step) => step("child", [], { parents: [parent] });
  expect(riskOf(below(step("parent", [90, 90])), HOUR).atRisk).toBe(false);
  expect(riskOf(below(step("parent", [90, 90, 90])), HOUR).atRisk).toBe(true);
  expect(riskOf(below(step("parent", [], { run: runIn("failed") })), HOUR)).toMatchObject({
    atRisk: true,
    fixBy: undefined,
  });
  expect(riskOf(below(step("parent", [], { pauseAt: () => pause })), HOUR).atRisk).toBe(true);
  expect(riskOf(below(step("parent", [], { pauseAt: () => pause, slot: 10 * MINUTE })), HOUR)).toMatchObject({
    atRisk: false,
    checkAt: 10 * MINUTE,
  });
});

test("a likely miss waits for the last call, and a near-certain one does not", () => {
  const running = step("job", [40, 50, 60, 70, 90], { run: runIn("running") });
  expect(raisedAt(running, 30 * MINUTE)).toBe(0);
  expect(raisedAt(running, 55 * MINUTE + 7 * SECOND)).toBe(39 * MINUTE + 37 * SECOND);
  expect(riskOf(running, 70 * MINUTE, 54.5 * MINUTE).atRisk).toBe(false);
});

test("a parent that hangs is watched before its dependant's own slot has come", () => {
  const parents = [step("parent", [10, 10, 10], { run: runIn("running") })];
  const child = step("child", [30, 30, 30], { parents, slot: 5 * HOUR });
  expect(riskOf(child, 6 * HOUR).checkAt).toBeLessThanOrEqual(HOUR);
});

test("a task's deadline is judged by the work up to that task", () => {
  const timing = (minutes: number) => ({ work: lengths([minutes, minutes, minutes]), waits: [] });
  const definitions = [
    { name: "fetch", needs: [], if: "success", sla: { within: HOUR } },
    { name: "train", needs: ["fetch"], if: "success" },
  ];
  const job = step("job", [130, 130, 130], { tasks: { definitions, statuses: [] } });
  job.history.tasks = new Map([
    ["fetch", timing(10)],
    ["train", timing(120)],
  ]);
  expect([riskOf(job, HOUR, 0, "fetch").atRisk, riskOf(job, HOUR).atRisk]).toEqual([false, true]);
});

const USUAL_REPAIRS = lengths([20, 30, 45, 60, 90]);
const failed = (more: Partial<Step> = {}) =>
  step("parent", [30, 30, 30], { run: runIn("failed"), repairs: USUAL_REPAIRS, ...more });
const below = (...parents: Step[]) => step("child", [30, 30, 30], { parents });

test("a failure upstream that is left alone is raised with time to fix it, however quick repairs have been", () => {
  const repairs = fc.array(fc.integer({ min: 1, max: 600 }), { minLength: 5, maxLength: 20 });
  fc.assert(
    fc.property(repairs, fc.integer({ min: 80, max: 900 }), (minutes, due) => {
      const child = below(failed({ repairs: lengths(minutes.toSorted((a, b) => a - b)) }));
      const { fixBy } = riskOf(child, due * MINUTE);
      expect(fixBy! / MINUTE).toBeCloseTo(due - 60, -0.5);
      expect(fixBy! - raisedAt(child, due * MINUTE)!).toBeGreaterThanOrEqual(15 * MINUTE);
    }),
    { seed: 7, numRuns: 60 },
  );
});

test.each([
  ["a failure upstream, as its team usually mends them", below(failed()), false],
  [
    "one whose team usually takes too long",
    below(failed({ repairs: lengths([600, 700, 800, 900, 990]) })),
    true,
  ],
  ["one whose team has mended too few", below(failed({ repairs: USUAL_REPAIRS.slice(1) })), true],
  ["one beside a paused parent", below(failed(), step("other", [1, 1, 1], { pauseAt: () => pause })), true],
  [
    "one beside a failure of a team that has mended too few",
    below(failed(), step("other", [1, 1, 1], { run: runIn("failed") })),
    true,
  ],
  ["a cancelled parent", below(failed({ run: runIn("cancelled") })), true],
  ["the run's own failure", failed(), true],
])("with four hours to go, %s", (_, last, atRisk) => {
  expect(riskOf(last, 4 * HOUR).atRisk).toBe(atRisk);
});

test("runs that a failure blocks will still wait behind each other once it is mended", () => {
  const parents = [failed({ history: step("", [1, 1, 1]).history })];
  const hours = [1, 2, 3, 4, 5, 6].map((slot) => step("load", [30, 30, 30], { parents, slot }));
  expect(riskOf(below(...hours), 3 * HOUR).atRisk).toBe(true);
  expect(riskOf(below(...hours), 10 * HOUR).fixBy! / MINUTE).toBeCloseTo(600 - 1 - 7 * 30, -1);
});

test("a last call that comes late is still the last call, but only once", () => {
  const running = step("job", [40, 50, 60, 70, 90], { run: runIn("running") });
  const lookMeantFor = (minute: number) =>
    riskOf(running, 55 * MINUTE, 43 * MINUTE, "", minute * MINUTE).atRisk;
  expect([lookMeantFor(39.5), lookMeantFor(43)]).toEqual([true, false]);
});

test("the deadlines that one failure holds up share their checks", () => {
  const parent = failed();
  const children = Array.from({ length: 200 }, (_, index) =>
    step(`c${index}`, [20, 22, 25 + index / 50], { parents: [parent] }),
  );
  expect(new Set(children.map((child) => raisedAt(child, 4 * HOUR))).size).toBeLessThan(6);
});
