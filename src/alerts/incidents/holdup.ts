import { durationText } from "../../model/text/duration.ts";
import type { IncidentCause, Incident } from "../../model/incident.ts";
import type { Pause } from "../../model/pause.ts";
import type { Run } from "../../model/run.ts";
import { usual } from "../forecast/history.ts";
import type { RunStep } from "../forecast/steps.ts";

/** `error` is a sentence that stays true while the holdup lasts, so that it needs no edit each minute. */
type Holdup = Pick<Incident, "task" | "error" | "cause">;

function ofRunning({ tasks, history }: RunStep): Holdup {
  const open = tasks?.statuses ?? [];
  const task = ["running", "retrying", "queued"].flatMap(
    (state) => open.find((one) => one.state === state) ?? [],
  )[0];
  const said = (error: string, cause: IncidentCause): Holdup => ({ task: task?.name ?? "", error, cause });
  if (task?.state === "retrying")
    return said(`${task.name} has failed and is waiting to try again.`, "unknown");
  if (task?.parkedOn) return said(`${task.name} is waiting for a free place (${task.parkedOn}).`, "capacity");
  if (task?.state === "queued") return said(`No worker has taken ${task.name} yet.`, "capacity");

  const typical = usual(history.tasks.get(task?.name ?? "")?.work ?? history.work);
  const comparison = typical > 0 ? ` It usually takes ${durationText(typical)}.` : "";
  if (task?.waitingFor)
    return said(`${task.name} is waiting for ${task.waitingFor}.${comparison}`, "upstream");
  return said(`${task?.name ?? "It"} is still running.${comparison}`, "timeout");
}

/** Why the bottleneck is not done, or was not done in time. */
export function holdupOf(run: Run | undefined, step: RunStep | undefined, pause: Pause | undefined): Holdup {
  const said = (error: string, cause: IncidentCause): Holdup => ({ task: "", error, cause });
  if (run?.state === "succeeded") {
    if (run.generation > 1) return said("It was rerun and finished late.", "unknown");
    const took = run.startedAt
      ? `, after running for ${durationText(run.finishedAt!.getTime() - run.startedAt.getTime())}`
      : "";
    return said(`It finished late${took}.`, "timeout");
  }
  if (run?.state === "failed")
    return said("It failed, and its incident was closed without a rerun.", "unknown");
  const withReason = (text: string): string => `${text} ${run?.reason ?? ""}`.trim();
  if (run?.state === "cancelled" || run?.state === "skipped")
    return said(withReason(`It was ${run.state}.`), run.skip === "missed" ? "infrastructure" : "paused");
  if (pause) return said(`It is paused${pause.reason ? `: ${pause.reason}` : "."}`, "paused");
  if (run?.state === "running" && step) return ofRunning(step);
  if (!run || run.state === "scheduled")
    return said("It has not started, and too little time is left after it.", "timeout");
  return said(withReason("It has not started."), run.state === "queued" ? "capacity" : "upstream");
}
