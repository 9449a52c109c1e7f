import { authorize } from "../../model/permissions.ts";
import { loadParentEdges } from "../../scheduler/tables/edges.ts";
import { loadRuns } from "../../scheduler/tables/runs/load.ts";
import { parentText, edgeStatus } from "../../model/dependencies.ts";
import type { Actor } from "../../model/actor.ts";
import { Refusal } from "../../model/errors.ts";
import { isFinalRun, type Run } from "../../model/run.ts";
import type { Services } from "../../services.ts";
import { findPipeline } from "../../model/grammar/names.ts";
import { loadRerun } from "../../scheduler/tables/reruns.ts";
import { getCatalog } from "../pipelines/catalog.ts";
import { type Culprit, loadCulprits } from "../../alerts/tables/incidents/lists.ts";

// The runs that a message's buttons stand for, as they are now.

/** The runs of a pipeline that a rerun asked its owners about, and that are stale still. */
export async function runsAskedAbout(
  services: Services,
  actor: Actor,
  asked: { id: string; pipeline: string },
): Promise<Run[]> {
  const pipeline = findPipeline(await services.engine.catalog(), asked.pipeline);
  authorize(services.project.settings, actor, { kind: "run", pipeline });
  const stored = await loadRerun(services.db, asked.id);
  const runs = await loadRuns(services.db, stored?.askedRunIds ?? []);
  const stale = runs.filter((run) => run.pipeline === pipeline.name && run.stale && isFinalRun(run.state));
  if (stale.length > 0) return stale;
  throw new Refusal("conflict", `${pipeline.name} is no longer stale, or is being rerun already.`);
}

/** In words, the parents outside these runs that would block them if they ran again now. */
export async function blockersOf(services: Services, actor: Actor, runs: Run[]): Promise<string[]> {
  const catalog = await getCatalog(services, actor);
  const byId = new Map(runs.map((run) => [run.id, run]));
  const blocking = (await loadParentEdges(services.db, [...byId.keys()])).filter(
    (link) => !byId.has(link.parentId!) && edgeStatus(catalog, byId.get(link.childId)!, link) === "blocking",
  );
  const parents = new Map(blocking.map((link) => [link.parentId, link]));
  return [...parents.values()].map((link) => parentText(catalog, link));
}

/** Those of the runs that failed or were cancelled, with who has acknowledged each one's incident. */
export function culpritsAmong(services: Services, actor: Actor, ids: number[]): Promise<Culprit[]> {
  authorize(services.project.settings, actor, { kind: "read" });
  return loadCulprits(services.db, ids);
}
