import { aboutRuns, type AuditEntry, recordAudit } from "../tables/audit.ts";
import type { Batch } from "../engine/batch.ts";
import { callOff, cancelOpenRun, cancelTogether } from "../engine/cancel.ts";
import type { Actor } from "../../model/permissions.ts";
import type { JsonObject } from "../../model/json.ts";
import { idsOf, isFinalRun, type Run } from "../../model/run.ts";
import type { Services } from "../../services.ts";
import { noSuchRun, Refusal } from "../../model/errors.ts";
import { notBegun } from "../tables/runs/backups.ts";
import { giveBack, waitingBelow } from "../engine/undo-rerun.ts";
import { moveRun } from "../rules/run-state.ts";
import { stopRun } from "../rules/run-tasks.ts";
import { cancelSteps } from "../large/cancel-steps.ts";
import { finishOperation, finishOperationOn, performOperation } from "../large/operation.ts";
import { loadOperation } from "../tables/large-operation.ts";
import { loadRerun } from "../tables/reruns.ts";
import { loadRunsInOrder } from "../tables/runs/load.ts";
import { groupedBy } from "../../model/group-by.ts";
import { endTask } from "../rules/task-state.ts";
import { markDependantsStale } from "../engine/staleness.ts";
import { isFinalTask } from "../../model/task.ts";
import { restoreEdges } from "../tables/edges.ts";
import type { Pipeline } from "../../model/pipeline.ts";
import { Engine } from "../engine/engine.ts";
import { calledOffRuns, openFollowedRuns } from "../tables/progress.ts";
import { findTask } from "../../model/grammar/names.ts";
import { definedName, indexOf, itemName } from "../../model/runs/items.ts";

export interface RunRequest {
  runId: number;
  why?: string | undefined;
}

/** Who asks, with the check that has to be made inside the transaction. */
export interface Requester {
  actor: Actor;
  /** Those of the pipelines that they may change. Throws if there is none. */
  permitted: (pipelines: Pipeline[]) => Pipeline[];
}

/** A person's change to one run, with its tasks loaded: checked, made and audited in one transaction. */
function changeRun(
  services: Services,
  { actor, permitted }: Requester,
  { runId, why }: RunRequest,
  { action, detail }: { action: string; detail?: JsonObject },
  change: (batch: Batch, run: Run) => void | Promise<void>,
): Promise<Run> {
  return Engine.transact(services.engine, async (batch) => {
    const { snapshot } = batch;
    const [run] = await batch.loadRuns([runId]);
    if (!run) throw noSuchRun(runId);
    // Today's owners decide, not those of the definition that the run started with.
    permitted([snapshot.newestOf(run)]);
    await batch.loadAllTasks([run]);
    await change(batch, run);
    batch.gather(recordAudit, aboutRuns([run], { at: snapshot.now, actor, action, why }, detail));
    return run;
  });
}

/** A rerun that has not begun is called off, with those of its dependants that were to follow it. */
export async function cancelRun(services: Services, who: Requester, request: RunRequest): Promise<Run> {
  await finishOperationOn(services, request.runId);
  return changeRun(services, who, request, { action: "cancel" }, async (batch, run) => {
    if (run.state === "cancelled") return;
    if (isFinalRun(run.state))
      throw new Refusal("conflict", `This run of ${run.pipeline} has already ended: ${run.state}.`);
    const waiting = await notBegun(batch.tx, [run]);
    if (waiting.length === 0) return cancelOpenRun(batch.snapshot, run, request.why);
    const below = await waitingBelow(batch, waiting);
    const given = new Set(await giveBack(batch, run.groupId!, below));
    await callOff(batch, [run, ...below.filter((one) => !given.has(one))]);
  });
}

export type Cancelled = Record<"cancelled" | "spared" | "restored", Run[]>;

/** Sorts a message's open runs into those that the actor may cancel and the others, and words that for the audit. */
function chooseCancelled(
  { actor, permitted }: Requester,
  open: Run[],
  pipelineOf: (run: Run) => Pipeline,
  at: Date,
): Omit<Cancelled, "restored"> & { audit: AuditEntry[] } {
  if (open.length === 0) throw new Refusal("conflict", "Nothing there is left to cancel.");
  const allowed = new Set(permitted([...new Set(open.map(pipelineOf))]));
  const mayCancel = (run: Run): boolean => allowed.has(pipelineOf(run));
  const [cancelled, spared] = [open.filter(mayCancel), open.filter((run) => !mayCancel(run))];
  const audit = [...groupedBy(cancelled, (run) => run.pipeline).values()].map((runs) =>
    aboutRuns(runs, { at, actor, action: "cancel" }, { runs: runs.length }),
  );
  return { cancelled, spared, audit };
}

