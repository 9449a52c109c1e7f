import { afterEach, expect, test, vi } from "vitest";
import { pipeline } from "../../src/definitions/typescript-api.ts";
import { Places } from "../../src/execution/worker/places.ts";
import { makeGates } from "../support/gates.ts";
import { startTestSignalbox } from "../support/signalbox.ts";

let box;
afterEach(async () => {
  vi.useRealTimers();
  await box?.stop();
  box = undefined;
});

const chain = (name, length, work, options = {}) =>
  pipeline({ name, maxActiveRuns: 100, ...options }, ({ task }) => {
    let needs = [];
    for (let index = 0; index < length; index++) needs = [task(`t${index}`, { needs }, work)];
  });

test("the next task of a run is claimed with the last one's report, and never reaches the queue", async () => {
  const gates = makeGates();
  box = await startTestSignalbox({ pipelines: [chain("line", 3, ({ task }) => gates.pass(task))] });
  const { id } = await box.trigger("line");
  await gates.reached("t0");
  const { localWorker } = box.services.engine;
  await expect.poll(() => localWorker.places.get("default").isOpen).toBe(true);
  const offer = vi.spyOn(box.services.queue, "offer");
  gates.openAll();
  expect((await box.finished(id)).state).toBe("succeeded");
  expect(gates.entered).toEqual(["t0", "t1", "t2"]);
  expect(offer.mock.calls.flat(2).filter(({ name }) => name !== "t0")).toEqual([]);
});

test("tasks claimed that way count against the worker's places, and overtake none that wait in the queue", async () => {
  const gates = makeGates();
  const work = ({ run, task }) => gates.pass(`${run.pipeline}.${task}`);
  const pipelines = ["a", "b", "c", "d"].map((name) => chain(name, 3, work));
  box = await startTestSignalbox({ pipelines, env: { SIGNALBOX_CONCURRENCY: "2" } });
  await box.trigger("a");
  await gates.open("a.t0");
  await gates.reached("a.t1");
  for (const name of ["b", "c", "d"]) await box.trigger(name);
  await gates.reached("b.t0");
  await expect.poll(() => box.services.queue.size("default")).toBe(2);
  expect(gates.inside()).toEqual(["a.t1", "b.t0"]);
  await gates.open("a.t1");
  await gates.open("c.t0");
  await gates.open("d.t0");
  await expect.poll(() => gates.entered.length).toBe(6);
  expect(gates.entered).toEqual(["a.t0", "a.t1", "b.t0", "c.t0", "d.t0", "a.t2"]);
  gates.openAll();
  await box.settle();
  expect((await box.runs()).map(({ state }) => state)).toEqual(Array(4).fill("succeeded"));
});

function twoPlaces() {
  vi.useFakeTimers({ toFake: ["setTimeout", "performance"] });
  const consumer = { idle: true, isIdle: () => consumer.idle, whenIdle() {} };
  const sent = [];
  const places = new Places(2, consumer, {
    send: (offers) => sent.push(...offers.map(({ name }) => name)),
    claimKept() {},
  });
  const offer = (name, priority = 2) => ({ runId: 1, name, turn: 1, queue: "default", priority });
  const choose = (offers, suits: (task: any) => boolean = () => true) =>
    places
      .choose(
        [...places.wanted(), ...offers].map((task) => ({ task })),
        suits,
      )
      .map(({ task }) => task.name);
  return { places, consumer, sent, offer, choose };
}

test("places go by priority, then to the offers that were kept, and one is left for a task that goes by the queue", () => {
  const { places, offer, choose } = twoPlaces();
  places.keep([offer("old"), offer("low", 3)]);
  expect(choose([offer("new"), offer("critical", 0)])).toEqual(["critical", "old"]);
  expect(choose([offer("long", 0), offer("new")], ({ task }) => task.name !== "long")).toEqual(["new"]);
});

test("a kept offer goes to the queue when no place comes free, or when the queue delivers a lesser task", async () => {
  const { places, sent, offer } = twoPlaces();
  places.keep([offer("first")]);
  vi.advanceTimersByTime(249);
  expect(sent).toEqual([]);
  vi.advanceTimersByTime(1);
  expect(sent).toEqual(["first"]);
  places.keep([offer("second")]);
  expect(places.turnAway(2)).toBeUndefined();
  await expect(places.turnAway(3)).resolves.toBeUndefined();
  expect(sent).toEqual(["first", "second"]);
});

test("while the queue has tasks waiting, none is claimed, and only offers that rank after them are kept", () => {
  const { places, consumer, offer, choose } = twoPlaces();
  consumer.idle = false;
  void places.turnAway(2);
  expect(choose([offer("new")])).toEqual([]);
  expect([places.keep([offer("critical", 0)]), places.keep([offer("new")])]).toEqual([false, true]);
});
