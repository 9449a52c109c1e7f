import type { Actor } from "../../model/permissions.ts";
import type { Dependency, Pipeline } from "../../model/pipeline.ts";
import type { Run } from "../../model/run.ts";
import type { Services } from "../../services.ts";
import { findPipeline } from "../../model/grammar/names.ts";
import { latestRunOfEach } from "../../scheduler/tables/runs/lookups.ts";
import { parentsOf } from "../../model/schedules/schedule-of.ts";
import { getCatalog } from "./catalog.ts";
import { distancesFrom } from "../../model/catalog.ts";

export interface LineageNode {
  name: string;
  team: string | undefined;
  owners: string[];
  side: "self" | "upstream" | "downstream";
  /** Steps from the pipeline asked about. */
  distance: number;
  /** Its newest run that is no longer just scheduled. */
  latest: Run | null;
}

export interface Lineage {
  pipeline: Pipeline;
  nodes: LineageNode[];
  /** From parent to dependant. */
  edges: { from: string; to: string; dependency: Dependency }[];
  /** Pipelines left out for being further away than the nearest `MOST_NODES`. */
  omitted: number;
}

type Reached = Pick<LineageNode, "side" | "distance"> & { found: Pipeline };

const MOST_NODES = 200;

export async function lineage(
  services: Services,
  actor: Actor,
  request: { pipeline: string; depth?: number | undefined },
): Promise<Lineage> {
  const catalog = await getCatalog(services, actor);
  const pipeline = findPipeline(catalog, request.pipeline);
  const along = (side: LineageNode["side"], step: (from: Pipeline) => readonly Pipeline[]): Reached[] =>
    [...distancesFrom(pipeline, step)].map(([found, distance]) => ({ found, side, distance }));
  const reached = [
    { found: pipeline, side: "self" as const, distance: 0 },
    ...along("upstream", (child) => parentsOf(child, catalog.pipelines)),
    ...along("downstream", (parent) => catalog.dependantsOf(parent.name)),
  ].filter(({ distance }) => distance <= (request.depth ?? Infinity));
  const shown = reached.toSorted((a, b) => a.distance - b.distance).slice(0, MOST_NODES);
  const names = new Set(shown.map(({ found }) => found.name));
  const runs = await latestRunOfEach(services.db, [...names]);
  const latest = new Map(runs.map((run) => [run.pipeline, run]));
  return {
    pipeline,
    nodes: shown.map(({ found: { name, team, owners }, side, distance }) => ({
      name,
      team,
      owners,
      side,
      distance,
      latest: latest.get(name) ?? null,
    })),
    edges: shown.flatMap(({ found }) =>
      found.after
        .filter((dependency) => names.has(dependency.pipeline))
        .map((dependency) => ({ from: dependency.pipeline, to: found.name, dependency })),
    ),
    omitted: reached.length - shown.length,
  };
}
