import { type Edge, type RunState, type SkipKind, type PipelinePartition, isFinalRun } from "../run.ts";
import type { Catalog } from "../catalog.ts";
import { ruleAt } from "../calendar/timetable.ts";
import { dateIn } from "../calendar/zones.ts";
import { isClosedTo } from "../partition.ts";
import { FRESH } from "../slot.ts";
import { runLabel, runWhen } from "../calendar/labels.ts";
import type { TaskDefinition } from "../pipeline.ts";
import { some } from "../text/words.ts";

/** An edge with the present facts of its parent, which are null while there is none. With `tasks`, the state is theirs. */
export interface EdgeWithParent extends Edge {
  state: RunState | null;
  skip: SkipKind | null;
  stale: boolean | null;
  priority: number | null;
  reason: string | null;
}

/** `before-start`, `retired` and `nothing-to-do` are waived: the child runs without that parent. */
export type EdgeStatus = "met" | "unmet" | "blocking" | "before-start" | "retired" | "nothing-to-do";

type Parent = Pick<EdgeWithParent, "parentPipeline" | "parentPartition" | "optional" | "state" | "skip"> &
  Partial<Pick<EdgeWithParent, "parentKey">>;

/** What a parent's state means to its children: they may go on, are blocked, or wait. */
export function standingOf(state: RunState): "good" | "bad" | "open" {
  if (state === "succeeded") return "good";
  return state === "blocked" || isFinalRun(state) ? "bad" : "open";
}

export function hadNothingToDo({ state, skip }: Pick<EdgeWithParent, "state" | "skip">): boolean {
  return state === "skipped" && skip === "nothing-to-do";
}

/** The parent runs for a key that is still being prepared, so what it has made is not for this child to read. */
export function isKeptFrom(catalog: Catalog, child: PipelinePartition, edge: Parent): boolean {
  const set = catalog.pipelines.get(edge.parentPipeline)?.partitions;
  return set !== undefined && isClosedTo(catalog.partition(set, edge.parentPartition), child.pipeline);
}

export function edgeStatus(catalog: Catalog, child: PipelinePartition, edge: Parent): EdgeStatus {
  const { parentPipeline, parentPartition, state, skip } = edge;
  // As with a key that does not exist: a later run may be fresh enough, but no later run fills a window.
  if (isKeptFrom(catalog, child, edge)) return edge.parentKey === FRESH ? "unmet" : "before-start";
  if (state === "succeeded") return "met";
  const skippedOwnPast = parentPipeline === child.pipeline && state === "skipped";
  if (state === null ? edge.optional : skip === "before-start" || skippedOwnPast) return "before-start";
  if (hadNothingToDo(edge)) return "nothing-to-do";
  if (parentPartition !== child.partition) {
    const set = catalog.pipelines.get(parentPipeline)?.partitions;
    // A run that was skipped while its partition was retired stays waived after the partition is active again.
    if (skip === "retired" || (set !== undefined && catalog.partition(set, parentPartition)?.retiredAt))
      return "retired";
  }
  return state !== null && standingOf(state) === "bad" ? "blocking" : "unmet";
}

/** Whether the child cannot start until this parent has succeeded. */
export function isStillNeeded(catalog: Catalog, child: PipelinePartition, edge: Parent): boolean {
  const status = edgeStatus(catalog, child, edge);
  return status === "unmet" || status === "blocking";
}

/** Whether some pipeline's `after` names this task of the parent or, with none given, any of its tasks. */
export function isAwaited(catalog: Catalog, parent: string, name?: string): boolean {
  return catalog
    .dependantsOf(parent)
    .some(({ after }) =>
      after.some(({ pipeline, task }) => pipeline === parent && task && task === (name ?? task)),
    );
}

/** The tasks that an edge names, and all that those need. */
export function tasksAbove(tasks: Pick<TaskDefinition, "name" | "needs">[], named: string[]): Set<string> {
  const found = new Set(named);
  for (const { name, needs } of tasks.toReversed())
    if (found.has(name)) for (const need of needs) found.add(need);
  return found;
}

/** What the child needs in words: the parent run, whether it exists yet or not, or some of its tasks. */
export function parentText(catalog: Catalog, edge: EdgeWithParent): string {
  return tasksText(edge) + parentRunText(catalog, edge);
}

/** Goes before the parent's name. */
export function tasksText({ tasks }: Edge): string {
  return tasks ? `${tasks.length > 1 ? "tasks" : "task"} ${some(tasks)} of ` : "";
}

function parentRunText(catalog: Catalog, edge: EdgeWithParent): string {
  const { parentPipeline: pipeline, parentPartition: partition, parentSlot: slot } = edge;
  const timetable = catalog.timetableOf(pipeline, partition);
  const { zone = "UTC", cadence = null } = (timetable && ruleAt(timetable, slot)) ?? {};
  const parent = { pipeline, partition, slot, zone, cadence, date: dateIn(slot, zone) };
  if (edge.parentKey !== FRESH) return runLabel(parent);
  return `a run of ${pipeline}${partition && ` (${partition})`} from ${runWhen({ ...parent, cadence: "intraday" })} or later`;
}
