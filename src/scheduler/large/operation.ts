// A rerun or cancel of many runs is planned without the lock, stored as steps, and applied in short transactions.
// Only one is under way at a time, so that no plan is made from half of another.
import type { Duty } from "../../model/duty.ts";
import { idsOf } from "../../model/run.ts";
import { pagesOf } from "../../platform/slices.ts";
import { isUnavailable, type Transaction } from "../../platform/storage/database.ts";
import type { Services } from "../../services.ts";
import type { Batch } from "../engine/batch.ts";
import { Engine } from "../engine/engine.ts";
import {
  beginOperation,
  endOperation,
  hasStep,
  insertSteps,
  loadOperation,
  type Operation,
  queuedTooSoon,
  type Step,
  takeSteps,
  touchOperation,
} from "../tables/large-operation.ts";
import { markChanged } from "../tables/progress.ts";
import { letOwnersHear } from "../tables/reruns.ts";
import { loadRuns } from "../tables/runs/load.ts";
import { applyCancelSteps } from "./cancel-steps.ts";
import { Pace } from "./pace.ts";
import { applyRerunSteps, leaveOut } from "./rerun-steps.ts";

/** Milliseconds without a step, after which a scheduler takes over from the process that was asked. */
const ABANDONED_AFTER = 1500;

function paceOf(engine: Engine): Pace {
  return new Pace(engine, Math.ceil(engine.runsAtOnce / 10));
}

/** Applies the next steps that `accepts` lets through, and drops the others. True if some are left. */
async function applySteps(
  batch: Batch,
  { serial, key, cause }: Operation,
  size: number,
  accepts: (step: Step) => boolean,
): Promise<boolean> {
  const { tx } = batch;
  if (!(await touchOperation(tx, serial))) return false;
  const steps = await takeSteps(tx, size);
  const accepted = new Set(steps.filter(accepts));
  await (cause ? applyRerunSteps(batch, cause, [...accepted]) : applyCancelSteps(batch, key!, [...accepted]));
  await leaveOut(
    batch,
    key!,
    steps.filter((step) => !accepted.has(step)),
  );
  if (steps.length === size) return true;
  await endOperation(tx);
  await markChanged(tx, key!);
  if (cause) await letOwnersHear(tx, key!);
  return false;
}

/** Works the operation off, and yields after each transaction. Several processes may do so at once. */
async function* workOff({ db, engine, log }: Services, operation: Operation): AsyncGenerator<void> {
  // Whatever was decided without seeing the steps has been committed once this is.
  if (!(await Engine.transact(engine, ({ tx }) => touchOperation(tx, operation.serial)))) return;
  const queued = idsOf(await queuedTooSoon(db));
  for (const pace = paceOf(engine); queued.length > 0; yield) {
    await pace.step(async (batch, size) => {
      await touchOperation(batch.tx, operation.serial);
      // The first in line go first, since they are the next to start.
      for (const run of await batch.loadRuns(queued.splice(0, size))) batch.snapshot.agenda.reviews.add(run);
      return queued.length > 0;
    });
  }

  const pace = paceOf(engine);
  const bad = new Set<number>();
  for (let more = true, most = Infinity; more; yield) {
    const tried: number[] = [];
    const accepts = ({ runId }: Step): boolean => !bad.has(runId) && tried.push(runId) > 0;
    try {
      more = await pace.step((batch, size) => applySteps(batch, operation, Math.min(size, most), accepts));
      most *= 2;
    } catch (err) {
      if (isUnavailable(err) || tried.length === 0) throw err;
      // Halving finds the run at fault.
      most = Math.ceil(tried.length / 2);
      if (tried.length > 1) continue;
      bad.add(tried[0]!);
      log.error({ err, runId: tried[0] }, "Could not handle a run of a large operation; the others go on");
    }
  }
}

/** Returns once it is done, and helps with it meanwhile. */
export async function finishOperation(services: Services, operation: Operation): Promise<void> {
  if (operation.key === null) return;
  for await (const _ of workOff(services, operation));
}

/** For a change that is meant to cover whatever has been asked of this run. */
export async function finishOperationOn(services: Services, runId: number): Promise<void> {
  const { db } = services;
  const operation = await loadOperation(db);
  if (operation.key === null) return;
  if ((await hasStep(db, runId)) || (await loadRuns(db, [runId]))[0]?.groupId === operation.key)
    await finishOperation(services, operation);
}

/**
 * Accepts an operation, in one transaction with `alsoWrite` and without the lock, and then applies it. False if another
 * has been accepted since the one numbered `after`: then nothing is stored, and the caller plans again.
 */
export async function performOperation(
  services: Services,
  after: number,
  operation: Omit<Operation, "serial">,
  steps: Step[],
  alsoWrite: (tx: Transaction) => Promise<unknown>,
): Promise<boolean> {
  const serial = after + 1;
  const accepted = await services.db.transaction(async (tx) => {
    if (!(await beginOperation(tx, after, operation))) return false;
    let stored = 0;
    for (const page of pagesOf(steps)) {
      await insertSteps(tx, page, stored);
      stored += page.length;
    }
    await alsoWrite(tx);
    return touchOperation(tx, serial);
  });
  if (accepted) await finishOperation(services, { ...operation, serial });
  return accepted;
}

/** Finishes an operation whose process has died, stopped or lost the database. */
export function largeOperationDuty(services: Services): Duty {
  let work: AsyncGenerator<void> | undefined;
  return {
    name: "large-operation",
    role: "scheduler",
    every: 2000,
    async pass(now) {
      if (!work) {
        const operation = await loadOperation(services.db);
        if (operation.key === null || operation.idleFor < ABANDONED_AFTER) return undefined;
        work = workOff(services, operation);
      }
      // A generator that has thrown is done, so the next pass but one starts afresh.
      if ((await work.next()).done) work = undefined;
      return now;
    },
  };
}
