import fc from "fast-check";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import type { Actor } from "../../src/model/permissions.ts";
import { later, MINUTE } from "../../src/model/clock.ts";
import { PreviewChanged, Refusal } from "../../src/model/errors.ts";
import type { Run } from "../../src/model/run.ts";
import { backfill, rerun } from "../../src/operations/reruns/rerun.ts";
import { cancel, cancelFollowed, mark } from "../../src/operations/runs/change-run.ts";
import type { CascadeRequest, RerunResult } from "../../src/scheduler/index.ts";
import { pause, resume } from "../../src/operations/pauses/pause.ts";
import { follow } from "../../src/operations/runs/progress-messages.ts";
import { startTestSignalbox, type TestSignalbox } from "../support/signalbox.ts";
import { recorder } from "./world.ts";

// SEEDS=100-150 tries more.
const [firstSeed = 1, lastSeed = firstSeed] = (process.env.SEEDS ?? "6-8").split("-").map(Number);
const seeds = Array.from({ length: lastSeed - firstSeed + 1 }, (_, index) => firstSeed + index);

const PARENTS: Record<string, string[]> = {
  ingest: [],
  clean: ["ingest"],
  model: ["clean"],
  export: ["clean"],
  report: ["model", "export"],
};
const NAMES = Object.keys(PARENTS);
const TEAM = ["ingest", "clean"];
const SCOPES = [
  ...NAMES.map((target) => ({ kind: "pipeline" as const, target, covers: [target] })),
  { kind: "pipeline" as const, target: "*port", covers: ["export", "report"] },
  { kind: "team" as const, target: "data", covers: TEAM },
];
const PEOPLE = ["U1", "U2", "U3"].map((id): Actor => ({ kind: "slack", id, groups: [], standing: "member" }));

const WEIGHTS = {
  rerun: 4,
  backfill: 2,
  confirm: 7,
  cancelRest: 2,
  cancel: 1,
  pause: 2,
  resume: 3,
  mark: 1,
  wait: 1,
};
const STEPS = 120;
/** Each walk is told in stages, so that no one test takes long on a busy machine. */
const STAGE = 20;
const steps = fc.array(
  fc.record({
    kind: fc.constantFrom(
      ...Object.entries(WEIGHTS).flatMap(([kind, weight]) =>
        Array<keyof typeof WEIGHTS>(weight).fill(kind as never),
      ),
    ),
    actor: fc.constantFrom(...PEOPLE),
    pick: fc.noBias(fc.nat(9999)),
    downstream: fc.boolean(),
    exclude: fc.noBias(fc.subarray(NAMES.slice(1), { maxLength: 2 })),
  }),
  { minLength: STEPS, maxLength: STEPS },
);

const label = ({ pipeline, date }: Run) => `${pipeline} ${date.slice(5)}`;
const outcome = ({ state, generation, startedAt, finishedAt, startedBy }: Run) =>
  JSON.stringify({ state, generation, startedAt, finishedAt, startedBy });
const below = (name: string): string[] =>
  NAMES.filter((child) => PARENTS[child]!.includes(name)).flatMap((child) => [child, ...below(child)]);

