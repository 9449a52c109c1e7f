import { type Action, authorize, isAllowed } from "../../model/permissions.ts";
import type { Actor } from "../../model/actor.ts";
import type { Catalog } from "../../model/catalog.ts";
import { Refusal } from "../../model/errors.ts";
import {
  type PauseKind,
  pauseName,
  type PauseScope,
  pauseTouches,
  pipelinesUnder,
} from "../../model/pause.ts";
import type { Pipeline } from "../../model/pipeline.ts";
import type { Services } from "../../services.ts";
import { findMatching, findName, findPartition } from "../../model/grammar/names.ts";
import { namesIn } from "../../model/grammar/topics.ts";
import { partitionWord, defaultSet } from "../../model/partition.ts";

/** A key needs its set named only if several sets have it. The default set's name also stands for any set. */
function resolvePartition(catalog: Catalog, typed: PauseScope): PauseScope {
  const sets = [
    ...new Set([...catalog.pipelines.values()].flatMap(({ partitions }) => partitions ?? [])),
  ].sort();
  const inSet = (set: string, key: string): PauseScope => ({
    kind: "partition",
    set,
    target: findPartition(catalog, set, key).key,
  });
  const { set, target } = typed;
  if (set && set !== defaultSet()) return inSet(findName(set, sets, "set of partitions called"), target);
  const holding = sets.filter((one) => catalog.partition(one, target));
  if (set && holding.includes(set)) return inSet(set, target);
  if (holding.length > 1) {
    const names = holding.map((one) => pauseName(inSet(one, target)));
    throw new Refusal("invalid", `"${target}" could be ${names.join(" or ")}. Which one?`);
  }
  if (holding[0]) return inSet(holding[0], target);
  const named = sets.find((one) => target.startsWith(`${one}/`));
  return named ? inSet(named, target.slice(named.length + 1)) : inSet(partitionWord(), target);
}

export function resolveScope(catalog: Catalog, typed: PauseScope): PauseScope {
  const { kind, target } = typed;
  if (kind === "partition") return resolvePartition(catalog, typed);
  if (typed.set) throw new Refusal("invalid", `Only a partition has a set, and this is a ${kind}.`);
  return { kind, set: null, target: resolveName(catalog, kind, target) };
}

function resolveName(catalog: Catalog, kind: PauseKind, typed: string): string {
  if (kind === "team") return findName(typed, namesIn(catalog, "team"), "team");
  if (kind === "pool") return findName(typed, Object.keys(catalog.pools), "pool");
  const [name] = findMatching(typed, catalog.pipelines.keys(), "pipeline");
  return typed.includes("*") ? typed.toLowerCase() : name!;
}

/** Whether some run could be held by both. */
export function overlap(catalog: Catalog, a: PauseScope, b: PauseScope): boolean {
  const partition = a.kind === "partition" ? a.target : b.target;
  return pipelinesUnder(catalog, a).some(({ name }) =>
    pauseTouches(catalog, b, { pipeline: name, partition }),
  );
}

/** Owners may pause their own pipelines; a partition or a pool belongs to everyone. */
function actionsToPause(kind: PauseKind, pipelines: Pipeline[]): Action[] {
  if (kind === "partition") return [{ kind: "partitions" }];
  if (kind === "pool" || pipelines.length === 0) return [{ kind: "operate" }];
  return pipelines.map((pipeline) => ({ kind: "run", pipeline }));
}

export function authorizeScope(
  { project }: Services,
  actor: Actor,
  kind: PauseKind,
  pipelines: Pipeline[],
): void {
  for (const action of actionsToPause(kind, pipelines)) authorize(project.settings, actor, action);
}

export function mayResume({ project }: Services, actor: Actor, catalog: Catalog, scope: PauseScope): boolean {
  return actionsToPause(scope.kind, pipelinesUnder(catalog, scope)).every((action) =>
    isAllowed(project.settings, actor, action),
  );
}
