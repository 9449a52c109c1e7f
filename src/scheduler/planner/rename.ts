import type { Catalog } from "../../model/catalog.ts";
import { openPauses } from "../../model/pause.ts";
import type { Rename } from "../../model/renames.ts";
import { idsOf } from "../../model/run.ts";
import type { Timetable } from "../../model/slot.ts";
import { matchesPattern } from "../../model/text/pattern.ts";
import type { Services } from "../../services.ts";
import type { Batch } from "../engine/batch.ts";
import { insertPause, renameInCatalog } from "../tables/catalog.ts";
import { renameInEdges } from "../tables/edges.ts";
import { renameInSteps } from "../tables/large-operation.ts";
import { renameInLimits } from "../tables/limits.ts";
import { renameInReruns } from "../tables/reruns.ts";
import { plannedTwice, renameInWaits, renameSomeRuns } from "../tables/runs/rename.ts";
import { deleteRuns } from "../tables/runs/write.ts";
import { renameInTasks } from "../tables/tasks/rename.ts";
import { loadTimetables, moveTimetables } from "../tables/timetables.ts";
import { renameInCursors } from "../tables/cursors.ts";
import { renameInBeats } from "../tables/beats.ts";

/** Both names may have had slots. The timetable that is in force goes on, with the other's past before it. */
function joined(old: Timetable, own: Timetable | undefined): Timetable {
  if (!own) return old;
  const [earlier, later] = own.eras.at(-1)!.rule || !old.eras.at(-1)!.rule ? [old, own] : [own, old];
  return {
    start: old.start < own.start ? old.start : own.start,
    eras: [...earlier.eras.filter(({ from }) => from < later.eras[0]!.from), ...later.eras],
  };
}

/** A pattern that held the old name may miss the new one, and a rename must not resume anything. */
async function keepPaused({ tx, snapshot }: Batch, { from, to }: Rename): Promise<void> {
  for (const pause of openPauses(snapshot.catalog, snapshot.now)) {
    const { kind, target } = pause;
    if (kind === "pipeline" && target !== from && matchesPattern(target, from) && !matchesPattern(target, to))
      await insertPause(tx, { ...pause, target: to });
  }
}

/** Gives all that is stored under one name to another. Call it before the batch has loaded any run. */
export async function moveHistory(
  { followRename }: Pick<Services, "followRename">,
  batch: Batch,
  rename: Rename,
): Promise<void> {
  const { tx } = batch;
  const { from, to } = rename;
  await followRename(tx, rename);
  await deleteRuns(tx, idsOf(await plannedTwice(tx, rename)));
  await renameInTasks(tx, rename);
  for (let after = 0; ;) {
    const ids = idsOf(await renameSomeRuns(tx, rename, after));
    if (ids.length === 0) break;
    await renameInEdges(tx, rename, ids);
    after = Math.max(...ids);
  }
  await renameInWaits(tx, rename);
  await renameInEdges(tx, rename);
  await renameInLimits(tx, rename);
  await renameInReruns(tx, rename);
  await renameInSteps(tx, rename);
  await renameInBeats(tx, rename);
  await renameInCursors(tx, rename);
  await keepPaused(batch, rename);
  await renameInCatalog(tx, rename, batch.snapshot.now);
  // Read afresh, since an earlier rename in this batch may have had the same target.
  const stored = new Map(
    (await loadTimetables(tx, [from, to])).map(({ pipeline, partition, start, eras }) => [
      `${pipeline}/${partition}`,
      { pipeline, partition, start, eras: JSON.parse(eras) as Timetable["eras"] },
    ]),
  );
  const moved = [...stored.values()]
    .filter(({ pipeline }) => pipeline === from)
    .map((old) => ({ ...joined(old, stored.get(`${to}/${old.partition}`)), partition: old.partition }));
  await moveTimetables(tx, rename, moved);
}

/** The catalog as it will plan once these renames are made. */
export function withTimetablesRenamed(catalog: Catalog, renames: Rename[]): Catalog {
  const timetableOf: Catalog["timetableOf"] = (pipeline, partition) =>
    renames
      .flatMap(({ from, to }) => (to === pipeline && catalog.timetableOf(from, partition)) || [])
      .reduce<Timetable | undefined>(
        (own, old) => joined(old, own),
        catalog.timetableOf(pipeline, partition),
      );
  return { ...catalog, timetableOf };
}
