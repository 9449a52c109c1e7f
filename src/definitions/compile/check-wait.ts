import { parseDuration } from "../../model/calendar/typed-dates.ts";
import { DAY } from "../../model/clock.ts";
import type { JsonObject } from "../../model/json.ts";
import type { Pipeline, TaskDefinition } from "../../model/pipeline.ts";
import {
  awaitedBy,
  idleTargetsOf,
  makesChecks,
  onTimeoutOf,
  pipelinesCalled,
  timeOf,
  WAIT_JOB,
} from "../../model/runs/wait.ts";
import { didYouMean } from "../../model/text/suggest.ts";
import { durationText } from "../../model/text/words.ts";
import type { Path, ReportProblem } from "../source.ts";

/** What never comes must not be checked for ever with nobody told. */
const LONGEST_WAIT = 7 * DAY;

/** Checks how a wait fits its task's other keys, and gives it a timeout if it needs one. */
export function checkWait(task: TaskDefinition, report: ReportProblem): TaskDefinition {
  const { timeout = Infinity, forEach } = task;
  if ((parseDuration(timeOf(task) ?? "") ?? 0) >= timeout)
    report([WAIT_JOB], `It would always time out: the task's "timeout" is ${durationText(timeout)}.`);
  if (forEach !== undefined && onTimeoutOf(task) === "skip-run")
    report([WAIT_JOB, "onTimeout"], 'One item cannot end the run. With "forEach", use skip.');
  if (forEach !== undefined && idleTargetsOf(task).length > 0)
    report(
      [WAIT_JOB, "idle"],
      'A turn is the whole run\'s. Wait in a task without "forEach", and let the map need it.',
    );
  return makesChecks(task) ? { ...task, timeout: task.timeout ?? LONGEST_WAIT } : task;
}

/** Checks the pipelines that a pipeline's waits name. */
export function checkWaitedFor(
  pipeline: Pipeline,
  known: Pipeline[],
  report: ReportProblem,
  onMissing: (path: Path, name: string, message: string) => void,
): void {
  function find(path: Path, target: string): Pipeline | undefined {
    const [found] = pipelinesCalled(target, known);
    if (found) return found;
    const names = known.flatMap(({ name, tags = [] }) => [name, ...tags.map((tag) => `tag:${tag}`)]);
    onMissing(path, target, `There is no pipeline "${target}".${didYouMean(target, names)}`);
    return undefined;
  }
  for (const task of pipeline.tasks) {
    for (const target of idleTargetsOf(task)) find(["tasks", task.name, WAIT_JOB, "idle"], target);
    const after = awaitedBy(task);
    const path = ["tasks", task.name, WAIT_JOB, "after"];
    const parent = after && isPlain(after.pipeline) && find(path, after.pipeline);
    const problem = parent && awaitedProblem(after, pipeline, parent);
    if (problem) report(path, problem);
  }
}

function isPlain(value: unknown): value is string {
  return typeof value === "string" && !value.includes("{{");
}

function awaitedProblem(
  { task, partition, offset, at }: JsonObject,
  child: Pipeline,
  parent: Pipeline,
): string | undefined {
  const tasks = parent.tasks.map(({ name }) => name);
  if (isPlain(task) && !tasks.includes(task))
    return `${parent.name} has no task "${task}".${didYouMean(task, tasks)}`;
  if (partition !== undefined && !parent.partitions) return `${parent.name} is not partitioned.`;
  if (
    partition === undefined &&
    parent.partitions &&
    child.partitions &&
    parent.partitions !== child.partitions
  )
    return `${parent.name} is partitioned by ${parent.partitions} and this by ${child.partitions}, so name a "partition".`;
  if (parent === child && !offset && at === undefined && partition === undefined)
    return 'It would wait for its own run. For the previous one, add "offset: -1".';
  // One with parents may get its slots from a project that is out of sight.
  if (!parent.schedule && !parent.period && parent.after.length === 0)
    return `${parent.name} is ad hoc, so it has no run for a period. To wait until it is not running, use "idle".`;
  return undefined;
}
