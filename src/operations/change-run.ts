import { recordAudit } from "../access/audit.ts";
import { authorize } from "../access/permissions.ts";
import type { Batch } from "../engine/batch.ts";
import type { Actor } from "../model/actor.ts";
import type { JsonObject } from "../model/json.ts";
import type { Run } from "../model/run.ts";
import type { Services } from "../services.ts";
import { noSuchRun } from "./runs.ts";

export interface RunRequest {
  runId: number;
  why?: string | undefined;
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
    const pipeline = snapshot.catalog.pipelines.get(run.pipeline) ?? snapshot.graph(run).pipeline;
    authorize(services.project.settings, actor, { kind: "run", pipeline });
    await batch.loadAllTasks([run]);
    await change(batch, run);
    batch.gather(recordAudit, { ...audit, at: snapshot.now, actor, subject: run.pipeline, runId, why });
    return run;
  });
}
