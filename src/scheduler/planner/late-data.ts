import type { Batch } from "../engine/batch.ts";
import { markDependantsStale } from "../engine/staleness.ts";
import { DAY, later } from "../../model/clock.ts";
import type { Run } from "../../model/run.ts";

/** `finder` has changed data that earlier runs of its pipeline and partition stood for: what read those is stale. */
export async function markWindowStale(
  batch: Batch,
  finder: Run,
  { from, to }: { from: Date; to: Date },
): Promise<void> {
  // No slot lies further from its period than this, which lets the search go by the index on slots.
  const reach = finder.cadence === "intraday" ? DAY : 31 * DAY;
  const runs = await batch.tx.query<{ id: number }>(
    `select id from runs where pipeline = $1 and partition = $2 and slot between $3 and $4
       and period_end > $5 and period_start < $6 and id <> $7`,
    [finder.pipeline, finder.partition, later(from, -reach), later(to, reach), from, to, finder.id],
  );
  await markDependantsStale(
    batch,
    runs.map((run) => run.id),
    { freshIds: await readAsFreshSince(batch, finder, from) },
  );
}

/** A `fresh` dependant has no window: it reads all that is there, so every run from then on gave it the old data. */
async function readAsFreshSince({ snapshot, tx }: Batch, finder: Run, from: Date): Promise<number[]> {
  const dependencies = snapshot.catalog.dependantsOf(finder.pipeline).flatMap(({ after }) => after);
  if (!dependencies.some(({ pipeline, fresh }) => pipeline === finder.pipeline && fresh !== undefined))
    return [];
  const runs = await tx.query<{ id: number }>(
    "select id from runs where pipeline = $1 and partition = $2 and slot >= $3 and id <> $4",
    [finder.pipeline, finder.partition, from, finder.id],
  );
  return runs.map((run) => run.id);
}
