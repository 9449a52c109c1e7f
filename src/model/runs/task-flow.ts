// Which tasks run, given how others ended. The scheduler and `tryPipeline` both go by these rules.
import { type Graph, type TaskDefinition, withDescendants } from "../pipeline.ts";
import type { Task, TaskState } from "../task.ts";
import { definedName, isItem } from "./items.ts";

type Upstream = Task["upstream"];
export type EndedTask = Pick<Task, "name" | "state" | "attempts" | "upstream" | "warned">;

/** The job of a turn that works out a task's `when` or `forEach`. No registered type can have this name. */
export const FLOW_JOB = "(flow)";

/** A map does no work of its own, and nor does a task until its condition has held, so neither takes a place. */
export function definitionOf({ tasks }: Graph, task: Pick<Task, "name" | "passed">): TaskDefinition {
  const definition = tasks.get(definedName(task.name))!;
  if (definition.forEach === undefined && definition.when === undefined) return definition;
  const ofItem = isItem(task.name);
  const follows = definition.follows !== undefined;
  // `if` and `when` decide for a whole map or, if it follows another, for each item.
  const decides = follows === ofItem;
  const when = decides ? definition.when : undefined;
  const forEach = ofItem ? undefined : definition.forEach;
  if (forEach === undefined && (when === undefined || task.passed)) return definition;
  return {
    ...definition,
    job: { type: FLOW_JOB, settings: [when ?? null, forEach ?? null] },
    when,
    forEach,
    if: decides ? definition.if : "success",
    inputs: {},
    env: {},
    retries: 0,
    timeout: undefined,
    concurrency: undefined,
    rate: undefined,
    pool: undefined,
  };
}

export function didFail(state: TaskState): boolean {
  return state !== "succeeded" && state !== "skipped";
}

/** What a task has heard from upstream before any of its needs has ended. */
export function firstUpstream({ needs }: TaskDefinition): Upstream {
  return needs.length === 0 ? "succeeded" : "skipped";
}

/** The same once another task that it waits for has ended. A clean-up heeds only whether a set-up ran. */
export function upstreamAfter(task: TaskDefinition, upstream: Upstream, ended: EndedTask): Upstream {
  if (task.cleansUp) {
    const ran = ended.attempts > 0 || ended.state === "succeeded";
    return ran && task.cleansUp.includes(ended.name) ? "succeeded" : upstream;
  }
  const forgiven = ended.warned && task.if !== "failure";
  if (upstream === "failed" || (didFail(ended.state) && !forgiven)) return "failed";
  if (ended.state === "skipped") return ended.upstream === "nothing-to-do" ? ended.upstream : upstream;
  return upstream === "skipped" && task.needs.includes(ended.name) ? "succeeded" : upstream;
}

/** What becomes of a task once all that it waits for has ended. */
export function fateOf(task: TaskDefinition, upstream: Upstream): "run" | "skipped" | "upstream_failed" {
  const wanted = task.if === "failure" ? "failed" : "succeeded";
  if (task.if === "always" || upstream === wanted) return "run";
  return upstream === "failed" ? "upstream_failed" : "skipped";
}

/** What becomes of an item of a map that follows another, once the same item of that one has ended. */
export function fateOfItem(task: TaskDefinition, followed: EndedTask): ReturnType<typeof fateOf> {
  return fateOf(task, upstreamAfter(task, "skipped", { ...followed, name: task.follows! }));
}

/** Whether a rerun may leave the task as it is. One that a person skipped was not decided by any rule, so it runs. */
function isSettled({ when }: TaskDefinition, task: Task | undefined): boolean {
  if (task?.state === "skipped") return when !== undefined || task.readyAt === null;
  return task !== undefined && (task.state === "succeeded" || task.warned);
}

/** Whether this is a set-up on which a clean-up has begun. */
export function isUndone({ setUps }: Graph, tasks: ReadonlyMap<string, Task>, name: string): boolean {
  return setUps.get(name)?.cleanUps.some((cleanUp) => (tasks.get(cleanUp)?.attempts ?? 0) > 0) ?? false;
}

/**
 * What a run still has to do, given its tasks so far and those that someone `asked` to repeat. `changed` are the tasks
 * whose results are new to those below them. The others of `toRun` are set-ups, clean-ups and turns, which repeat no other work.
 */
export function tasksToRun(
  graph: Graph,
  tasks: ReadonlyMap<string, Task>,
  asked: (name: string) => boolean = () => false,
): { toRun: Set<string>; changed: Set<string> } {
  const { pipeline, tasks: definitions, setUps, turns } = graph;
  const isOpen = (name: string): boolean => !isSettled(definitions.get(name)!, tasks.get(name));
  const changed = withDescendants(pipeline, (name) => {
    if (asked(name) || !tasks.has(name)) return true;
    // The rerun has already reset whatever had to follow it.
    if (turns.has(name) && tasks.get(name)!.state === "pending") return false;
    if (isOpen(name)) return !setUps.has(name);
    const { needs, if: condition } = definitions.get(name)!;
    return condition !== "success" && needs.some(isOpen);
  });
  const toRun = new Set(changed);
  for (let size = -1; size < toRun.size;) {
    size = toRun.size;
    for (const [name, { users, cleanUps }] of setUps) {
      const used = users.some((user) => toRun.has(user));
      if (isOpen(name) || (used && isUndone(graph, tasks, name))) toRun.add(name);
      if (used || toRun.has(name)) for (const cleanUp of cleanUps) toRun.add(cleanUp);
    }
    for (const [name, below] of turns)
      if (isOpen(name) || below.some((other) => toRun.has(other))) toRun.add(name);
  }
  return { toRun, changed };
}
