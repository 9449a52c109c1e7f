import { expect, test } from "vitest";
import { admit, candidateOf, freePlaces } from "../../src/scheduler/rules/admission.ts";
import { at, NOW, pauseOf, pipelineOf, runOf, snapshotOf, started, taskOf } from "./given.ts";

/** Tries to admit the tasks, oldest first as listed. Gives "in" or the key that each waits for, and the limits' use. */
function admitted(wanting: Record<string, any>, use: Record<string, object> = {}, facts = {}) {
  const definitions = Object.entries(wanting).map(([name, fields]) => taskOf(name, fields));
  const { snapshot, tasks } = started(definitions, { pools: { one: 1, two: 2 }, ...facts });
  const candidates = Object.values(tasks).map((task, index) => {
    const { priority = 2, parkedOn = null } = wanting[task.name];
    return candidateOf(snapshot, Object.assign(task, { priority, parkedOn, readyAt: new Date(index) }));
  });
  for (const { key } of candidates.flatMap(({ limits }) => limits))
    snapshot.limits.set(key, { key, used: 0, parked: 0, cooling: [], dueAt: null, ...use[key] });
  admit(snapshot, candidates.reverse());
  const fates = Object.values(tasks).map((task) => (task.offeredAt ? "in" : task.parkedOn));
  return { fates, limits: Object.fromEntries(snapshot.limits), snapshot };
}

const [one, two] = [{ pool: "one" }, { pool: "two" }];
const rate = { rate: { starts: 1, per: 1000 } };

test.each([
  ["work with no limits starts", { a: {}, b: {} }, {}, ["in", "in"]],
  ["the oldest get the places", { a: two, b: two, c: two }, {}, ["in", "in", "pool:two"]],
  ["priority comes before age", { a: one, b: { ...one, priority: 0 } }, {}, ["pool:one", "in"]],
  ["places in use count", { a: two, b: two }, { "pool:two": { used: 1 } }, ["in", "pool:two"]],
  ["a task takes all its pool slots", { a: { ...two, poolSlots: 2 }, b: two }, {}, ["in", "pool:two"]],
  [
    "a small task does not overtake a large one that waits",
    { large: { ...two, poolSlots: 2 }, small: two },
    { "pool:two": { used: 1 } },
    ["pool:two", "pool:two"],
  ],
  [
    "nor does it when both were waiting and one place comes free",
    { large: { ...two, poolSlots: 2, parkedOn: "pool:two" }, small: { ...two, parkedOn: "pool:two" } },
    { "pool:two": { used: 1, parked: 2 } },
    ["pool:two", "pool:two"],
  ],
  ["a full pool holds up no other", { a: one, b: two }, { "pool:one": { used: 1 } }, ["pool:one", "in"]],
  [
    "a task that waits for one limit takes no place in another",
    { a: { ...one, concurrency: 1 }, b: one },
    { "task:job:a:": { used: 1 } },
    ["task:job:a:", "in"],
  ],
  ["a newcomer joins waiters that are not loaded", { a: one }, { "pool:one": { parked: 3 } }, ["pool:one"]],
  [
    "a start within a rate's window counts",
    { a: rate },
    { "rate:job:a:": { cooling: [+NOW + 1] } },
    ["rate:job:a:"],
  ],
  ["a start whose window is over does not", { a: rate }, { "rate:job:a:": { cooling: [+NOW] } }, ["in"]],
])("%s", (_, wanting, use, expected) => expect(admitted(wanting, use).fates).toEqual(expected));

test("a waiter that gets in is counted as using its place, and further waiters get a look", () => {
  const waiter = { ...two, parkedOn: "pool:two" };
  const { fates, limits, snapshot } = admitted({ waiter }, { "pool:two": { parked: 5 } });
  expect(fates).toEqual(["in"]);
  expect(limits["pool:two"]).toMatchObject({ used: 1, parked: 4 });
  expect(snapshot.agenda.openings.has("pool:two")).toBe(true);
});

test.each([
  ["a rate's window ends", "rate:job:a:", { cooling: [+at("12:01")] }, []],
  ["a pause ends", "pause:1", {}, [pauseOf({ endsAt: at("12:01") })]],
])("waiters are looked at again when %s", (_, key, use, pauses) => {
  expect(admitted({ a: rate }, { [key]: use }, { pauses }).limits[key].dueAt).toEqual(at("12:01"));
});

test("of a pipeline's runs the oldest slot goes first, whichever was ready first", () => {
  const pipeline = pipelineOf("job", { maxActiveRuns: 1 });
  const snapshot = snapshotOf([pipeline]);
  const newer = runOf(pipeline, { id: 1, slot: at("02:00"), readyAt: at("02:00") });
  const older = runOf(pipeline, { id: 2, slot: at("01:00"), readyAt: at("03:00") });
  snapshot.limits.set("runs:job:", { key: "runs:job:", used: 0, parked: 0, cooling: [], dueAt: null });
  admit(snapshot, [candidateOf(snapshot, newer), candidateOf(snapshot, older)]);
  expect([snapshot.agenda.admittedRuns, newer.parkedOn]).toEqual([[older], "runs:job:"]);
});

test("work that ends frees every place that it took", () => {
  const { snapshot, limits } = admitted({ a: { ...two, poolSlots: 2 } });
  snapshot.agenda.freed.push({ limit: snapshot.tasksOf(1).get("a").holds[0] });
  freePlaces(snapshot);
  expect([limits["pool:two"].used, snapshot.agenda.openings.get("pool:two")]).toEqual([0, 2]);
});
