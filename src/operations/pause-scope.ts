import { authorize } from "../access/permissions.ts";
import type { Actor } from "../model/actor.ts";
import type { Catalog } from "../model/catalog.ts";
import { Refusal } from "../model/errors.ts";
import { matchesPattern } from "../model/pattern.ts";
import { type Pause, type PauseKind, pauseCovers } from "../model/pause.ts";
import type { Pipeline } from "../model/pipeline.ts";
import type { Services } from "../services.ts";
import { findName, findPartition, findPipeline } from "./names.ts";

export function resolveTarget(catalog: Catalog, kind: PauseKind, typed: string): string {
  const pipelines = [...catalog.pipelines.values()];
  if (kind === "team")
    return findName(
      typed,
      pipelines.flatMap(({ team }) => team ?? []),
      "team",
    );
  if (kind === "pool") return findName(typed, Object.keys(catalog.pools), "pool");
  if (kind === "partition") {
    const set = pipelines.find(
      ({ partitions }) => partitions && catalog.partition(partitions, typed),
    )?.partitions;
    return findPartition(catalog, set ?? "market", typed).key;
  }
  if (!typed.includes("*")) return findPipeline(catalog, typed).name;
  if (pipelines.some(({ name }) => matchesPattern(typed, name))) return typed.toLowerCase();
  throw new Refusal("not_found", `No pipeline matches "${typed}".`);
}

export function covered(catalog: Catalog, scope: Pick<Pause, "kind" | "target">): Pipeline[] {
  return [...catalog.pipelines.values()].filter(({ name, team, partitions, tasks }) => {
    if (scope.kind === "pool") return tasks.some((task) => task.pool === scope.target);
    const partition = partitions && catalog.partition(partitions, scope.target) ? scope.target : "";
    return pauseCovers(scope, { pipeline: name, team, partition });
  });
}

/** Owners may pause their own pipelines; a market or a pool belongs to everyone. */
export function authorizeScope(
  { project }: Services,
  actor: Actor,
  kind: PauseKind,
  pipelines: Pipeline[],
): void {
  if (kind === "partition") return authorize(project.settings, actor, { kind: "markets" });
  if (kind === "pool" || pipelines.length === 0)
    return authorize(project.settings, actor, { kind: "operate" });
  for (const pipeline of pipelines) authorize(project.settings, actor, { kind: "run", pipeline });
}

export function subjectOf({ kind, target }: Pick<Pause, "kind" | "target">): string {
  return kind === "pipeline" ? target : `${kind === "partition" ? "market" : kind}:${target}`;
}
