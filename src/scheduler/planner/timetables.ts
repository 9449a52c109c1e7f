import { nextSlot, plannedSlot } from "../../model/calendar/timetable.ts";
import type { Batch } from "../engine/batch.ts";
import { defaultsOf, slotFields, upgradeTo } from "../../model/runs/new-run.ts";
import { moveRun } from "../rules/run-state.ts";
import { later } from "../../model/clock.ts";
import { slotOf } from "../../model/run.ts";
import { planRuns, replanEdges } from "./plan.ts";
import { editOf, isGone, type TimetableKey } from "./timetable-edit.ts";
import { type RunSubject, unstartedRuns } from "../tables/runs/load.ts";
import { deleteRuns } from "../tables/runs/write.ts";
import { saveTimetables } from "../tables/timetables.ts";
import { keyBelow } from "../../model/catalog.ts";

/** Runs that were only planned follow the new timetable, or go. Those of a retired key or pipeline are skipped. */
async function moveScheduled(batch: Batch, keys: TimetableKey[]): Promise<void> {
  const { snapshot, tx } = batch;
  const dropped: number[] = [];
  for (const run of await batch.adoptRuns(await unstartedRuns(tx, keys))) {
    const timetable = snapshot.catalog.timetableOf(run.pipeline, run.partition)!;
    const slot = plannedSlot(timetable, slotOf(run)!);
    const gone = isGone(snapshot.catalog, run);
    if (run.state === "scheduled" && !gone && slot) {
      snapshot.editRun(run, slotFields(slot));
    } else if (run.state === "scheduled" && (run.slot! > snapshot.now || !gone)) {
      snapshot.runs.delete(run.id);
      dropped.push(run.id);
    } else if (gone) {
      moveRun(snapshot, run, "skipped", {
        skip: "retired",
        reason: "Skipped: its pipeline or partition was retired.",
        // If its pipeline returns, it waits again as it did.
        held: run.held && !snapshot.catalog.pipelines.has(run.pipeline),
      });
    }
  }
  if (dropped.length > 0) await deleteRuns(tx, dropped);
}

/** Unstarted runs take the newest definition and ask again what they need, so that none waits for a slot that is gone. */
export async function replan(batch: Batch, changed: RunSubject[]): Promise<void> {
  const { snapshot } = batch;
  const { catalog } = snapshot;
  const dependants = changed.flatMap(({ pipeline, partition }) =>
    catalog
      .dependantsOf(pipeline)
      .map((child) => ({ pipeline: child.name, partition: keyBelow(child, partition ?? "") || null })),
  );
  const subjects = new Map([...changed, ...dependants].map((subject) => [JSON.stringify(subject), subject]));
  const unstarted = await batch.adoptRuns(await unstartedRuns(batch.tx, [...subjects.values()]));
  const runs = unstarted.filter((run) => !isGone(catalog, run));
  for (const run of runs) {
    const pipeline = catalog.pipelines.get(run.pipeline)!;
    const untouched = run.state === "scheduled" && run.startedBy === null;
    snapshot.editRun(run, {
      ...upgradeTo(pipeline, run),
      ...(untouched && defaultsOf(pipeline, run.origin)),
    });
    // Its deadline may have moved. Recording it as a new run makes the alerts read that again.
    snapshot.before.set(run, null);
    snapshot.agenda.reviews.add(run);
  }
  replanEdges(batch, runs);
}

/**
 * Brings timetables, and the runs planned from them, in line with the catalog. `subjects` are those that may have
 * changed; `redefined` names pipelines that have a new definition, and `fromNow` those that leave their past slots out.
 */
export async function syncTimetables(
  batch: Batch,
  subjects: TimetableKey[],
  redefined: string[] = [],
  fromNow: string[] = [],
): Promise<void> {
  const { snapshot, tx } = batch;
  const edits = subjects.flatMap((subject) => editOf(snapshot.catalog, subject, snapshot.now) ?? []);
  for (const edit of edits)
    if (edit.from < snapshot.now && fromNow.includes(edit.pipeline)) edit.from = snapshot.now;
  const upcoming = edits.map((edit) => nextSlot(edit, later(edit.from, -1)));
  const keys = edits.map(({ pipeline, partition }) => ({ pipeline, partition }));
  if (edits.length > 0) {
    const rows = edits.map((edit, index) => ({ ...edit, due: upcoming[index]?.at }));
    await saveTimetables(tx, rows, snapshot.now);
    await batch.reloadCatalog();
    await moveScheduled(batch, keys);
  }
  const changed = [...keys, ...redefined.map((pipeline) => ({ pipeline, partition: null }))];
  if (changed.length > 0) await replan(batch, changed);
  const wanted = edits.flatMap(({ pipeline: name, partition }, index) => {
    const [pipeline, slot] = [snapshot.catalog.pipelines.get(name), upcoming[index]];
    return pipeline && slot ? [{ pipeline, partition, slot }] : [];
  });
  await planRuns(batch, wanted, "schedule");
}
