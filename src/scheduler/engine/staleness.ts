import type { Batch } from "./batch.ts";
import { type Run, idsOf, isUnstarted, WHOLE_RUN } from "../../model/run.ts";
import { runsOverlapping, runsSince } from "../tables/runs/load.ts";
import { resetTasks } from "./generations.ts";
import { setStale, queuedChildren, childrenOf, clearStale } from "../tables/runs/staleness.ts";
import type { CascadeEdge } from "../planner/cascade.ts";
import { carryOverReads } from "../tables/edges.ts";

/**
 * Marks these runs stale, with everything below them that has already run. Queued children check their parents again.
 * `pending`: nothing has changed yet, but a parent is to run again.
 */
export async function markStale(batch: Batch, ids: number[], pending = false): Promise<void> {
  if (ids.length === 0) return;
  const { snapshot } = batch;
  const marked = await setStale(batch.tx, ids, pending);
  for (const { id } of marked) Object.assign(snapshot.runs.get(id) ?? {}, { stale: true });
  const queued = await batch.adoptRuns(await queuedChildren(batch.tx, idsOf(marked)));
  for (const run of queued) snapshot.agenda.reviews.add(run);
}

/** These runs' data has changed, so their children are stale. For `freshIds`, only children that depend on them as `fresh`. */
export async function markDependantsStale(
  batch: Batch,
  parentIds: number[],
  {
    freshIds = [],
    pending = false,
    kept = [],
  }: { freshIds?: number[]; pending?: boolean; kept?: CascadeEdge[] } = {},
): Promise<void> {
  await outdate(batch, await childrenOf(batch.tx, parentIds, freshIds, kept), pending);
}

/** Tasks of these runs were reset. A child that needs only some tasks is stale if those were among them. */
export async function markTaskReadersStale(batch: Batch, runs: Run[]): Promise<void> {
  const { catalog, agenda } = batch.snapshot;
  const parents = runs.filter((run) => catalog.dependantsOf(run.pipeline).length > 0);
  if (parents.length === 0) return;
  for (const run of parents) agenda.movedRuns.add(run);
  await outdate(batch, await batch.loadRuns(idsOf(await carryOverReads(batch.tx, idsOf(parents)))), true);
}

async function outdate(
  batch: Batch,
  children: Pick<Run, "id" | "state" | "generation">[],
  pending: boolean,
): Promise<void> {
  if (children.length === 0) return;
  // A rerun that has not started yet may have kept tasks, and those read the old data.
  const keeping = children.filter((child) => isUnstarted(child.state) && child.generation > 1);
  const reset = await batch.loadRuns(idsOf(keeping));
  await markTaskReadersStale(batch, await resetTasks(batch, reset, () => WHOLE_RUN));
  await markStale(batch, idsOf(children), pending);
}

/** After a rerun is cancelled: these runs, and those below, stop being stale if their parents have not changed since. */
export async function unmarkStale({ snapshot, tx }: Batch, ids: number[]): Promise<void> {
  for (let fresh = ids; fresh.length > 0;) {
    fresh = idsOf(await clearStale(tx, fresh));
    for (const id of fresh) Object.assign(snapshot.runs.get(id) ?? {}, { stale: false });
  }
}

/** The run `finder` found late data for a window of time. Whatever read its pipeline's runs for that window is stale. */
export async function markWindowStale(
  batch: Batch,
  finder: Run,
  { from, to }: { from: Date; to: Date },
): Promise<void> {
  const ids = idsOf(await runsOverlapping(batch.tx, finder, from, to));
  // A `fresh` dependant has no window: it reads all that is there, so every run from then on gave it the old data.
  const readAsFresh = batch.snapshot.catalog
    .dependantsOf(finder.pipeline)
    .some(({ after }) =>
      after.some(({ pipeline, fresh }) => pipeline === finder.pipeline && fresh !== undefined),
    );
  const freshIds = readAsFresh ? idsOf(await runsSince(batch.tx, finder, from)) : [];
  await markDependantsStale(batch, ids, { freshIds });
}
