import { type Run, idsOf } from "../../model/run.ts";
import { startFollowers } from "./ad-hoc.ts";
import type { Batch } from "./batch.ts";
import {
  loadParentEdges,
  childrenToWake,
  linkFreshParents,
  linkOwnPast,
  recordReads,
} from "../tables/edges.ts";
import { reviewRun } from "../rules/dependencies.ts";
import { wouldMix } from "../tables/runs/staleness.ts";
import type { Pipeline } from "../../model/pipeline.ts";
import { groupedBy } from "../../model/group-by.ts";

/** Has the children of these runs look at their parents again, and starts the pipelines that follow ad hoc runs. */
export async function wakeDependants(batch: Batch, moved: Run[]): Promise<void> {
  const { catalog, agenda } = batch.snapshot;
  const parents = moved.filter((run) => catalog.dependantsOf(run.pipeline).length > 0);
  if (parents.length === 0) return;
  const succeeded = parents.filter((run) => run.state === "succeeded");
  const children = await batch.adoptRuns(await childrenToWake(batch.tx, parents, succeeded));
  for (const child of children) agenda.reviews.add(child);
  await startFollowers(batch, succeeded);
}

/** Has unstarted runs look at their parents again. */
export async function reviewRuns(batch: Batch, runs: Run[]): Promise<void> {
  const { snapshot, tx } = batch;
  const parentsOf = (run: Run): Pipeline["after"] => snapshot.graph(run).pipeline.after;
  const needFresh = runs.filter((run) => parentsOf(run).some((parent) => parent.fresh !== undefined));
  if (needFresh.length > 0) batch.send(linkFreshParents(tx, idsOf(needFresh)));
  const needOwnPast = runs.filter((run) => parentsOf(run).some((parent) => parent.pipeline === run.pipeline));
  if (needOwnPast.length > 0) batch.send(linkOwnPast(tx, idsOf(needOwnPast)));

  const edges = groupedBy(await loadParentEdges(tx, idsOf(runs)), (edge) => edge.childId);
  const ready: number[] = [];
  for (const run of runs) {
    const parents = edges.get(run.id) ?? [];
    const mixed = parents.length > 1 && parents.some((edge) => edge.stale) && (await wouldMix(tx, run.id));
    if (reviewRun(snapshot, run, parents, mixed) && parents.length > 0) ready.push(run.id);
  }
  for (const id of ready) batch.gather(recordReads, id);
}
