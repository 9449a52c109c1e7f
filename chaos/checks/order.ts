import { type Evidence, type Execution, grouped, taskKey } from "../evidence.ts";
import { SHAPES } from "../project/shapes.ts";

/** Each task began after its parents had ended, and was handed the results of their last attempts. */
export function* tasksFollowParents({ executions, attempts }: Evidence): Generator<string> {
  for (const execution of executions) {
    const key = taskKey(execution, execution.task);
    for (const need of SHAPES[execution.pipeline]!.tasks[execution.task]!.needs ?? []) {
      const parent = attempts.get(taskKey(execution, need))?.at(-1);
      if (parent?.threw !== false || parent.ended! > execution.began)
        yield `${key} began before ${need} had ended`;
      else if (execution.inputs[need] !== parent.id) yield `${key} was handed an outdated result of ${need}`;
    }
  }
}

/** No run began before its parents had succeeded, and its last generation began after their last. */
export function* runsFollowParents({ executions, runs }: Evidence): Generator<string> {
  const slotted = executions.filter(({ slot }) => slot);
  const bySlot = grouped(slotted, ({ pipeline, partition, slot }) => `${pipeline} ${partition} ${slot}`);
  const isLatest = ({ run, generation }: Execution): boolean => runs.get(run)?.generation === generation;
  for (const child of slotted) {
    for (const name of SHAPES[child.pipeline]!.options?.after ?? []) {
      const lastTask = Object.keys(SHAPES[name]!.tasks).at(-1);
      const ends = (bySlot.get(`${name} ${child.partition} ${child.slot}`) ?? []).filter(
        (parent) => parent.task === lastTask && parent.threw === false && parent.ended! <= child.began,
      );
      if (ends.length === 0) yield `${taskKey(child, child.task)} began before ${name} had succeeded`;
      else if (isLatest(child) && !ends.some(isLatest))
        yield `${taskKey(child, child.task)} read an old ${name}`;
    }
  }
}
