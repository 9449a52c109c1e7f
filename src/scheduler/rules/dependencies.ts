import { runLabel } from "../../model/calendar/labels.ts";
import type { Catalog } from "../../model/catalog.ts";
import { type Edge, isUnstarted, type Run, type RunState } from "../../model/run.ts";
import { limitWait, mayGiveUp } from "./parent-timeout.ts";
import { moveRun } from "./run-state.ts";
import type { Snapshot } from "./snapshot.ts";
import {
  type EdgeWithParent,
  parentText,
  type EdgeStatus,
  edgeStatus,
  isKeptFrom,
} from "../../model/runs/dependencies.ts";

function edgeKey(edge: Edge): string {
  return `${edge.parentPipeline}/${edge.parentPartition}/${edge.parentKey}`;
}

function blockedText(catalog: Catalog, edge: EdgeWithParent): string {
  // A blocked parent's reason already names the root cause.
  if (edge.state === "blocked" && edge.reason) return edge.reason;
  const fate = edge.state === "failed" ? "failed" : `was ${edge.state}`;
  return `Blocked: ${parentText(catalog, edge)} ${fate}.${edge.reason ? ` ${edge.reason}` : ""}`;
}

/** Why a waived parent has no run. */
function absenceText(catalog: Catalog, run: Run, edge: EdgeWithParent): string {
  const set = catalog.pipelines.get(edge.parentPipeline)?.partitions;
  if (set !== undefined && edge.parentPartition === "") return `has no active ${set} to run for`;
  if (set !== undefined && !catalog.partition(set, edge.parentPartition))
    return `does not exist: there is no ${set} "${edge.parentPartition}"`;
  if (isKeptFrom(catalog, run, edge)) return `does not count: that ${set} has not been set up in full`;
  if (edge.state !== null) return "was skipped, having nothing to read";
  const timetable = catalog.timetableOf(edge.parentPipeline, edge.parentPartition);
  return timetable && edge.parentSlot < timetable.start
    ? "lies before that pipeline's start"
    : "was never scheduled: that pipeline had no slots then";
}

function hold(snapshot: Snapshot, run: Run, state: RunState, edge: EdgeWithParent, reason: string): void {
  const awaits = edgeKey(edge);
  if (run.state !== state || run.awaits !== awaits || run.reason !== reason) {
    moveRun(snapshot, run, state, { awaits, reason });
  }
}

/** Keeps an unstarted run blocked, whatever its parents do. */
export function holdRun(snapshot: Snapshot, run: Run): void {
  snapshot.editRun(run, { held: true });
  snapshot.agenda.reviews.add(run);
}

/** The parent run did all that it had to. */
function isComplete(status: EdgeStatus | undefined): boolean {
  return status === "met" || status === "nothing-to-do";
}

/** The index of an edge to a pipeline whose runs were all waived, which leaves nothing to read; or -1. */
function emptyParent(run: Run, edges: EdgeWithParent[], statuses: EdgeStatus[]): number {
  const read = new Set(
    edges.filter((_, index) => isComplete(statuses[index])).map((edge) => edge.parentPipeline),
  );
  return edges.findIndex((edge) => edge.parentPipeline !== run.pipeline && !read.has(edge.parentPipeline));
}

/**
 * Decides whether an unstarted run waits, is blocked, is skipped or may start; true if it may start.
 * `mixed`: one parent is stale while another has the newer data, so the run would combine old and new.
 */
export function reviewRun(snapshot: Snapshot, run: Run, edges: EdgeWithParent[], mixed: boolean): boolean {
  if (!isUnstarted(run.state) || run.state === "scheduled") return false;
  if (run.held) {
    const reason = `Blocked: ${runLabel(run)} was left out of a rerun, and is held until someone releases it.`;
    if (run.reason !== reason) moveRun(snapshot, run, "blocked", { reason });
    return false;
  }
  const { catalog } = snapshot;
  const statuses = edges.map((edge) => edgeStatus(catalog, run, edge));
  let blocking: EdgeWithParent | undefined;
  let last: EdgeWithParent | undefined;
  for (const [index, edge] of edges.entries()) {
    if (statuses[index] !== "blocking" && statuses[index] !== "unmet") continue;
    if (statuses[index] === "blocking" && (!blocking || edge.parentSlot < blocking.parentSlot))
      blocking = edge;
    // Waiting on the one likely to finish last saves a review for each of the others.
    if (!last || edge.parentSlot >= last.parentSlot) last = edge;
    if (edge.parentId !== null && edge.priority! > run.priority) {
      const { raises } = snapshot.agenda;
      raises.set(edge.parentId, Math.min(run.priority, raises.get(edge.parentId) ?? run.priority));
    }
  }
  const stale = edges.find((edge) => edge.stale);
  const empty = emptyParent(run, edges, statuses);
  // As with a join of tasks, one parent that did something is enough. The run's own past is not news to it.
  const hasNews = edges.some(
    (edge, index) => statuses[index] === "met" && edge.parentPipeline !== run.pipeline,
  );
  const idle = hasNews ? undefined : edges[statuses.indexOf("nothing-to-do")];
  const isTimed = last && snapshot.newestOf(run).after.some(mayGiveUp);
  // It had its parents and has lost one to a rerun, so its wait begins anew.
  if (isTimed && run.state === "queued") snapshot.editRun(run, { readyAt: snapshot.now });
  if (blocking) {
    hold(snapshot, run, "blocked", blocking, blockedText(catalog, blocking));
  } else if (last) {
    const awaited = isKeptFrom(catalog, run, last)
      ? `${last.parentPartition} to be set up in full`
      : parentText(catalog, last);
    hold(snapshot, run, "waiting", last, `Waits for ${awaited}.`);
  } else if (idle) {
    const reason = `Nothing to do: ${parentText(catalog, idle)} had nothing to do.`;
    moveRun(snapshot, run, "skipped", { skip: "nothing-to-do", reason, stale: stale !== undefined });
  } else if (empty >= 0) {
    const skip = statuses[empty] === "retired" ? "retired" : "before-start";
    const cause = skip === "retired" ? "was retired" : absenceText(catalog, run, edges[empty]!);
    moveRun(snapshot, run, "skipped", {
      skip,
      reason: `Skipped: ${parentText(catalog, edges[empty]!)} ${cause}.`,
    });
  } else if (stale && mixed) {
    const reason = `Blocked: ${parentText(catalog, stale)} is stale and its other parents are not. Rerun it, or mark it succeeded.`;
    hold(snapshot, run, "blocked", stale, reason);
  } else {
    const partial = edges.some(
      (edge, index) => !isComplete(statuses[index]) && edge.parentPipeline !== run.pipeline,
    );
    const facts = { partial, stale: stale !== undefined };
    if (run.state === "queued") snapshot.editRun(run, facts);
    else moveRun(snapshot, run, "queued", facts);
    return true;
  }
  if (isTimed) limitWait(snapshot, run, edges, statuses);
  return false;
}
