import type { Batch } from "./batch.ts";
import { type Run, idsOf, isUnstarted } from "../../model/run.ts";
import { runsOverlapping, runsSince } from "../tables/runs/load.ts";
import { resetTasks, WHOLE_RUN } from "./generations.ts";
import { setStale, queuedChildren, childrenOf, clearStale } from "../tables/runs/staleness.ts";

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
  { freshIds = [], pending = false }: { freshIds?: number[]; pending?: boolean } = {},
): Promise<void> {
  const children = await childrenOf(batch.tx, parentIds, freshIds);
  // A rerun that has not started yet may have kept tasks, and those read the old data.
  const keeping = children.filter((child) => isUnstarted(child.state) && child.generation > 1);
  await resetTasks(batch, await batch.loadRuns(idsOf(keeping)), () => WHOLE_RUN);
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
