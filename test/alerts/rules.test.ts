import fc from "fast-check";
import { expect, test } from "vitest";
import { signatureOf, sortCause } from "../../src/alerts/classify.ts";
import { outlooks, type Step } from "../../src/alerts/critical-path.ts";
import { remaining } from "../../src/alerts/durations.ts";
import { alertReaders } from "../../src/alerts/duties.ts";
import { assessRisk } from "../../src/alerts/risk.ts";
import type { RunChange } from "../../src/model/change.ts";
import { HOUR, MINUTE } from "../../src/model/clock.ts";

function step(pipeline: string, minutes: number[], more: Partial<Step> = {}): Step {
  return {
    run: { id: 0, state: "waiting", startedAt: null },
    pipeline,
    partition: "",
    slot: 0,
    parents: [],
    maxActiveRuns: 1,
    history: { work: minutes.map((length) => length * MINUTE), lags: [], tasks: new Map() },
    pauseAt: () => undefined,
    ...more,
  };
}

const riskOf = (last: Step, dueAt: number, now = 0) =>
  assessRisk(outlooks([last], now).get(last)!, "", dueAt, now);

test("every step ends as late as the longest path to it", () => {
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
      expect(steps.map((one) => results.get(one)!.finish)).toEqual(ends);
    }),
    { seed: 7 },
  );
});

test("runs wait their turn under maxActiveRuns, and a chain of 20,000 is no trouble", () => {
  const batch = Array.from({ length: 10 }, () => step("city", [6], { maxActiveRuns: 4 }));
  expect(Math.max(...[...outlooks(batch, 0).values()].map(({ finish }) => finish))).toBe(18 * MINUTE);
  let last = step("chain", [1]);
  for (let link = 1; link < 20_000; link++) last = step("chain", [1], { parents: [last] });
  expect(outlooks([last], 0).get(last)!.finish).toBe(20_000 * MINUTE);
});

test("with too little history, only a failed or paused upstream puts a deadline at risk", () => {
  const below = (parent: Step) => step("child", [], { parents: [parent] });
  const pause = {
    id: 1,
    kind: "pipeline",
    target: "parent",
    startsAt: new Date(0),
    endsAt: null,
    pausedBy: "",
    reason: null,
  } as const;
  expect(riskOf(below(step("parent", [90, 90])), HOUR).atRisk).toBe(false);
  expect(riskOf(below(step("parent", [90, 90, 90])), HOUR).atRisk).toBe(true);
  expect(
    riskOf(below(step("parent", [], { run: { id: 1, state: "failed", startedAt: null } })), HOUR),
  ).toMatchObject({ atRisk: true, fixBy: undefined });
  expect(riskOf(below(step("parent", [], { pauseAt: () => pause })), HOUR).atRisk).toBe(true);
  expect(riskOf(below(step("parent", [], { pauseAt: () => pause, slot: 10 * MINUTE })), HOUR)).toMatchObject({
    atRisk: false,
    checkAt: 10 * MINUTE,
  });
});

test("an ordinary run leaves one change for alerts, and wakes nobody", () => {
  const run = {
    kind: "run",
    at: 0,
    runId: 1,
    pipeline: "a",
    partition: "",
    generation: 1,
    watched: false,
    origin: "schedule",
    hasSla: false,
  } as const;
  const states = ["scheduled", "waiting", "queued", "running", "succeeded"] as const;
  const life = states.map((state, index): RunChange => ({
    ...run,
    state,
    previous: states[index - 1] ?? null,
  }));
  const wanted = alertReaders.flatMap((reader) =>
    life.filter((change) => reader.wants(change)).map(({ state }) => [state, reader.urgent]),
  );
  expect(wanted).toEqual([["succeeded", false]]);
});

test("one freak run in the history does not make a slight overrun look like another", () => {
  expect(remaining([9, 10, 10, 10, 10, 11, 200], 12)).toBeLessThan(2);
  expect(remaining([10, 10, 10, 60, 60], 12)).toBe(48);
});

test.each([
  [
    "row 17 of batch 3fa85f64-5717-4562-b3fc-2c963f66afa6 is bad",
    "row 1,204 of batch 0b1e6c52-aaaa-4bbb-8ccc-9d0e1f2a3b4c is bad",
    true,
  ],
  ["timed out at 2027-02-01T10:00:05Z", "timed out at 2027-02-01T10:05:07Z\nanother trace", true],
  ["HTTP 401 from https://a.example.com/x", "HTTP 503 from https://a.example.com/x", false],
  ["no answer from https://a.example.com/x", "no answer from https://b.example.com/x", false],
])("%j and %j are the same kind of error: %s", (one, other, same) => {
  const run = { partition: "", params: {} };
  expect(signatureOf(one, run) === signatureOf(other, run)).toBe(same);
});

test.each([
  ["connect ECONNREFUSED 10.0.0.2:5432", "infrastructure"],
  ['password authentication failed for user "etl"', "credentials"],
  ["SyntaxError: Unexpected token '}'", "code"],
  ["The vendor answered 429", "capacity"],
  ["Timed out after 2 h", "timeout"],
  ['duplicate key value violates unique constraint "trips_pkey"', "data"],
  ["Exited with code 3", "unknown"],
])("%j is sorted as %s", (error, cause) => expect(sortCause(error)).toBe(cause));
