import { displacement, type Evidence, executionsOf, taskKey } from "../evidence.ts";
import { type Misdeed, MISDEEDS, SHAPES, shapeOf } from "../project/shapes.ts";

/** A failure is a task's own doing, or was planned. So no task fails for an outage, a neighbour or its worker's lack. */
export function* failuresAreEarned({ failures, runs }: Evidence): Generator<string> {
  for (const { runId, task, attempt, error } of failures) {
    const { pipeline = "" } = runs.get(runId) ?? {};
    const { does = "" } = shapeOf({ pipeline, task }) ?? {};
    const isLoad = pipeline in SHAPES || pipeline === "shell" || pipeline === "remote";
    const planned =
      does === "fail" ||
      does in MISDEEDS ||
      (["fail-once", "leak"].includes(does) && attempt === 1) ||
      SHAPES[pipeline]?.options?.timeout !== undefined;
    // Whether a loss was earned is for `attemptsAreNotWasted` to say.
    if (isLoad && !planned && !error.startsWith("Outcome unknown"))
      yield `run ${runId} (${pipeline}) ${task} failed for no fault of its own: ${error}`;
  }
}

export function* misdeedsArePinned(evidence: Evidence): Generator<string> {
  for (const run of evidence.runs.values()) {
    if (!(run.pipeline in MISDEEDS)) continue;
    const error = evidence.tasks.get(`${run.id} misbehave`)?.error ?? "";
    const last = executionsOf(evidence, run, "misbehave").at(-1);
    const mayBeLost = error.startsWith("Outcome unknown") && (!last || displacement(evidence, last));
    if (!MISDEEDS[run.pipeline as Misdeed].test(error) && !mayBeLost)
      yield `run ${run.id} (${run.pipeline}) does not name its misdeed: ${error}`;
  }
}

/** Code that never stops by itself is dead before its task is said to have ended, or else once its worker is back. */
export function* codeIsEnded(evidence: Evidence): Generator<string> {
  for (const execution of evidence.executions) {
    const { alive, task, pipeline } = execution;
    if (alive === undefined) continue;
    const [after] = evidence.attempts.get(taskKey(execution, "after")) ?? [];
    const what = `${taskKey(execution, task)} (${pipeline})`;
    if (alive > evidence.restedAt) yield `${what} is still running`;
    else if (after && alive > after.began && !displacement(evidence, execution, after))
      yield `${what} ran on after its task had ended`;
  }
}

/** A restart with older definitions takes no newer ones away. */
export function* definitionsGoForward(evidence: Evidence): Generator<string> {
  for (const { pipeline, run, edition } of evidence.load.accepted) {
    const stored = evidence.runs.get(run);
    if (pipeline !== "growing" || stored?.state !== "succeeded") continue;
    if (executionsOf(evidence, stored, `step${edition}`).length === 0)
      yield `run ${run} lacks the task that edition ${edition} had added`;
  }
}
