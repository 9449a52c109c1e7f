import { runLabel } from "../../model/calendar/labels.ts";
import type { Catalog } from "../../model/catalog.ts";
import { type Edge, isUnstarted, type Run, type RunState } from "../../model/run.ts";
import { moveRun } from "./run-state.ts";
import type { Snapshot } from "./snapshot.ts";
import { type EdgeWithParent, parentText, type EdgeStatus, statusOf } from "../../model/dependencies.ts";

function edgeKey(edge: Edge): string {
  return `${edge.parentPipeline}/${edge.parentPartition}/${edge.parentKey}`;
}

function blockedText(catalog: Catalog, link: EdgeWithParent): string {
  // A blocked parent's reason already names the root cause.
  if (link.state === "blocked" && link.reason) return link.reason;
  const fate = link.state === "failed" ? "failed" : `was ${link.state}`;
  return `Blocked: ${parentText(catalog, link)} ${fate}.${link.reason ? ` ${link.reason}` : ""}`;
}

/** Why a parent that is not needed has no run. */
function absenceText(catalog: Catalog, link: EdgeWithParent): string {
  const set = catalog.pipelines.get(link.parentPipeline)?.partitions;
  if (set !== undefined && link.parentPartition === "") return `has no active ${set} to run for`;
  if (link.state !== null) return "was skipped, having nothing to read";
  const timetable = catalog.timetableOf(link.parentPipeline, link.parentPartition);
  return timetable && link.parentSlot < timetable.start
    ? "lies before that pipeline's start"
    : "was never scheduled: that pipeline had no slots then";
}

function hold(snapshot: Snapshot, run: Run, state: RunState, link: EdgeWithParent, reason: string): void {
  const awaits = edgeKey(link);
  if (run.state !== state || run.awaits !== awaits || run.reason !== reason) {
    moveRun(snapshot, run, state, { awaits, reason });
  }
}

/** Keeps an unstarted run blocked, whatever its parents do. */
export function holdRun(snapshot: Snapshot, run: Run): void {
  snapshot.editRun(run, { held: true });
  snapshot.agenda.reviews.add(run);
}

/** A parent pipeline none of whose runs is left to read. */
function emptyParent(run: Run, links: EdgeWithParent[], statuses: EdgeStatus[]): number {
  const read = new Set(
    links.filter((_, index) => statuses[index] === "met").map((link) => link.parentPipeline),
  );
  return links.findIndex((link) => link.parentPipeline !== run.pipeline && !read.has(link.parentPipeline));
}

/**
 * Decides whether an unstarted run waits, is blocked, is skipped or may start; true if it has just been released.
 * `mixed`: one parent is stale and another has already read what made it so.
 */
export function reviewRun(snapshot: Snapshot, run: Run, links: EdgeWithParent[], mixed: boolean): boolean {
  if (!isUnstarted(run.state) || run.state === "scheduled") return false;
  if (run.held) {
    const reason = `Blocked: ${runLabel(run)} was left out of a rerun, and is held until someone releases it.`;
    if (run.reason !== reason) moveRun(snapshot, run, "blocked", { reason });
    return false;
  }
  const { catalog } = snapshot;
  const statuses = links.map((link) => statusOf(catalog, run, link));
  let blocking: EdgeWithParent | undefined;
  let last: EdgeWithParent | undefined;
  for (const [index, link] of links.entries()) {
    if (statuses[index] !== "blocking" && statuses[index] !== "unmet") continue;
    if (statuses[index] === "blocking" && (!blocking || link.parentSlot < blocking.parentSlot))
      blocking = link;
    // Waiting on the one likely to finish last saves a review for each of the others.
    if (!last || link.parentSlot >= last.parentSlot) last = link;
    if (link.parentId !== null && link.priority! > run.priority) {
      const { raises } = snapshot.agenda;
      raises.set(link.parentId, Math.min(run.priority, raises.get(link.parentId) ?? run.priority));
    }
  }
  const stale = links.find((link) => link.stale);
  const empty = emptyParent(run, links, statuses);
  if (blocking) {
    hold(snapshot, run, "blocked", blocking, blockedText(catalog, blocking));
  } else if (last) {
    hold(snapshot, run, "waiting", last, `Waits for ${parentText(catalog, last)}.`);
  } else if (empty >= 0) {
    const skip = statuses[empty] === "retired" ? "retired" : "before-start";
    const cause = skip === "retired" ? "was retired" : absenceText(catalog, links[empty]!);
    moveRun(snapshot, run, "skipped", {
      skip,
      reason: `Skipped: ${parentText(catalog, links[empty]!)} ${cause}.`,
    });
  } else if (stale && mixed) {
    const reason = `Blocked: ${parentText(catalog, stale)} is stale and its other parents are not. Rerun it, or mark it succeeded.`;
    hold(snapshot, run, "blocked", stale, reason);
  } else {
    const partial = links.some(
      (link, index) => statuses[index] !== "met" && link.parentPipeline !== run.pipeline,
    );
    const facts = { partial, stale: stale !== undefined };
    if (run.state === "queued") snapshot.editRun(run, facts);
    else moveRun(snapshot, run, "queued", facts);
    return true;
  }
  return false;
}
