import { auditedRuns, recordAudit } from "../../scheduler/tables/audit.ts";
import { authorize, isAllowed } from "../../model/permissions.ts";
import type { Batch } from "../../scheduler/engine/batch.ts";
import { notBegun } from "../../scheduler/tables/runs/backups.ts";
import { restoreRuns, waitingBelow } from "../../scheduler/engine/rerun-backups.ts";
import { moveRun } from "../../scheduler/rules/run-state.ts";
import { stopRun } from "../../scheduler/rules/run-tasks.ts";
import type { Snapshot } from "../../scheduler/rules/snapshot.ts";
import { settle } from "../../scheduler/engine/settle.ts";
import { giveBack } from "../../scheduler/engine/taken-along.ts";
import type { Actor } from "../../model/actor.ts";
import { Refusal } from "../../model/errors.ts";
import { groupedBy } from "../../model/group-by.ts";
import { isFinalRun, type Run } from "../../model/run.ts";
import type { Services } from "../../services.ts";
import { changeRun, changeTo, type RunRequest } from "./change-run.ts";

/** The run stays `running` until its work has really stopped and its clean-up tasks have run. */
function cancelOpenRun(snapshot: Snapshot, run: Run, why?: string): void {
  const reason = why ? `Cancelled: ${why}` : "Cancelled on request.";
  if (run.state === "running") stopRun(snapshot, run, "cancelled", { reason });
  else moveRun(snapshot, run, "cancelled", { reason });
}

/** Cancels reruns that have not begun. Their runs are then as they were before. */
async function callOff(batch: Batch, runs: Run[]): Promise<void> {
  if (runs.length === 0) return;
  const { snapshot, tx } = batch;
  await tx.query(
    `update progress_runs set called_off = true from runs
     where run_id = any($1) and id = run_id and progress_runs.generation = runs.generation`,
    [runs.map((run) => run.id)],
  );
  for (const run of runs) {
    // Nothing has run, so there is nothing for `if: always` tasks to clean up.
    snapshot.editRun(run, { stopping: "cancelled" });
    cancelOpenRun(snapshot, run);
  }
  await settle(batch);
  await restoreRuns(batch, runs);
}

/** A rerun that has not begun is called off, with those of its dependants that were to follow it. */
export function cancel(services: Services, actor: Actor, request: RunRequest): Promise<Run> {
  return changeRun(services, actor, request, { action: "cancel" }, async (batch, run) => {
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

/**
 * Cancels what is left of a progress message's runs in one transaction, so that none starts in the place of another.
 * Runs that are not the actor's to cancel are spared, and one that someone has rerun since is no longer the message's.
 */
export function cancelFollowed(
  services: Services,
  actor: Actor,
  key: string,
): Promise<{ cancelled: Run[]; spared: Run[]; restored: Run[] }> {
  const { settings } = services.project;
  return services.engine.transact(async (batch) => {
    const { snapshot } = batch;
    const open = await batch.queryRuns(
      `select runs.* from progress_runs join runs on runs.id = run_id
       where key = $1 and finished_at is null and stopping is distinct from 'cancelled' and not called_off
         and runs.generation + (stopping is not distinct from 'rerun')::int = progress_runs.generation
       order by position`,
      [key],
    );
    if (!open[0]) throw new Refusal("conflict", "Nothing there is left to cancel.");
    const mayCancel = (run: Run): boolean => isAllowed(settings, actor, changeTo(snapshot, run));
    const [cancelled, spared] = [open.filter(mayCancel), open.filter((run) => !mayCancel(run))];
    if (cancelled.length === 0) authorize(settings, actor, changeTo(snapshot, open[0]));
    await batch.loadAllTasks(cancelled.filter((run) => run.state === "running"));
    const given = new Set(await giveBack(batch, key, cancelled));
    const own = cancelled.filter((run) => !given.has(run));
    const restored = new Set(await notBegun(batch.tx, own));
    for (const run of own) if (!restored.has(run)) cancelOpenRun(snapshot, run);
    await callOff(batch, [...restored]);
    for (const [subject, runs] of groupedBy(cancelled, (run) => run.pipeline)) {
      const entry = {
        action: "cancel",
        subject,
        runId: runs[0]!.id,
        detail: { ...auditedRuns(runs), runs: runs.length },
      };
      batch.gather(recordAudit, { ...entry, at: snapshot.now, actor });
    }
    return { cancelled, spared, restored: [...restored, ...given] };
  });
}
