// A large rerun goes parents first. Until a run's step, its children wait as if it had been reset: see `AWAITS_STEP`.
import { groupedBy } from "../../model/group-by.ts";
import { idsOf, isUnstarted, pipelinesOf, type Run, slotOf } from "../../model/run.ts";
import { newRun, periodId, type WantedRun, wantedId } from "../../model/runs/new-run.ts";
import { mapInSlices } from "../../platform/slices.ts";
import type { Sql } from "../../platform/storage/database.ts";
import type { Batch } from "../engine/batch.ts";
import { takenAlong } from "../engine/undo-rerun.ts";
import { applyCascade } from "../planner/apply-cascade.ts";
import type { Cascade, FromTask } from "../planner/cascade.ts";
import { isGone } from "../planner/timetable-edit.ts";
import { holdRun } from "../rules/dependencies.ts";
import type { Operation, Step } from "../tables/large-operation.ts";
import { followGenerations } from "../tables/progress.ts";
import { addTakenAlong, replaceRunIds } from "../tables/reruns.ts";
import { findWanted, runsAwaiting } from "../tables/runs/load.ts";
import { drawRunIds } from "../tables/runs/write.ts";

export function stepFor(action: Step["action"], run: Run, detail: Step["detail"] = {}): Step {
  return {
    action,
    runId: run.id,
    pipeline: run.pipeline,
    partition: run.partition,
    slotKey: run.slotKey,
    detail,
  };
}

/** Gives the runs that do not exist the ids that they will have, so that a message can follow them. */
export async function withDrawnIds(sql: Sql, runs: Run[]): Promise<Run[]> {
  const ids = (await drawRunIds(sql, runs.filter((run) => run.id < 0).length)).reverse();
  return mapInSlices(runs, (run) => (run.id < 0 ? { ...run, id: ids.pop()! } : run));
}

/** `runs` are the plan's, with drawn ids. */
export async function rerunSteps(
  plan: Cascade,
  runs: Run[],
  fromTask: FromTask | undefined,
): Promise<Step[]> {
  const kept = groupedBy(plan.kept ?? [], (edge) => edge.parentId);
  const fromTaskIds = new Set(fromTask?.runIds);
  const reruns = await mapInSlices(runs, (run, index) => {
    const { date, zone, cadence } = run;
    return stepFor("rerun", run, {
      ...(plan.runs[index]!.id < 0 && {
        slot: { date, zone, cadence, times: [+run.slot!, +run.periodStart!, +run.periodEnd!] },
      }),
      open: isUnstarted(run.state) || undefined,
      fromTask: fromTaskIds.has(run.id) || undefined,
      keptFor: kept.get(run.id)?.map((edge) => edge.childId),
    });
  });
  const holds = plan.held.filter(({ why }) => why === "excluded").map(({ run }) => stepFor("hold", run));
  return [...holds, ...reruns];
}

/** Has the runs that waited for these steps look at their parents again, since no reset will wake them. */
async function release(batch: Batch, steps: Step[]): Promise<void> {
  if (steps.length === 0) return;
  const { catalog, agenda } = batch.snapshot;
  for (const run of await batch.loadRuns(steps.map((step) => step.runId))) {
    agenda.movedRuns.add(run);
    if (isUnstarted(run.state)) agenda.reviews.add(run);
  }
  const children = pipelinesOf(steps).flatMap((name) =>
    catalog.dependantsOf(name).map((child) => child.name),
  );
  const periods = steps.map((step) => periodId(step.pipeline, step.partition, step.slotKey));
  for (const run of await batch.adoptRuns(await runsAwaiting(batch.tx, children, periods)))
    agenda.reviews.add(run);
}

/** For steps that cannot be applied. Their runs stay as they are. */
export async function leaveOut(batch: Batch, key: string, steps: Step[]): Promise<void> {
  const reruns = steps.filter(({ action }) => action === "rerun");
  if (reruns.length > 0)
    await followGenerations(
      batch.tx,
      key,
      reruns.map(({ runId }) => ({ id: runId, generation: null })),
    );
  await release(batch, steps);
}

