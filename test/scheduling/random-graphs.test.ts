import { hash } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import fc from "fast-check";
import { expect, test } from "vitest";
import { slotsBetween } from "../../src/model/calendar/timetable.ts";
import { pipeline, type TaskContext } from "../../src/index.ts";
import { SYSTEM } from "../../src/model/permissions.ts";
import type { Catalog } from "../../src/model/catalog.ts";
import { HOUR, later, MINUTE } from "../../src/model/clock.ts";
import { Refusal } from "../../src/model/errors.ts";
import { isFinalRun, type Run, slotOf } from "../../src/model/run.ts";
import { backfill, rerun } from "../../src/operations/reruns/rerun.ts";
import { cancel } from "../../src/operations/runs/change-run.ts";
import { putPartition } from "../../src/operations/pipelines/catalog.ts";
import { pause } from "../../src/operations/pauses/pause.ts";
import { edgesOf } from "../../src/model/schedules/edges.ts";
import type { TestSignalbox } from "../support/signalbox.ts";
import { CALENDARS, CLOSED, deeds, graph } from "./random-graph.ts";
import { ITEM_WITNESS, makeFlows, settleRates, shapes, startFeed } from "./random-tasks.ts";
import { start } from "./world.ts";
import { FRESH, type PlannedEdge } from "../../src/model/slot.ts";

// SEEDS=100-150 tries more.
const [firstSeed = 1, lastSeed = firstSeed] = (process.env.SEEDS ?? "19-21").split("-").map(Number);
const seeds = Array.from({ length: lastSeed - firstSeed + 1 }, (_, index) => firstSeed + index);
const POOL = 2;

// Postgres itself notes the state of every run as each start commits, so the check cannot race with the engine.
const WITNESS = `
  create table starts (order_of serial, run_id bigint, generation int, world json, tasks json, called_off bool);
  create function note_start() returns trigger language plpgsql as $$ begin
    insert into starts (run_id, generation, world, tasks) select new.id, new.generation,
      json_object_agg(id, json_build_array(state, generation, skip, replaced_by, resting)),
      (select json_object_agg(run_id || ' ' || name, key_suffix) from tasks
        where state = 'succeeded' and name in ('pooled', 'alone')) from runs;
    return null;
  end $$;
  create constraint trigger started after update on runs deferrable initially deferred for each row
    when (new.state = 'running' and (old.state <> 'running' or old.generation <> new.generation)) execute function note_start();
  create constraint trigger born_started after insert on runs deferrable initially deferred for each row
    when (new.state = 'running') execute function note_start();
  -- A rerun that is cancelled before any task began gives its generation back. The tasks' own account shows if one had.
  create function note_called_off() returns trigger language plpgsql as $$ begin
    update starts set called_off = true where run_id = old.id and generation = old.generation;
    return null;
  end $$;
  create trigger called_off after update on runs for each row
    when (new.generation < old.generation) execute function note_called_off()`;

interface Start {
  runId: number;
  generation: number;
  calledOff: boolean | null;
  /** The tasks that had succeeded, as "run name", each with a mark of the attempt. */
  tasks: Record<string, string> | null;
  world: Record<
    number,
    [state: string, generation: number, skip: string | null, replacedBy: number | null, resting: boolean]
  >;
}

/** The tasks' own account of what ran. One attempt in nine fails, until `mended`. */
function makeWork(seed: number) {
  const work = { mended: false, faults: [] as string[], succeeded: new Set<string>(), failures: 0 };
  const holders = new Map<string, number>();
  const begun = new Set<string>();
  const perform = (limit: string, capacity: number) => async (context: TaskContext<{}, {}>) => {
    const { run, task, attempt, slot, partition } = context;
    const key = `${run.pipeline} ${partition?.key} ${slot?.toISOString()} ${task} generation ${run.generation}`;
    if (work.succeeded.has(key) || begun.has(`${key} ${attempt}`)) work.faults.push(`${key} ran twice`);
    begun.add(`${key} ${attempt}`);
    holders.set(limit, (holders.get(limit) ?? 0) + 1);
    if (holders.get(limit)! > capacity) work.faults.push(`${limit} is over its limit`);
    const dice = hash("sha1", `${seed} ${key} ${attempt}`, "buffer");
    await sleep(dice[0]! % 6);
    holders.set(limit, holders.get(limit)! - 1);
    if (!work.mended && dice[1]! % 9 === 0) throw new Error(`failure ${++work.failures}`);
    work.succeeded.add(key);
  };
  return { work, perform };
}

const cancelled: number[] = [];

