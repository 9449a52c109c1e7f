import { expect, test } from "vitest";
import { fingerprintOf, sortCause } from "../../src/alerts/incidents/classify.ts";
import { alertReaders } from "../../src/alerts/duties.ts";
import type { RunChange } from "../../src/model/change.ts";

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
  expect(fingerprintOf(one, run) === fingerprintOf(other, run)).toBe(same);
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
