import { setTimeout as sleep } from "node:timers/promises";
import { types } from "node:util";
import type { TurnResult } from "../../scheduler/index.ts";
import type { TaskContext } from "../../definitions/task-context.ts";
import { SECOND } from "../../model/clock.ts";
import { PermanentError } from "../../model/errors.ts";
import type { Project } from "../../definitions/project.ts";
import { isUnavailable } from "../../platform/storage/database.ts";
import { failure, resultOf, thrownReport } from "./reports.ts";
import type { Turn } from "./turn.ts";

// A function cannot be killed. One that ignores its signal for this long is left behind, and its writes are refused.
const STOP_GRACE = 5 * SECOND;
const ABANDONED = Symbol("abandoned");

async function abandoned(turn: Turn): Promise<typeof ABANDONED> {
  await turn.whenStopped();
  await sleep(STOP_GRACE, undefined, { ref: false });
  return ABANDONED;
}

/** What a task's function returned, as its output. Throws for a failure that JSON would turn into a harmless `{}`. */
async function outputOf(returned: unknown): Promise<unknown> {
  const result = await returned;
  if (typeof result !== "object" || result === null) return result;
  if (result instanceof Error) throw result;
  if (types.isGeneratorObject(result)) {
    throw new PermanentError(
      "The function is a generator, so none of it ran. Make it a plain or async function.",
    );
  }
  if (Symbol.toStringTag in result && result[Symbol.toStringTag] === "Response") {
    const { ok, status } = result as unknown as Response;
    if (!ok) throw new Error(`The function returned a reply with HTTP ${status}.`);
  }
  // `cities.map(load)` without `Promise.all`: the work is still going on.
  if (ArrayBuffer.isView(result) || !Object.values(result).some(types.isPromise)) return result;
  const members = await Promise.allSettled(Object.values(result));
  const values = members.map((member) => {
    if (member.status === "rejected") throw member.reason;
    return member.value as unknown;
  });
  return Array.isArray(result)
    ? values
    : Object.fromEntries(Object.keys(result).map((key, index) => [key, values[index]]));
}

/** One attempt at a code task. */
export async function runCode(
  turn: Turn,
  project: Project,
  ownVersion: string | undefined,
  context: TaskContext,
): Promise<TurnResult> {
  const { run, task } = turn.claim;
  const code = project.code.get(run.pipeline)?.get(task.name);
  if (!code)
    return failure(
      turn.redactor,
      `No worker has the code of "${task.name}" any more. A rerun takes the newest definition.`,
    );
  if (ownVersion !== run.version) {
    context.log(
      `No worker has the version this run started with (${run.version}), so "${task.name}" runs as it is in ${ownVersion}.`,
    );
  }
  let report: TurnResult | undefined;
  try {
    const output = turn.stopped ? undefined : await Promise.race([outputOf(code(context)), abandoned(turn)]);
    if (output === ABANDONED)
      context.log("The function ignored its signal, and may still be running on this worker.");
    report = resultOf(turn.redactor, { state: "succeeded", output });
  } catch (error) {
    if (error instanceof Error && !(error instanceof PermanentError) && error.stack) context.log(error.stack);
    // Our own database's outage is no fault of the task's, so one that can be repeated keeps its retries.
    const restarts = isUnavailable(error) && turn.claim.definition.idempotent;
    report = restarts ? { kind: "lost", adopts: false } : thrownReport(turn.redactor, error);
  }
  // A function that was told to stop may return early, which is no success.
  if (!turn.stopped) return report;
  return turn.stopped === "cancel" || turn.stopped === "timeout"
    ? { kind: "stopped" }
    : { kind: "lost", adopts: false };
}
