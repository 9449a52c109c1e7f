import type { Batch } from "../engine/batch.ts";
import { insertEdges, deleteEdges, linkNewParents } from "../tables/edges.ts";
import { newRun, type WantedRun, wantedId } from "../../model/runs/new-run.ts";
import { moveRun } from "../rules/run-state.ts";
import { markStale } from "../engine/staleness.ts";
import { messageOf } from "../../model/errors.ts";
import { LIMITS } from "../../model/limits.ts";
import type { Pipeline } from "../../model/pipeline.ts";
import { type Origin, type Run, type RunState, slotOf, idsOf } from "../../model/run.ts";
import type { PlannedEdge } from "../../model/slot.ts";
import { edgesOf } from "../../model/schedules/edges.ts";
import { slotDeadline } from "../../model/calendar/deadlines.ts";
import { findWanted } from "../tables/runs/load.ts";

/** Stores what a slotted run needs, and with that its deadline. False if it cannot, which fails the run. */
function planEdges(batch: Batch, run: Run, pipeline: Pipeline): boolean {
  const { snapshot } = batch;
  const slot = slotOf(run)!;
  let edges: PlannedEdge[];
  try {
    edges = pipeline.after.length > 0 ? edgesOf(pipeline, run.partition, slot, snapshot.catalog) : [];
    if (edges.length > LIMITS.parentsOfRun) {
      throw new Error(`it needs ${edges.length} parent runs, and the limit is ${LIMITS.parentsOfRun}.`);
    }
  } catch (error) {
    // One pipeline that cannot be planned must not stop the others.
    moveRun(snapshot, run, "failed", { reason: `It could not be planned: ${messageOf(error)}` });
    return false;
  }
  for (const edge of edges)
    batch.gather(insertEdges, { ...edge, childId: run.id, childPipeline: run.pipeline });
  if (run.generation > 1 || run.startedAt || run.origin === "backfill") return true;
  const deadline = pipeline.sla && slotDeadline(pipeline, pipeline.sla, slot, edges);
  // Nobody could have met a deadline that passed before the pipeline was registered.
  const registered = snapshot.catalog.timetableOf(run.pipeline, run.partition)?.eras[0]?.from ?? 0;
  snapshot.editRun(run, { deadline: deadline && deadline.getTime() > registered ? deadline : null });
  return true;
}

/** Plans these runs' edges again, from the newest definitions and timetables. Gives back those that failed. */
export function replanEdges(batch: Batch, runs: Run[]): Run[] {
  const { catalog } = batch.snapshot;
  const slotted = runs.filter((run) => run.slot && catalog.pipelines.has(run.pipeline));
  if (slotted.length === 0) return [];
  batch.send(deleteEdges(batch.tx, idsOf(slotted)));
  return slotted.filter((run) => !planEdges(batch, run, catalog.pipelines.get(run.pipeline)!));
}

/** Points the edges that were waiting for these new runs at them. */
async function linkChildren(batch: Batch, created: Run[]): Promise<void> {
  const { catalog, agenda } = batch.snapshot;
  const parents = created.filter((run) => catalog.dependantsOf(run.pipeline).length > 0);
  if (parents.length === 0) return;
  const children = await linkNewParents(batch.tx, idsOf(parents));
  const held = (state: RunState): boolean => state === "waiting" || state === "blocked";
  const toReview = children.filter(
    (child) => child.state === "queued" || (held(child.state) && child.outranks),
  );
  for (const run of await batch.loadRuns(idsOf(toReview))) agenda.reviews.add(run);
  // A child that went ahead without this parent is now out of date.
  await markStale(batch, idsOf(children.filter((child) => !held(child.state))));
}

/** The runs for these slots, in order. Those that do not exist are created as `scheduled`, with their edges, and with any `id` drawn for them. */
export async function planRuns(
  batch: Batch,
  wanted: (WantedRun & { id?: number | undefined })[],
  origin: Origin,
): Promise<Run[]> {
  if (wanted.length === 0) return [];
  const { snapshot } = batch;
  const runs = await findWanted(batch.tx, wanted);
  await batch.adoptRuns([...runs.values()]);
  const missing = new Map(
    wanted.filter((one) => !runs.has(wantedId(one))).map((one) => [wantedId(one), one]),
  );
  const ids = (await batch.newRunIds([...missing.values()].filter(({ id }) => !id).length)).reverse();
  const created = [...missing].map(([key, one]) => {
    const id = one.id ?? ids.pop()!;
    const run = snapshot.addRun(newRun(snapshot.catalog, snapshot.now, { ...one, id, origin }));
    planEdges(batch, run, one.pipeline);
    runs.set(key, run);
    return run;
  });
  await linkChildren(batch, created);
  return wanted.map((one) => snapshot.runs.get(runs.get(wantedId(one))!.id)!);
}