async function act(box: TestSignalbox, { kind, pick, hours }: { kind: string; pick: number; hours: number }) {
  if (kind === "wait") return box.advance(hours * HOUR);
  const runs = (await box.runs()).filter((run) =>
    kind === "cancel" ? run.state !== "scheduled" && !isFinalRun(run.state) : run.startedAt,
  );
  const run = runs[pick % runs.length];
  if (!run) return;
  const { services } = box;
  if (kind === "cancel")
    return cancel(services, SYSTEM, { runId: run.id }).then(() => cancelled.push(run.id));
  if (kind === "pause")
    return pause(services, SYSTEM, {
      kind: "pipeline",
      target: run.pipeline,
      until: later(box.clock.now(), hours * HOUR),
    });
  if (kind === "backfill")
    return backfill(services, SYSTEM, {
      pipeline: run.pipeline,
      from: run.date,
      to: run.date,
      downstream: hours % 2 === 0,
    });
  return rerun(services, SYSTEM, { runIds: [run.id], downstream: kind === "cascade" });
}

/** Works out each run's parents from the definitions, without the engine's stored edges. */
function parentFinder(catalog: Catalog, runs: Run[]) {
  const byKey = new Map(runs.map((run) => [`${run.pipeline} ${run.partition} ${run.slotKey}`, run]));
  return (run: Run) =>
    edgesOf(catalog.pipelines.get(run.pipeline)!, run.partition, slotOf(run)!, catalog).map((need) => ({
      need,
      parent: byKey.get(`${need.pipeline} ${need.partition} ${need.key}`),
    }));
}

const label = (run: Run) => `${run.pipeline} ${run.partition} ${run.slotKey} (${run.id})`;