/** Yields once it is set up, and after each stage. It first hands over its app, for the caller to stop. */
async function* walk(seed: number, started: (box: TestSignalbox) => void) {
  const { define, ran, failing } = recorder();
  for (const name of ["ingest 02-02", "clean 02-03", "model 02-04"]) failing.add(name);
  const box = await startTestSignalbox({
    now: "2027-02-04T03:00:00Z",
    files: { "signalbox.yml": "admins: [U1, U2, U3]" },
    pipelines: NAMES.map((name) =>
      define(name, {
        ...(name === "ingest" ? { schedule: "0 2 * * *" } : { after: PARENTS[name] }),
        ...(TEAM.includes(name) && { team: "data" }),
        start: "2027-02-02",
      }),
    ),
  });
  started(box);
  const { services, clock } = box;
  // Half of the walks take the way of a large operation.
  if (seed % 2 === 1) services.engine.runsAtOnce = 1;
  await box.settle();
  failing.clear();
  yield;
  const world = async () =>
    new Map((await box.runs()).filter(({ state }) => state !== "scheduled").map((run) => [label(run), run]));

  // Nothing is ever taken from the first three lists, so any of their buttons may be pressed late, or twice.
  const previews: { shown: RerunResult; ask: (more: CascadeRequest) => Promise<RerunResult> }[] = [];
  /** With the runs that each rerun found waiting to start. */
  const messages: { key: string; along: Run[] }[] = [];
  const pauses: { id: number; covers: string[]; from: Date; until: Date | undefined; ended: boolean }[] = [];
  /** Named by a confirmed preview, and not run or cancelled since. */
  const promised = new Set<string>();
  /** Blocked runs that may go on, since a preview said so or a parent was marked. */
  const mayCarryOn = new Set<string>();
  const held = new Set<string>();
  /** How each run last ended. */
  const lastEnd = new Map<string, string>();
  const seen = { started: 0, renewed: 0, paused: 0, restored: 0, held: 0 };
  const isPaused = (name: string) =>
    pauses.some(
      ({ covers, from, until, ended }) =>
        covers.includes(name) && !ended && from <= clock.now() && (!until || clock.now() < until),
    );

  let before = await world();
  for (const [index, step] of fc.sample(steps, { seed, numRuns: 1 })[0]!.entries()) {
    const { kind, actor, pick, downstream, exclude } = step;
    const oneOf = <Item>(items: Item[]) => items[pick % items.length];
    const lately = <Item>(items: Item[]) => oneOf(pick % 5 === 0 ? items : items.slice(-2));
    const at = `step ${index}, ${kind}`;
    const runs = [...before.values()];
    for (const run of runs) if (run.finishedAt) lastEnd.set(label(run), outcome(run));
    const mayChange = new Set<string>();
    ran.length = 0;

    async function preview(ask: (request: CascadeRequest) => Promise<RerunResult>) {
      const request = { downstream, exclude, requestId: `request ${index}` };
      const shown = await ask({ ...request, dryRun: true });
      if (!shown.repeated) previews.push({ shown, ask: (more) => ask({ ...request, ...more }) });
    }

    const acts = {
      rerun() {
        const blocking = runs.filter((run) => run.state === "failed" || run.held);
        const run = oneOf(pick % 3 > 0 && blocking.length > 0 ? blocking : runs)!;
        return preview((request) => rerun(services, actor, { ...request, runIds: [run.id] }));
      },
      backfill() {
        const range = { pipeline: oneOf(NAMES)!, from: `2027-02-0${1 + (pick % 3)}`, to: "2027-02-03" };
        return preview((request) => backfill(services, actor, { ...request, ...range }));
      },
      async confirm() {
        const { shown, ask } = lately(previews) ?? {};
        const result = await ask?.({
          preview: shown!.fingerprint,
          watched: true,
          onStarted: (tx, started) =>
            follow(services, tx, {
              key: started.groupId,
              runIds: started.runs.map(({ id }) => id),
              channel: "C1",
            }),
        });
        if (!shown || !result || result.repeated) return;
        seen.started++;
        messages.push({
          key: result.groupId,
          along: shown.runs.flatMap((run) => before.get(label(run)) ?? []).filter((run) => !run.finishedAt),
        });
        for (const run of shown.runs) {
          // What was shown as still to run must not have run meanwhile, or this would run it twice.
          const now = before.get(label(run));
          expect(now?.finishedAt && outcome(now), at).toEqual(run.finishedAt ? outcome(run) : now && null);
          promised.add(label(run));
          mayChange.add(label(run));
          held.delete(label(run));
        }
        for (const run of shown.carryOn) mayCarryOn.add(label(run));
        for (const { run, why } of shown.held) {
          // One that waits for a held run follows it, once that is released.
          if (why === "excluded") held.add(label(run));
        }
      },
      async cancelRest() {
        const { key, along } = lately(messages) ?? {};
        if (!key) return;
        const { cancelled } = await cancelFollowed(services, actor, key);
        for (const was of along!.filter(({ id }) => cancelled.some((run) => run.id === id))) {
          const run = await box.run(was.id);
          const last = before.get(label(was))!;
          expect(run.state, `${at}: ${label(was)} was only taken along`).not.toBe("cancelled");
          if (last.groupId === key && (was.held || (was.state === "blocked" && last.state === "queued")))
            held.add(label(was));
        }
      },
      cancel: () =>
        cancel(services, actor, { runId: (oneOf(runs.filter((run) => !run.finishedAt)) ?? runs[0]!).id }),
      async pause() {
        const { covers, ...scope } = oneOf(SCOPES)!;
        const from = later(clock.now(), pick % 4 === 0 ? 15 * MINUTE : 0);
        const until = downstream ? later(from, 25 * MINUTE) : undefined;
        const made = await pause(services, actor, { ...scope, from, until, why: at });
        pauses.push({ id: made.pause.id, covers, from, until, ended: false });
      },
      async resume() {
        const open = pauses.filter(({ ended }) => !ended);
        const one = oneOf(pick % 4 === 0 ? pauses : open);
        if (!one) return;
        one.ended = true;
        await resume(services, actor, { id: one.id });
      },
      async mark() {
        const run = oneOf(runs.filter(({ finishedAt }) => finishedAt))!;
        mayChange.add(label(run));
        await mark(services, actor, { runId: run.id, state: downstream ? "succeeded" : "failed" });
        for (const name of below(run.pipeline)) mayCarryOn.add(label({ ...run, pipeline: name }));
      },
      wait: () => box.advance(10 * MINUTE),
    };
    try {
      await acts[kind]();
    } catch (error) {
      if (!(error instanceof Refusal) || error.code !== "conflict") throw error;
      if (error instanceof PreviewChanged) seen.renewed++;
    }
    // Settling is the slow part, and there is nothing to wait for unless a run is at work or the clock has moved.
    if (kind === "wait" || ran.length > 0 || (await box.runs()).some(({ state }) => state === "running"))
      await box.settle();

    const after = await world();
    for (const name of ran) {
      const carriesOn = mayCarryOn.delete(name) && !before.get(name)?.finishedAt;
      expect(promised.delete(name) || carriesOn, `${at}: ${name} ran, but was not previewed`).toBe(true);
      expect(held.has(name), `${at}: ${name} ran, but was left out`).toBe(false);
      expect(isPaused(name.split(" ")[0]!), `${at}: ${name} ran under a pause`).toBe(false);
    }
    for (const [name, run] of after) {
      const was = before.get(name);
      const about = `${at}: ${name}`;
      if (!was) expect(mayChange.has(name), `${about} was made unasked`).toBe(true);
      if (was?.finishedAt && !mayChange.has(name)) expect(outcome(run), about).toBe(outcome(was));
      // Every task here ends at once, so only a pause can keep a run in the queue.
      if (run.state === "queued") expect(isPaused(run.pipeline), `${about} waits for no pause`).toBe(true);
      if (run.state === "queued") seen.paused++;
      if (run.finishedAt && was && !was.finishedAt && !ran.includes(name) && run.state !== "skipped") {
        expect(kind, `${about} ended without running`).toMatch(/cancel/);
        if (lastEnd.has(name)) expect(outcome(run), `${about} is not as it was`).toBe(lastEnd.get(name));
        if (lastEnd.has(name)) seen.restored++;
        promised.delete(name);
        held.delete(name);
      }
      if (run.state === "skipped") promised.delete(name);
      if (promised.has(name)) expect(run.finishedAt, `${about} was previewed, but did not run`).toBeNull();
      expect(run.held, `${about} is held`).toBe(held.has(name));
    }
    seen.held += held.size;
    before = after;
    if (index % STAGE === STAGE - 1) yield;
  }
  // The usual walks must be eventful, or they show nothing. Among many more, some are bound to be dull.
  if (!process.env.SEEDS) expect(Object.entries(seen).filter(([, times]) => times === 0)).toEqual([]);
}

describe.each(seeds)("people preview, confirm, cancel and pause in any order (seed %i)", (seed) => {
  let box: TestSignalbox | undefined;
  const stages = walk(seed, (started) => (box = started));
  beforeAll(() => stages.next());
  afterAll(() => box?.stop());

  test.each(Array.from({ length: STEPS / STAGE }, (_, stage) => (stage + 1) * STAGE))(
    "and undo nobody up to step %i",
    async () => expect((await stages.next()).done, "an earlier stage failed").toBe(false),
  );
  test("and meet every kind of event on the way", async () => {
    expect((await stages.next()).done).toBe(true);
  });
});
