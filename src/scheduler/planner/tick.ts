import { TICK, TICK_EVERY } from "../engine/engine.ts";
import { Pace } from "../large/pace.ts";
import type { Duty } from "../../model/duty.ts";
import { later, SECOND } from "../../model/clock.ts";
import { SetAside } from "../../platform/storage/isolate.ts";
import { type Cursor, dueCursors, moveCursors, nextDue } from "../tables/timetables.ts";
import { dueTasks } from "../tables/tasks/load.ts";
import { handleDueTask } from "../rules/attempts.ts";
import { dueLimits } from "../tables/limits.ts";
import type { Batch } from "../engine/batch.ts";
import { moveRun, openRun } from "../rules/run-state.ts";
import type { Pipeline } from "../../model/pipeline.ts";
import { idsOf, isUnstarted, OVERLAPPED, type Run } from "../../model/run.ts";
import { type DueSlots, dueSlots, MISSED_AFTER, wasPaused } from "./catch-up.ts";
import { planRuns } from "./plan.ts";
import { wantedId, type WantedRun } from "../../model/runs/new-run.ts";
import { maxActiveRunsOf } from "../../model/catalog.ts";
import type { Snapshot } from "../rules/snapshot.ts";
import { goingRuns, timedOutRuns, unstartedBefore } from "../tables/runs/load.ts";
import { redirectEdges } from "../tables/edges.ts";
import type { Services } from "../../services.ts";
import { timeOutRun } from "../rules/run-tasks.ts";

// Workers get their turn between passes, so at midnight a few large passes queue everything sooner than many small ones.
const TIMETABLES_IN_PASS = 3000;
const SLOTS_IN_PASS = 1000;
// Catching up goes in short steps. Each timetable in one also plans its next slot, so it takes several slots of each.
const FEWEST_LATE_SLOTS = 100;
const LATE_SLOTS_OF_EACH = 10;

const SKIP_REASONS = {
  missed: "Skipped: Signalbox was not running at its slot, and catchup is none.",
  paused: "Skipped: it was paused at its slot, and catchup is none.",
  replaced: "Skipped: its slot was missed, and catchup: latest ran a later one instead.",
};

/** Has `standIn` take the place of the missed runs, for their dependants too. */
async function replace(batch: Batch, pipeline: Pipeline, missed: Run[], standIn: Run): Promise<void> {
  const { snapshot } = batch;
  // During a pause each slot in turn opens a run, as the latest so far. Those that still wait are replaced too.
  const waiting = await batch.adoptRuns(await unstartedBefore(batch.tx, standIn));
  const replaced = [
    ...missed,
    ...waiting.filter((run) => wasPaused(snapshot.catalog, pipeline, run.partition, run.slot!)),
  ];
  for (const run of replaced) {
    moveRun(snapshot, run, "skipped", {
      skip: "replaced",
      replacedBy: standIn.id,
      reason: SKIP_REASONS.replaced,
    });
  }
  const children = await redirectEdges(batch.tx, idsOf(replaced), standIn);
  for (const child of await batch.loadRuns(idsOf(children))) {
    if (isUnstarted(child.state)) snapshot.agenda.reviews.add(child);
  }
}

/** `going` gains the run if it is opened. What becomes of a missed slot is for `catchup` alone to say. */
function openUnlessOverlapping(snapshot: Snapshot, pipeline: Pipeline, run: Run, going: number[]): void {
  const { catalog, now } = snapshot;
  const wasMissed =
    later(run.slot!, MISSED_AFTER) <= now || wasPaused(catalog, pipeline, run.partition, run.slot!);
  if (!wasMissed && going.length >= maxActiveRunsOf(catalog, run))
    return moveRun(snapshot, run, "skipped", { skip: "missed", reason: `${OVERLAPPED} (run ${going[0]}).` });
  openRun(snapshot, run);
  if (!wasMissed && run.state === "queued") going.push(run.id);
}

