import { type Partition, runsFor } from "./partition.ts";
import type { Pause } from "./pause.ts";
import type { Pipeline } from "./pipeline.ts";
import type { Rule, Timetable } from "./slot.ts";
import type { Run } from "./run.ts";
import type { Team } from "./settings.ts";
import type { SlackIds } from "./slack-names.ts";
import type { Hold } from "./hold.ts";

/** What the planning rules need to know of the world. */
export interface World {
  /** The newest definitions, without those that were removed. */
  pipelines: ReadonlyMap<string, Pipeline>;
  /** Every key of a set, retired ones included. */
  partitionsOf(set: string): readonly Partition[];
  /** Undefined for a pipeline that was never slotted. `partition` is empty when it has none. */
  timetableOf(pipeline: string, partition: string): Timetable | undefined;
}

/** The slow-changing facts, as of one revision. Each process keeps a copy and reloads it when the revision moves. */
export interface Catalog extends World {
  revision: number;
  /** Tells this database apart from any other, in job keys and in Redis. */
  installation: string;
  pools: Readonly<Record<string, number>>;
  /** By pipeline, removed ones included: the deployed release that has its files, if it was deployed. */
  releases: ReadonlyMap<string, number>;
  /** The names that no pipeline has any more: each with the name that it became, or null if it was removed. */
  pastNames: ReadonlyMap<string, string | null>;
  teams: ReadonlyMap<string, Team>;
  slackIds: SlackIds;
  /** Open, future and recently ended pauses. */
  pauses: Pause[];
  /** Those in force. */
  holds: Hold[];
  partition(set: string, key: string): Partition | undefined;
  /** The pipelines that name this one in `after`. */
  dependantsOf(pipeline: string): readonly Pipeline[];
}

/** The partition sets that some pipeline runs over. */
export function setsInUse({ pipelines }: World): string[] {
  return [...new Set([...pipelines.values()].flatMap(({ partitions }) => partitions ?? []))];
}

export function latestRuleOf(world: World, pipeline: string, partition: string): Rule | undefined {
  return world.timetableOf(pipeline, partition)?.eras.at(-1)?.rule ?? undefined;
}

/** Its pipeline was removed or its partition retired, so it will never recover and nobody can be asked to rerun it. */
export function isRetired(catalog: Catalog, run: Pick<Run, "pipeline" | "partition">): boolean {
  const pipeline = catalog.pipelines.get(run.pipeline);
  if (!pipeline) return true;
  const partition = pipeline.partitions && catalog.partition(pipeline.partitions, run.partition);
  return !!partition && !runsFor(partition, pipeline.name);
}

/** The pipeline's active partition keys: all if `given` is empty, or else just that one. */
export function keysFor(catalog: Catalog, pipeline: Pipeline, given: string): string[] {
  if (!pipeline.partitions) return [""];
  const active = catalog
    .partitionsOf(pipeline.partitions)
    .filter((partition) => runsFor(partition, pipeline.name));
  return active.map((partition) => partition.key).filter((key) => given === "" || key === given);
}

/** The key of `child` that reads this key of its parent. Empty if any of them may. */
export function keyBelow(child: Pipeline, parentKey: string): string {
  return child.partitions && child.after.every(({ partition }) => partition === undefined) ? parentKey : "";
}

/** `maxActiveRuns` or, if the pipeline sets none, 1 while it has a schedule or a cursor, and 16 otherwise. */
export function maxActiveRunsOf(
  catalog: World,
  { pipeline, partition }: Pick<Run, "pipeline" | "partition">,
  ifRemoved?: Pipeline,
): number {
  const { maxActiveRuns, cursor } = catalog.pipelines.get(pipeline) ?? ifRemoved ?? {};
  return maxActiveRuns ?? (cursor !== undefined || latestRuleOf(catalog, pipeline, partition) ? 1 : 16);
}

/** Every other pipeline that `step` leads to, nearest first. */
export function distancesFrom(
  start: Pipeline,
  step: (from: Pipeline) => readonly Pipeline[],
): Map<Pipeline, number> {
  const distances = new Map([[start, 0]]);
  for (const [pipeline, distance] of distances) {
    for (const next of step(pipeline)) if (!distances.has(next)) distances.set(next, distance + 1);
  }
  distances.delete(start);
  return distances;
}