test.each(seeds)(
  "on random graph %i, runs follow their parents, once each and within limits, and all finish when mended",
  async (seed) => {
    const [[definitions, script, shapeList]] = fc.sample(fc.tuple(graph, deeds, shapes), {
      seed,
      numRuns: 1,
      unbiased: true,
    }) as [any];
    const { work, perform } = makeWork(seed);
    cancelled.length = 0;
    const feed = await startFeed(perform("pool", POOL));
    const flows = makeFlows(seed, (name) => shapeList[Number(name.slice(1))], perform, work.faults, feed);
    const pipelines = definitions.map((options: { name: string }) =>
      pipeline(options, (builder) => {
        const { task } = builder;
        const needs = flows.add(options.name, builder);
        const first = task(
          "pooled",
          { needs, pool: "shared", retries: 1, retryDelay: "0s" },
          perform("pool", POOL),
        );
        task("alone", { needs: [first], concurrency: 1 }, perform(options.name, 1));
      }),
    );
    // New York's clocks go forward on the second night.
    const box = await start({
      pipelines,
      now: "2027-03-12T20:00Z",
      files: { "signalbox.yml": `pools: { shared: ${POOL} }\n${CALENDARS}` },
    });
    // Half of the walks take the way of a large operation.
    if (seed % 2 === 0) box.services.engine.runsAtOnce = 1;
    await box.settle();
    await box.services.db.knex.raw(`${WITNESS}; ${ITEM_WITNESS}`);
    const startedUnwatched = new Set((await box.runs()).filter((run) => run.startedAt).map((run) => run.id));
    await putPartition(box.services, SYSTEM, { set: "city", key: "tokyo", timezone: "Asia/Tokyo" });
    await putPartition(box.services, SYSTEM, { set: "city", key: "chicago", timezone: "America/Chicago" });

    for (const deed of script) {
      await act(box, deed).catch((error) => expect(error).toBeInstanceOf(Refusal));
      if (deed.settles) await box.settle();
    }
    work.mended = true;
    await box.advance(15 * HOUR);
    for (let round = 0; round < 30; round++) {
      await settleRates(box);
      const broken = (await box.runs()).filter(
        (run) => ["failed", "cancelled"].includes(run.state) || (run.stale && isFinalRun(run.state)),
      );
      if (broken.length === 0) break;
      await rerun(box.services, SYSTEM, {
        runIds: broken.map((run) => run.id),
        downstream: true,
        laterPeriods: true,
      });
    }

    const [runs, catalog, now] = [await box.runs(), await box.services.engine.catalog(), box.clock.now()];
    const parentsOf = parentFinder(catalog, runs);
    const byId = new Map(runs.map((run) => [run.id, run]));
    const starts = await box.services.db.query<Start>("select * from starts order by order_of");
    const { faults } = work;
    await flows.check(box, runs, cancelled);

    const finalTasks = await box.services.db.query<{ id: string; mark: string }>(
      "select run_id || ' ' || name as id, key_suffix as mark from tasks",
    );
    const marks = new Map(finalTasks.map(({ id, mark }) => [id, mark]));
    const recent = (need: PlannedEdge) =>
      runs.filter(
        (one) => one.pipeline === need.pipeline && one.partition === need.partition && one.slot! >= need.slot,
      );

    for (const { runId, generation, world, tasks, calledOff } of starts) {
      const run = byId.get(runId)!;
      const news = { done: false, idle: false };
      const wasIdle = (id: number) =>
        world[id] && (world[id][2] === "nothing-to-do" || flows.isIdle(byId.get(id)!));
      for (const { need, parent } of parentsOf(run)) {
        const wasDone = (id: number) =>
          need.tasks?.every((name) => tasks?.[`${id} ${name}`] !== undefined) ??
          world[id]?.[0] === "succeeded";
        if (need.key === FRESH) {
          news.done ||= recent(need).some(({ id }) => wasDone(id));
          if (!need.optional && !recent(need).some(({ id }) => wasDone(id) || wasIdle(id)))
            faults.push(`${label(run)} started with no fresh ${need.pipeline}`);
          continue;
        }
        let id = parent?.id ?? 0;
        while (world[id]?.[2] === "replaced" && world[id]![3] !== runId) id = world[id]![3]!;
        const seen = world[id];
        const excused = seen
          ? seen[0] === "skipped" && (seen[2] === "before-start" || need.pipeline === run.pipeline)
          : need.optional;
        if (need.pipeline !== run.pipeline) {
          news.done ||= wasDone(id);
          news.idle ||= Boolean(wasIdle(id));
        }
        if (!wasDone(id) && !excused && !wasIdle(id))
          faults.push(`${label(run)} started while ${need.pipeline} ${need.key} was ${seen?.[0]}`);
        const readOld =
          parent &&
          wasDone(parent.id) &&
          (need.tasks?.some((name) => tasks![`${parent.id} ${name}`] !== marks.get(`${parent.id} ${name}`)) ??
            world[parent.id]![1] !== parent.generation);
        if (readOld && !calledOff && generation === run.generation && run.state === "succeeded")
          faults.push(`${label(run)} read an old ${label(parent)} and was never stale`);
      }
      if (news.idle && !news.done)
        faults.push(`${label(run)} started although its parents had nothing to do`);
      const active = runs.filter(
        (other) =>
          other.pipeline === run.pipeline &&
          other.partition === run.partition &&
          world[other.id]?.[0] === "running" &&
          // A run that only waits has given up its place.
          !world[other.id]![4],
      );
      if (active.length > catalog.pipelines.get(run.pipeline)!.maxActiveRuns!)
        faults.push(`${run.pipeline} had ${active.length} active runs`);
    }
    const lasting = starts.filter(({ calledOff }) => !calledOff);
    if (new Set(lasting.map(({ runId, generation }) => `${runId} ${generation}`)).size < lasting.length)
      faults.push("a generation started twice");

    const awaitsFuture = (run: Run): boolean =>
      !isFinalRun(run.state) &&
      (run.slot! > now ||
        parentsOf(run).some(({ need, parent }) => {
          if (need.key === FRESH)
            return (
              !need.optional && recent(need).every((one) => one.state === "skipped" || awaitsFuture(one))
            );
          const standIn = parent?.replacedBy ? byId.get(parent.replacedBy) : parent;
          return standIn ? standIn !== run && awaitsFuture(standIn) : !need.optional && need.slot > now;
        }));
    for (const run of runs) {
      const done = (run.state === "succeeded" && !run.stale) || (run.state === "skipped" && !run.stale);
      if (!done && !awaitsFuture(run))
        faults.push(`${label(run)} is left ${run.state}${run.stale ? " and stale" : ""}: ${run.reason}`);
      if (catalog.pipelines.get(run.pipeline)!.schedule?.calendar && CLOSED.includes(run.date))
        faults.push(`${label(run)} is on a closed day`);
      if (
        run.state === "succeeded" &&
        !startedUnwatched.has(run.id) &&
        !starts.some(({ runId }) => runId === run.id)
      )
        faults.push(`${label(run)} succeeded unseen`);
    }
    for (const { name, partitions } of definitions) {
      for (const key of partitions ? ["tokyo", "chicago"] : [""]) {
        const timetable = catalog.timetableOf(name, key)!;
        const made = new Set(
          runs.filter((run) => run.pipeline === name && run.partition === key).map((run) => run.slotKey),
        );
        for (const slot of slotsBetween(timetable, timetable.start, now))
          if (!made.has(slot.key)) faults.push(`${name} ${key} has no run for ${slot.key}`);
      }
    }

    expect(faults, JSON.stringify(definitions)).toEqual([]);
    // The walk must have been eventful, or it shows nothing.
    expect(Math.min(work.failures, runs.filter((run) => run.generation > 1).length)).toBeGreaterThan(0);
  },
  // A walk makes hundreds of runs, so a busy machine can stretch it past the usual limit.
  5 * MINUTE,
);
