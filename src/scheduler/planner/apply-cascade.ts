import { runLabel } from "../../model/calendar/labels.ts";
import type { Batch } from "../engine/batch.ts";
import { backUpRuns } from "../tables/runs/backups.ts";
import { priorityOf } from "../../model/runs/new-run.ts";
import { holdRun } from "../rules/dependencies.ts";
import { openRun } from "../rules/run-state.ts";
import { stopRun } from "../rules/run-tasks.ts";
import { markDependantsStale } from "../engine/staleness.ts";
import { Refusal } from "../../model/errors.ts";
import { isUnstarted, type Run, slotOf, idsOf } from "../../model/run.ts";
import { type Cascade, type FromTask, rerunFromOf } from "./cascade.ts";
import { restoreEdges, withMissingParents } from "../tables/edges.ts";
import { planRuns, replanEdges } from "./plan.ts";

export interface RerunOrigin {
  origin: "rerun" | "backfill";
  groupId: string;
  startedBy: string;
  watched: boolean;
  fromTask: FromTask | undefined;
}

/** Editing a schedule replans only unstarted runs, so a finished one may have edges to removed slots, or none to new partitions. */
async function withOutdatedEdges({ snapshot, tx }: Batch, runs: Run[]): Promise<Run[]> {
  const unlinked = new Set(idsOf(await withMissingParents(tx, idsOf(runs))));
  return runs.filter(
    (run) =>
      run.startedAt === null ||
      unlinked.has(run.id) ||
      snapshot.catalog.pipelines.get(run.pipeline)?.version !== run.version,
  );
}

/**
 * Resets the runs of a cascade, or of one step of a large one, and creates those that do not exist: under their
 * `drawnIds`, if they have any. Gives them back in order.
 */
export async function applyCascade(
  batch: Batch,
  { runs: planned, held, kept }: Pick<Cascade, "runs" | "held" | "kept">,
  cause: RerunOrigin,
  drawnIds?: Map<Run, number>,
): Promise<Run[]> {
  const { snapshot } = batch;
  const { pipelines } = snapshot.catalog;
  const { origin, groupId, startedBy } = cause;
  const existing = await batch.adoptRuns(planned.filter((run) => run.id > 0));
  await backUpRuns(batch.tx, existing, snapshot.now);
  const leftOut = held.filter(({ why }) => why === "excluded").map(({ run }) => run);
  for (const run of await batch.adoptRuns(leftOut)) holdRun(snapshot, run);
  await restoreEdges(batch.tx, existing);
  await markDependantsStale(batch, idsOf(existing), { pending: true, kept });
  const missing = planned.filter((run) => run.id < 0);
  const wanted = missing.map((run) => ({
    pipeline: pipelines.get(run.pipeline)!,
    partition: run.partition,
    slot: slotOf(run)!,
    id: drawnIds?.get(run),
  }));
  const created = await planRuns(batch, wanted, origin);
  const createdFor = new Map(missing.map((run, index) => [run.id, created[index]!]));
  const runs = planned.map((run) => createdFor.get(run.id) ?? snapshot.runs.get(run.id)!);

  const started = existing.filter((run) => !isUnstarted(run.state));
  const [unplanned] = replanEdges(batch, await withOutdatedEdges(batch, started));
  if (unplanned) throw new Refusal("conflict", `${runLabel(unplanned)}: ${unplanned.reason}`);
  // Again, since the edges planned just above also point past the runs that are still marked as skipped.
  await restoreEdges(batch.tx, existing);
  await batch.loadAllTasks(started.filter((run) => run.state === "running"));
  for (const run of runs) {
    const following = { groupId, watched: run.watched || cause.watched };
    if (run.state === "scheduled") {
      openRun(snapshot, run, { ...following, startedBy });
    } else if (isUnstarted(run.state)) {
      snapshot.editRun(run, { ...following, held: false });
      snapshot.agenda.reviews.add(run);
    } else {
      const rerunFrom = rerunFromOf(run, cause.fromTask);
      const priority = priorityOf(snapshot.newestOf(run), origin);
      const edit = { ...following, origin, startedBy, rerunFrom, priority };
      if (run.state === "running") {
        stopRun(snapshot, run, "rerun", edit);
      } else {
        snapshot.editRun(run, edit);
        snapshot.agenda.resets.add(run);
      }
    }
  }
  return runs;
}
