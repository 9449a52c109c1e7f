import { authorize } from "../../model/permissions.ts";
import { runLabel } from "../../model/calendar/labels.ts";
import { loadRuns } from "../../scheduler/tables/runs/load.ts";
import type { Reason } from "../../scheduler/explain/reason.ts";
import { Explainer, stateText } from "../../scheduler/explain/runs.ts";
import type { Actor } from "../../model/actor.ts";
import type { Run } from "../../model/run.ts";
import type { Services } from "../../services.ts";
import { noSuchRun } from "./runs.ts";

export interface Explanation {
  run: Run;
  /** Such as "viewership-report (5 Mar) is blocked." */
  summary: string;
  causes: Reason[];
}

/** What a run waits for, or why it ended as it did, down to the root cause. */
export async function why(
  services: Services,
  actor: Actor,
  { runId }: { runId: number },
): Promise<Explanation> {
  authorize(services.project.settings, actor, { kind: "read" });
  const [run] = await loadRuns(services.db, [runId]);
  if (!run) throw noSuchRun(runId);
  const causes = await new Explainer(services, await services.engine.catalog()).causesOf(run);
  const notes = `${run.partial ? ", without some of its parents' slots" : ""}${run.stale ? ", and is stale" : ""}`;
  return { run, summary: `${runLabel(run)} ${stateText(run)}${notes}.`, causes };
}
