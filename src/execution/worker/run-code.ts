import { setTimeout as sleep } from "node:timers/promises";
import type { TurnResult } from "../../scheduler/index.ts";
import type { TaskContext, TaskFunction } from "../../definitions/task-context.ts";
import { SECOND } from "../../model/clock.ts";
import { PermanentError } from "../../model/errors.ts";
import { OWN_NOTE } from "../../model/task.ts";
import { outputOf } from "./code-output.ts";
import { isUnavailable } from "../../platform/storage/database.ts";
import { failure, resultOf, thrownReport } from "./reports.ts";
import type { Turn } from "./turn.ts";

// A function in this process cannot be killed. One that ignores its signal for this long is left behind.
const STOP_GRACE = 5 * SECOND;
const ABANDONED = Symbol("abandoned");

/** A task's function, with its context given. */
export type Code = () => Promise<unknown>;

async function abandoned(turn: Turn): Promise<typeof ABANDONED> {
  await new Promise<void>((resolve) => (turn.stopper.listener = resolve));
  await sleep(STOP_GRACE, undefined, { ref: false });
  return ABANDONED;
}

/** For Signalbox's own functions and those handed in as values, which run in the worker's process. */
export function inProcess(
  turn: Turn,
  code: TaskFunction | undefined,
  context: TaskContext,
): Code | undefined {
  if (!code) return undefined;
  return async () => {
    const output = await Promise.race([outputOf(code(context)), abandoned(turn)]);
    if (output !== ABANDONED) return output;
    return context.log(
      `${OWN_NOTE}The function ignored its signal, and may still be running on this worker.`,
    );
  };
}

/** One attempt at a code task. */
export async function runCode(
  turn: Turn,
  code: Code | undefined,
  ownVersion: string | undefined,
): Promise<TurnResult> {
  const { run, task } = turn.claim;
  if (!code)
    return failure(
      turn.redactor,
      `No worker has the code of "${task.name}" any more. A rerun takes the newest definition.`,
    );
  if (ownVersion !== run.version) {
    turn.log.write(
      `${OWN_NOTE}No worker has the version this run started with (${run.version}), so "${task.name}" runs as it is in ${ownVersion}.\n`,
    );
  }
  let report: TurnResult | undefined;
  try {
    const output = turn.stopped ? undefined : await code();
    report = resultOf(turn.redactor, { state: "succeeded", output });
  } catch (error) {
    if (error instanceof Error && !(error instanceof PermanentError) && error.stack)
      turn.log.write(`${error.stack}\n`);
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
