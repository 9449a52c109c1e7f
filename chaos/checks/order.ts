import { isDeepStrictEqual } from "node:util";
import { MINUTE, SECOND } from "../../src/model/clock.ts";
import { type Evidence, type Execution, grouped, outputFor, taskKey } from "../evidence.ts";
import { namesOf, SHAPES, shapeOf } from "../project/shapes.ts";

/** Each task began after its parents had ended, and was handed the results of their last attempts. */
export function* tasksFollowParents(evidence: Evidence): Generator<string> {
  for (const execution of evidence.executions) {
    const key = taskKey(execution, execution.task);
    const { needs = [], flow } = shapeOf(execution)!;
    // These run whatever became of their parents, and have checks of their own.
    if (flow?.if || flow?.cleansUp) continue;
    for (const need of needs) {
      const names = namesOf(need, SHAPES[execution.pipeline]!.tasks[need]!);
      const parents = names.map((name) => evidence.attempts.get(taskKey(execution, name))?.at(-1));
      if (parents.some((parent) => parent?.threw !== false || parent.ended! > execution.began))
        yield `${key} began before ${need} had ended`;
      else if (!isDeepStrictEqual(execution.inputs[need] ?? null, outputFor(evidence, execution, need)))
        yield `${key} was handed an outdated result of ${need}`;
    }
  }
}

/** No run began before its parents had succeeded, and its last generation began after their last. */
export function* runsFollowParents({ executions, runs }: Evidence): Generator<string> {
  const slotted = executions.filter(({ slot }) => slot);
  const byPipeline = grouped(slotted, ({ pipeline, partition }) => `${pipeline} ${partition}`);
  const isLatest = ({ run, generation }: Execution): boolean => runs.get(run)?.generation === generation;
  for (const child of slotted) {
    for (const after of SHAPES[child.pipeline]!.options?.after ?? []) {
      const { pipeline, task, fresh } = typeof after === "string" ? { pipeline: after } : after;
      const awaited = task ?? Object.keys(SHAPES[pipeline]!.tasks).at(-1);
      const serves = ({ slot }: Execution): boolean =>
        fresh ? Date.parse(slot!) >= Date.parse(child.slot!) - parseInt(fresh) * MINUTE : slot === child.slot;
      const ends = (byPipeline.get(`${pipeline} ${child.partition}`) ?? []).filter(
        (parent) =>
          serves(parent) && parent.task === awaited && parent.threw === false && parent.ended! <= child.began,
      );
      const key = `${taskKey(child, child.task)} (${child.pipeline})`;
      if (ends.length === 0) yield `${key} began before ${pipeline} had succeeded`;
      else if (isLatest(child) && !ends.some(isLatest)) yield `${key} read an old ${pipeline}`;
    }
  }
}

/** By this machine's true clock, which is also the database's. */
export function* slotsAreAwaited({ executions, epoch }: Evidence): Generator<string> {
  for (const { slot, began, run, pipeline } of executions) {
    if (slot && Date.parse(slot) > epoch + began + SECOND)
      yield `run ${run} (${pipeline}) began before its slot, ${slot}`;
  }
}
