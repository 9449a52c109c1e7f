import { auditedRuns, recordAudit } from "../../scheduler/tables/audit.ts";
import { type Action, authorize } from "../../model/permissions.ts";
import type { Batch } from "../../scheduler/engine/batch.ts";
import type { Snapshot } from "../../scheduler/rules/snapshot.ts";
import type { Actor } from "../../model/actor.ts";
import type { JsonObject } from "../../model/json.ts";
import type { Run } from "../../model/run.ts";
import type { Services } from "../../services.ts";
import { noSuchRun } from "./runs.ts";

export interface RunRequest {
  runId: number;
  why?: string | undefined;
}

/** The pipeline's owners of today decide, unless it has been removed. */
export function changeTo(snapshot: Snapshot, run: Run): Action {
  return {
    kind: "run",
    pipeline: snapshot.catalog.pipelines.get(run.pipeline) ?? snapshot.graph(run).pipeline,
  };
}

/** A person's change to one run, with its tasks loaded: checked, made and audited in one transaction. */
export function changeRun(
  services: Services,
  actor: Actor,
  { runId, why }: RunRequest,
  audit: { action: string; detail?: JsonObject },
  change: (batch: Batch, run: Run) => void | Promise<void>,
): Promise<Run> {
  return services.engine.transact(async (batch) => {
    const { snapshot } = batch;
    const [run] = await batch.loadRuns([runId]);
    if (!run) throw noSuchRun(runId);
    authorize(services.project.settings, actor, changeTo(snapshot, run));
    await batch.loadAllTasks([run]);
    await change(batch, run);
    const detail = { ...auditedRuns([run]), ...audit.detail };
    batch.gather(recordAudit, {
      ...audit,
      detail,
      at: snapshot.now,
      actor,
      subject: run.pipeline,
      runId,
      why,
    });
    return run;
  });
}
