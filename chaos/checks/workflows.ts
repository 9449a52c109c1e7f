import { isDeepStrictEqual } from "node:util";
import { displacement, type Evidence, executionsOf, outputFor, taskKey } from "../evidence.ts";
import { SHAPES, shapeOf } from "../project/shapes.ts";

/** For the difference between the database's clock and a process's reading of it. */
const CLOCK_ERROR = 100;

export function* itemsMatchTheirList(evidence: Evidence): Generator<string> {
  for (const execution of evidence.executions) {
    const list = shapeOf(execution)!.flow?.forEach;
    if (!list) continue;
    const index = Number(/\[(\d+)\]$/.exec(execution.task)?.[1]);
    const items = outputFor(evidence, execution, list) as unknown[] | undefined;
    if (!execution.item || !isDeepStrictEqual(execution.item, items?.[index]))
      yield `${taskKey(execution, execution.task)} was handed an item that is not its own`;
  }
}

export function* conditionsDecide({ executions }: Evidence): Generator<string> {
  for (const execution of executions)
    if (shapeOf(execution)!.skipped) yield `${taskKey(execution, execution.task)} ran against its condition`;
}

/** What needs a wait begins only once its time has passed, or its flag is up. */
export function* waitsAreKept({ executions, attempts }: Evidence): Generator<string> {
  for (const execution of executions) {
    for (const need of shapeOf(execution)!.needs ?? []) {
      const { wait, needs = [] } = SHAPES[execution.pipeline]!.tasks[need]!;
      if (!wait) continue;
      const first = (task: string) => attempts.get(taskKey(execution, task))?.[0]?.began ?? Infinity;
      const due =
        typeof wait === "number"
          ? first(needs[0]!) + wait - CLOCK_ERROR
          : first(wait.flagOf) + SHAPES[execution.pipeline]!.tasks[wait.flagOf]!.sleep! - CLOCK_ERROR;
      if (execution.began < due) yield `${taskKey(execution, execution.task)} began before ${need} was over`;
    }
  }
}

/** It ran to its end if its set-up began, and only once the work in between had stopped. */
export function* cleanUpsRun(evidence: Evidence): Generator<string> {
  for (const run of evidence.runs.values()) {
    for (const [task, { flow, needs = [] }] of Object.entries(SHAPES[run.pipeline]?.tasks ?? {})) {
      const setUps = flow?.cleansUp?.flatMap((name) => executionsOf(evidence, run, name)) ?? [];
      if (setUps.length === 0) continue;
      const cleanUps = executionsOf(evidence, run, task);
      if (cleanUps.at(-1)?.threw !== false) {
        yield `run ${run.id} (${run.pipeline}) was set up, and never cleaned up`;
        continue;
      }
      for (const work of [...setUps, ...needs.flatMap((name) => executionsOf(evidence, run, name))]) {
        if ((work.ended ?? Infinity) > cleanUps[0]!.began && !displacement(evidence, work, cleanUps[0]))
          yield `run ${run.id} (${run.pipeline}) was cleaned up while ${work.task} was running`;
      }
    }
  }
}
