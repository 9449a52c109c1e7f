import { isUnstarted, idsOf } from "../../model/run.ts";
import type { Batch } from "./batch.ts";
import { resetTasks, WHOLE_RUN } from "./generations.ts";
import { setStale, queuedChildren, childrenOf, clearStale } from "../tables/runs/staleness.ts";

/**
 * Marks these runs stale, with everything below them that has already run. Those about to start look again.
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

/** What these runs produced has changed, so whatever read it is stale. Of `freshIds`, only what read them as `fresh`. */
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

/** The reruns of these runs were called off. They, and those below, are fresh again if their parents are as they read them. */
export async function unmarkStale({ snapshot, tx }: Batch, ids: number[]): Promise<void> {
  for (let fresh = ids; fresh.length > 0;) {
    fresh = idsOf(await clearStale(tx, fresh));
    for (const id of fresh) Object.assign(snapshot.runs.get(id) ?? {}, { stale: false });
  }
}
