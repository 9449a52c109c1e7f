import { moveRun } from "../engine/rules/run-state.ts";
import { stopRun } from "../engine/rules/run-tasks.ts";
import type { Actor } from "../model/actor.ts";
import { Refusal } from "../model/errors.ts";
import { isFinalRun, type Run } from "../model/run.ts";
import type { Services } from "../services.ts";
import { changeRun, type RunRequest } from "./change-run.ts";

/** The run stays `running` until its work has really stopped and its clean-up tasks have run. */
export function cancel(services: Services, actor: Actor, request: RunRequest): Promise<Run> {
  return changeRun(services, actor, request, { action: "cancel" }, ({ snapshot }, run) => {
    if (run.state === "cancelled") return;
    if (isFinalRun(run.state))
      throw new Refusal("conflict", `This run of ${run.pipeline} has already ended: ${run.state}.`);
    const reason = request.why ? `Cancelled: ${request.why}` : "Cancelled on request.";
    if (run.state === "running") stopRun(snapshot, run, "cancelled", { reason });
    else moveRun(snapshot, run, "cancelled", { reason });
  });
}
