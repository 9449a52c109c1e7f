import { auditedRuns, recordAudit } from "../access/audit.ts";
import { authorize, isAllowed } from "../access/permissions.ts";
import { moveRun } from "../engine/rules/run-state.ts";
import { stopRun } from "../engine/rules/run-tasks.ts";
import type { Snapshot } from "../engine/rules/snapshot.ts";
import type { Actor } from "../model/actor.ts";
import { Refusal } from "../model/errors.ts";
import { groupedBy } from "../model/group-by.ts";
import { isFinalRun, type Run } from "../model/run.ts";
import type { Services } from "../services.ts";
import { changeRun, changeTo, type RunRequest } from "./change-run.ts";

/** The run stays `running` until its work has really stopped and its clean-up tasks have run. */
function cancelOpenRun(snapshot: Snapshot, run: Run, why?: string): void {
  const reason = why ? `Cancelled: ${why}` : "Cancelled on request.";
  if (run.state === "running") stopRun(snapshot, run, "cancelled", { reason });
  else moveRun(snapshot, run, "cancelled", { reason });
}

export function cancel(services: Services, actor: Actor, request: RunRequest): Promise<Run> {
  return changeRun(services, actor, request, { action: "cancel" }, ({ snapshot }, run) => {
    if (run.state === "cancelled") return;
    if (isFinalRun(run.state))
      throw new Refusal("conflict", `This run of ${run.pipeline} has already ended: ${run.state}.`);
    cancelOpenRun(snapshot, run, request.why);
  });
}

/**
 * Cancels what is left of a progress message's runs in one transaction, so that none starts in the place of another.
 * Runs that are not the actor's to cancel are spared.
 */
export function cancelFollowed(
  services: Services,
  actor: Actor,
  key: string,
): Promise<{ cancelled: Run[]; spared: Run[] }> {
  const { settings } = services.project;
  return services.engine.transact(async (batch) => {
    const { snapshot } = batch;
    const open = await batch.queryRuns(
      `select runs.* from progress_runs join runs on runs.id = run_id
       where key = $1 and finished_at is null and stopping is distinct from 'cancelled' order by position`,
      [key],
    );
    if (!open[0]) throw new Refusal("conflict", "Nothing there is left to cancel.");
    const mayCancel = (run: Run): boolean => isAllowed(settings, actor, changeTo(snapshot, run));
    const [cancelled, spared] = [open.filter(mayCancel), open.filter((run) => !mayCancel(run))];
    if (cancelled.length === 0) authorize(settings, actor, changeTo(snapshot, open[0]));
    await batch.loadAllTasks(cancelled.filter((run) => run.state === "running"));
    for (const run of cancelled) cancelOpenRun(snapshot, run);
    for (const [subject, runs] of groupedBy(cancelled, (run) => run.pipeline)) {
      const entry = {
        action: "cancel",
        subject,
        runId: runs[0]!.id,
        detail: { ...auditedRuns(runs), runs: runs.length },
      };
      batch.gather(recordAudit, { ...entry, at: snapshot.now, actor });
    }
    return { cancelled, spared };
  });
}
