import { type Edge, type RunState, type SkipKind, type PipelinePartition, isFinalRun } from "../run.ts";
import type { Catalog } from "../catalog.ts";
import { ruleAt } from "../calendar/timetable.ts";
import { dateIn } from "../calendar/zones.ts";
import { FRESH } from "../slot.ts";
import { runLabel, runWhen } from "../calendar/labels.ts";

/** An edge with the present facts of its parent, which are null while there is none. */
export interface EdgeWithParent extends Edge {
  state: RunState | null;
  skip: SkipKind | null;
  stale: boolean | null;
  priority: number | null;
  reason: string | null;
}

/** `before-start` and `retired` are waived: the child runs without that parent. */
export type EdgeStatus = "met" | "unmet" | "blocking" | "before-start" | "retired";

type Parent = Pick<EdgeWithParent, "parentPipeline" | "parentPartition" | "optional" | "state" | "skip">;

/** What a parent's state means to its children: they may go on, are blocked, or wait. */
export function standingOf(state: RunState): "good" | "bad" | "open" {
  if (state === "succeeded") return "good";
  return state === "blocked" || isFinalRun(state) ? "bad" : "open";
}

export function edgeStatus(catalog: Catalog, child: PipelinePartition, edge: Parent): EdgeStatus {
  const { parentPipeline, parentPartition, state, skip } = edge;
  if (state === "succeeded") return "met";
  const skippedOwnPast = parentPipeline === child.pipeline && state === "skipped";
  if (state === null ? edge.optional : skip === "before-start" || skippedOwnPast) return "before-start";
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

/** The parent in words, whether it exists yet or not. */
export function parentText(catalog: Catalog, edge: EdgeWithParent): string {
  const { parentPipeline: pipeline, parentPartition: partition, parentSlot: slot } = edge;
  const timetable = catalog.timetableOf(pipeline, partition);
  const { zone = "UTC", cadence = null } = (timetable && ruleAt(timetable, slot)) ?? {};
  const parent = { pipeline, partition, slot, zone, cadence, date: dateIn(slot, zone) };
  if (edge.parentKey !== FRESH) return runLabel(parent);
  return `a run of ${pipeline}${partition && ` (${partition})`} from ${runWhen({ ...parent, cadence: "intraday" })} or later`;
}
