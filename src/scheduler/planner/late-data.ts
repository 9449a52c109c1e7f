import type { Batch } from "../engine/batch.ts";
import { markDependantsStale } from "../engine/staleness.ts";
import { type Run, idsOf } from "../../model/run.ts";
import { runsOverlapping, runsSince } from "../tables/runs/load.ts";

/** `finder` has changed data that earlier runs of its pipeline and partition stood for: what read those is stale. */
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