/** Each step's run as it is now, with a negative id if it is still to be created. None if a deploy has removed it. */
async function runsOf(batch: Batch, steps: Step[]): Promise<Map<Step, Run>> {
  const { catalog, now, runs: loaded } = batch.snapshot;
  const wanted = new Map<Step, WantedRun>();
  for (const step of steps) {
    if (!step.detail.slot || isGone(catalog, step)) continue;
    const { times, ...fields } = step.detail.slot;
    const [at, periodStart, periodEnd] = times.map((time) => new Date(time));
    const slot = slotOf({ ...fields, slotKey: step.slotKey, slot: at, periodStart, periodEnd } as Run)!;
    wanted.set(step, { pipeline: catalog.pipelines.get(step.pipeline)!, partition: step.partition, slot });
  }
  await batch.loadRuns(steps.flatMap(({ runId, detail }) => (detail.slot ? [] : runId)));
  const found = wanted.size > 0 ? await findWanted(batch.tx, [...wanted.values()]) : new Map<string, Run>();
  await batch.adoptRuns([...found.values()]);
  const runs = new Map<Step, Run>();
  for (const step of steps) {
    const one = wanted.get(step);
    const run =
      loaded.get((one && found.get(wantedId(one))?.id) ?? step.runId) ??
      (one && newRun(catalog, now, { ...one, id: -step.runId, origin: "backfill" }));
    if (run) runs.set(step, run);
  }
  return runs;
}

export async function applyRerunSteps(
  batch: Batch,
  cause: NonNullable<Operation["cause"]>,
  all: Step[],
): Promise<void> {
  const { snapshot, tx } = batch;
  const key = cause.groupId;
  const runs = await runsOf(batch, all);
  for (const [{ action }, run] of runs)
    if (action === "hold" && isUnstarted(run.state)) holdRun(snapshot, run);
  const steps = all.filter((step) => step.action === "rerun" && runs.has(step));
  const runOf = (step: Step): Run => runs.get(step)!;

  const others = steps.filter((step) => Math.abs(runOf(step).id) !== step.runId);
  if (others.length > 0)
    await replaceRunIds(tx, key, new Map(others.map((step) => [step.runId, runOf(step).id])));
  const along = takenAlong(steps.filter(({ detail }) => detail.slot || !detail.open).map(runOf));
  if (along.length > 0) await addTakenAlong(tx, key, along);

  const followed: { id: number; generation: number }[] = [];
  async function apply(some: Step[]): Promise<void> {
    if (some.length === 0) return;
    const planned = some.map(runOf);
    for (const { id, state, generation } of planned)
      if (id > 0) followed.push({ id, generation: generation + Number(!isUnstarted(state)) });
    const kept = some.flatMap(({ runId, detail }) =>
      (detail.keptFor ?? []).map((childId) => ({ parentId: runId, childId })),
    );
    const runIds = idsOf(some.filter(({ detail }) => detail.fromTask).map(runOf));
    const fromTask = cause.fromTask === undefined ? undefined : { name: cause.fromTask, runIds };
    const drawnIds = new Map(some.map((step) => [runOf(step), step.runId]));
    await applyCascade(batch, { runs: planned, held: [], kept }, { ...cause, fromTask }, drawnIds);
  }

  // A run that was to run once has begun by itself. It runs again only if its parents' steps have made it stale.
  const begun = new Set(steps.filter((step) => step.detail.open && !isUnstarted(runOf(step).state)));
  await apply(steps.filter((step) => !begun.has(step)));
  const outdated = [...begun].filter((step) => runOf(step).stale && runOf(step).startedAt !== null);
  await apply(outdated);
  for (const step of outdated) begun.delete(step);
  for (const run of [...begun].map(runOf)) snapshot.editRun(run, { watched: run.watched || cause.watched });
  if (cause.watched && followed.length > 0) await followGenerations(tx, key, followed);
  await release(batch, [...begun]);
  await leaveOut(
    batch,
    key,
    all.filter((step) => step.action === "rerun" && !runs.has(step)),
  );
}