/** Undefined if another large operation came first. */
async function cancelInSteps(
  services: Services,
  who: Requester,
  key: string,
  after: number,
): Promise<Cancelled | undefined> {
  const { db, engine, clock } = services;
  const followed = await openFollowedRuns(db, key);
  const open = await loadRunsInOrder(db, idsOf(followed));
  const { pipelines } = await engine.catalog();
  const own = await engine.definitions([...new Set(open.map((run) => run.version))]);
  const pipelineOf = (run: Run): Pipeline =>
    pipelines.get(run.pipeline) ?? own.find(({ version }) => version === run.version)!;
  const { cancelled, spared, audit } = chooseCancelled(who, open, pipelineOf, clock.now());
  const steps = await cancelSteps(cancelled, followed, (await loadRerun(db, key))?.takenAlong ?? []);
  if (!(await performOperation(services, after, { key, cause: null }, steps, (tx) => recordAudit(tx, audit))))
    return undefined;
  const calledOff = new Set(idsOf(await calledOffRuns(db, key)));
  return { cancelled, spared, restored: cancelled.filter((run) => calledOff.has(run.id)) };
}

/**
 * Cancels what is left of a progress message's runs, so that none starts in the place of another. Runs that are not the
 * actor's to cancel are spared, and one that someone has rerun since is no longer the message's.
 */
export async function cancelFollowedRuns(
  services: Services,
  who: Requester,
  key: string,
): Promise<Cancelled> {
  for (;;) {
    const operation = await loadOperation(services.db);
    const open = await openFollowedRuns(services.db, key);
    if (operation.key !== key && open.length <= services.engine.runsAtOnce) break;
    if (operation.key !== null) {
      await finishOperation(services, operation);
      continue;
    }
    const result = await cancelInSteps(services, who, key, operation.serial);
    if (result) return result;
  }
  return Engine.transact(services.engine, async (batch) => {
    const { snapshot, tx } = batch;
    const open = await batch.loadRuns(idsOf(await openFollowedRuns(tx, key)));
    const { cancelled, spared, audit } = chooseCancelled(
      who,
      open,
      (run) => snapshot.newestOf(run),
      snapshot.now,
    );
    const restored = await cancelTogether(batch, key, cancelled);
    for (const entry of audit) batch.gather(recordAudit, entry);
    return { cancelled, spared, restored };
  });
}

export interface MarkRequest extends RunRequest {
  state: "succeeded" | "failed" | "skipped";
  /** One task rather than the whole run. */
  task?: string | undefined;
}

async function markWhole(batch: Batch, run: Run, { state }: MarkRequest, reason: string): Promise<void> {
  const { snapshot } = batch;
  // Marking a stale run as succeeded vouches for it as it is.
  const edit = {
    reason,
    skip: state === "skipped" ? ("marked" as const) : null,
    ...(state === "succeeded" && { stale: false }),
  };
  if (run.state === "running") return stopRun(snapshot, run, state, edit);
  if (state === "succeeded") await restoreEdges(batch.tx, [run]);
  if (run.state === "succeeded" && state !== "succeeded") await markDependantsStale(batch, [run.id]);
  moveRun(snapshot, run, state, { ...edit, finishedAt: run.state === state ? run.finishedAt : snapshot.now });
  snapshot.agenda.movedRuns.add(run);
}

/** A failed task marked succeeded lets the run go on with the tasks below it, as its next generation. */
function markTask({ snapshot }: Batch, run: Run, { state }: MarkRequest, name: string, reason: string): void {
  const task = snapshot.task({ runId: run.id, name });
  const refuse = (problem: string): never => {
    throw new Refusal("conflict", `${name} ${problem}`);
  };
  if (!task || (task.state === "pending" && run.state !== "running"))
    return refuse("has not started. Mark the whole run instead.");
  if (task.state === "running") return refuse("is running. Cancel the run first, or mark the whole run.");
  if (task.state === "pending") return refuse("still waits for other tasks. Mark those, or the whole run.");
  if (!isFinalTask(task.state)) {
    snapshot.editTask(task, { error: state === "failed" ? reason : null });
    return endTask(snapshot, task, state);
  }
  if (run.state !== "failed" && run.state !== "cancelled")
    return refuse(`has ended, and its run is ${run.state}. A task can be marked once its run has failed.`);
  if (state !== "succeeded" || (task.state !== "failed" && task.state !== "cancelled")) {
    return refuse(
      `is ${task.state}. Once a run has ended, a failed or cancelled task can only be marked succeeded.`,
    );
  }
  const map = snapshot.task({ runId: run.id, name: definedName(name) });
  if (map?.state === "succeeded" || map?.warned) return refuse("does not hold the run up.");
  if (run.stale) return refuse("belongs to a stale run. Rerun it, or mark the whole run.");
  snapshot.editTask(task, { state, error: null, warned: false });
  snapshot.editRun(run, { rerunFrom: null, origin: "rerun" });
  snapshot.agenda.resets.add(run);
}

/** Sets an outcome by hand, for work that was done or undone outside Signalbox. */
export function markRun(services: Services, who: Requester, request: MarkRequest): Promise<Run> {
  const { state, task = null, why } = request;
  const reason = `Marked ${state} by hand${why ? `: ${why}` : "."}`;
  return changeRun(services, who, request, { action: "mark", detail: { state, task } }, (batch, run) => {
    if (task === null) return markWhole(batch, run, request, reason);
    const [name, index] = [findTask(batch.snapshot.graph(run).pipeline, definedName(task)), indexOf(task)];
    return markTask(batch, run, request, index === undefined ? name : itemName(name, index), reason);
  });
}