/** Opens the runs of about `count` slots that have come, by the pipeline's `catchup`, and plans the next slot of each. */
async function handleDueSlots(batch: Batch, cursors: Cursor[], count: number): Promise<void> {
  const { snapshot, tx } = batch;
  const { catalog, now } = snapshot;
  if (cursors.length === 0) return;
  const most = Math.ceil(count / cursors.length);
  const work: (DueSlots & Omit<WantedRun, "slot">)[] = [];
  for (const cursor of cursors) {
    const { partition } = cursor;
    const pipeline = catalog.pipelines.get(cursor.pipeline);
    const timetable = catalog.timetableOf(cursor.pipeline, partition)!;
    const due =
      pipeline && dueSlots(catalog, { pipeline, partition, timetable }, { cursor: cursor.dueAt!, now, most });
    if (due) work.push({ ...due, pipeline, partition });
    cursor.dueAt = due?.next?.at ?? null;
  }

  const wanted = work.flatMap(({ pipeline, partition, slots, next }) =>
    [...slots.map((due) => due.slot), ...(next ? [next] : [])].map((slot) => ({ pipeline, partition, slot })),
  );
  const planned = await planRuns(batch, wanted, "schedule");
  const runs = new Map(wanted.map((one, index) => [wantedId(one), planned[index]!]));
  for (const { pipeline, partition, slots, latest } of work) {
    const missed: Run[] = [];
    const skipsOverlaps = pipeline.onOverlap === "skip" || pipeline.onOverlap === "warn";
    const going = skipsOverlaps ? idsOf(await goingRuns(tx, pipeline.name, partition)) : [];
    for (const { slot, fate } of slots) {
      const run = runs.get(wantedId({ pipeline, partition, slot }))!;
      // Someone may have started it already.
      if (run.state !== "scheduled") continue;
      if (fate === "run" && skipsOverlaps) openUnlessOverlapping(snapshot, pipeline, run, going);
      else if (fate === "run") openRun(snapshot, run);
      else if (fate === "replaced") missed.push(run);
      else moveRun(snapshot, run, "skipped", { skip: fate, reason: SKIP_REASONS[fate] });
    }
    if (latest)
      await replace(batch, pipeline, missed, runs.get(wantedId({ pipeline, partition, slot: latest }))!);
  }
  await moveCursors(tx, cursors);
}

/** True if a timetable is still far behind. */
async function handleDue(
  batch: Batch,
  takes: (key: string) => boolean,
  lateSlots: number,
  setAside: number,
): Promise<boolean> {
  const { snapshot, tx } = batch;
  const { now } = snapshot;
  const tasks = (await dueTasks(tx, now)).filter(({ runId, name }) => takes(`task ${name} of run ${runId}`));
  const limits = (await dueLimits(tx, now)).filter(({ key }) => takes(`limit ${key}`));
  const isTaken = ({ pipeline, partition }: Cursor): boolean => takes(`schedule ${pipeline}/${partition}`);
  // Apart, so that a slot which is due now never waits for others to catch up.
  const lateUntil = later(now, -MISSED_AFTER);
  const onTime = (await dueCursors(tx, lateUntil, now, TIMETABLES_IN_PASS)).filter(isTaken);
  const mostLate = Math.ceil(lateSlots / LATE_SLOTS_OF_EACH) + setAside;
  const found = await dueCursors(tx, null, lateUntil, mostLate);
  const late = found.filter(isTaken);
  const overdue = (await timedOutRuns(tx, now)).filter(({ id }) => takes(`timeout of run ${id}`));
  for (const task of await batch.adoptTasks(tasks)) handleDueTask(snapshot, task);
  await batch.loadAllTasks(await batch.adoptRuns(overdue));
  for (const { id } of overdue) {
    const run = snapshot.runs.get(id)!;
    if (run.state === "running") timeOutRun(snapshot, run);
    else {
      // The parent may have come without waking it, so the review decides.
      snapshot.editRun(run, { timeoutAt: null });
      snapshot.agenda.reviews.add(run);
    }
  }
  for (const { key } of limits) snapshot.agenda.openings.set(key, 1);
  await handleDueSlots(batch, onTime, SLOTS_IN_PASS);
  await handleDueSlots(batch, late, lateSlots);
  return found.length === mostLate || late.some(({ dueAt }) => dueAt && dueAt <= lateUntil);
}

/** Handles the slots, retries, checks, timeouts and limits that are due. With nothing due it takes no lock. */
export function tickDuty({ db, engine, log }: Services): Duty {
  const setAside = new SetAside(log, "something that is due");
  const pace = new Pace(engine, FEWEST_LATE_SLOTS);
  return {
    name: TICK,
    role: "scheduler",
    every: TICK_EVERY,
    async pass(now) {
      const due = await nextDue(db);
      if (!due || due > now) return due;
      const took = await setAside.run((takes) =>
        pace.step((batch, size) => handleDue(batch, takes, size, setAside.size)),
      );
      const next = await nextDue(db);
      // What is set aside stays due, and must not have the tick spin.
      return !took && next && next <= now ? later(now, SECOND) : next;
    },
  };
}
