import type { Batch } from "../../scheduler/engine/batch.ts";
import { moveRun } from "../../scheduler/rules/run-state.ts";
import { stopRun } from "../../scheduler/rules/run-tasks.ts";
import { endTask } from "../../scheduler/rules/task-state.ts";
import { markDependantsStale } from "../../scheduler/engine/staleness.ts";
import type { Actor } from "../../model/actor.ts";
import { Refusal } from "../../model/errors.ts";
import type { Run } from "../../model/run.ts";
import { isFinalTask } from "../../model/task.ts";
import { restoreEdges } from "../../scheduler/tables/edges.ts";
import type { Services } from "../../services.ts";
import { changeRun, type RunRequest } from "./change-run.ts";
import { findName } from "../../model/grammar/names.ts";

export interface MarkRequest extends RunRequest {
  state: "succeeded" | "failed" | "skipped";
  /** One task rather than the whole run. */
  task?: string | undefined;
}

async function markRun(batch: Batch, run: Run, { state }: MarkRequest, reason: string): Promise<void> {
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
function markTask(
  { snapshot }: Batch,
  run: Run,
  { state }: MarkRequest,
  typed: string,
  reason: string,
): void {
  const name = findName(typed, snapshot.graph(run).tasks.keys(), `task in ${run.pipeline} called`);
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
  if (run.stale) return refuse("belongs to a stale run. Rerun it, or mark the whole run.");
  snapshot.editTask(task, { state, error: null });
  snapshot.editRun(run, { rerunFrom: null, origin: "rerun" });
  snapshot.agenda.resets.add(run);
}

/** Sets an outcome by hand, for work that was done or undone outside Signalbox. */
export function mark(services: Services, actor: Actor, request: MarkRequest): Promise<Run> {
  const { state, task, why } = request;
  const reason = `Marked ${state} by hand${why ? `: ${why}` : "."}`;
  return changeRun(
    services,
    actor,
    request,
    { action: "mark", detail: { state, task: task ?? null } },
    (batch, run) =>
      task === undefined ? markRun(batch, run, request, reason) : markTask(batch, run, request, task, reason),
  );
}
