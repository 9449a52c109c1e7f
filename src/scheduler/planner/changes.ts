// What a project's next definitions would change, worked out from the catalog alone.
import { isDeepStrictEqual } from "node:util";
import type { Catalog } from "../../model/catalog.ts";
import type { Pipeline } from "../../model/pipeline.ts";
import { projectOf, type ReleaseChanges } from "../../model/release.ts";
import { renamesOf, withParentsRenamed } from "../../model/renames.ts";
import type { TimetableKey } from "./timetable-edit.ts";

export function pipelinesOfProject({ pipelines }: Catalog, project: string): Pipeline[] {
  return [...pipelines.values()].filter((pipeline) => projectOf(pipeline) === project);
}

function timingOf(pipeline: Pipeline, namesNow: Catalog["pastNames"]): unknown[] {
  const { schedule, period, timezone, start, partitions, after } = withParentsRenamed(pipeline, namesNow);
  return [schedule, period, timezone, start, partitions, after.map((one) => ({ ...one, writtenAs: "" }))];
}

export function changesOf(catalog: Catalog, project: string, pipelines: Pipeline[]): ReleaseChanges {
  const renamed = renamesOf(catalog, project, pipelines);
  const known = new Map(catalog.pipelines);
  const namesNow = new Map(catalog.pastNames);
  for (const { from, to } of renamed) {
    if (!known.has(to) && known.has(from)) known.set(to, known.get(from)!);
    namesNow.set(from, to).delete(to);
  }
  const names = (some: Pipeline[]): string[] => some.map(({ name }) => name).sort();
  const kept = new Set([...names(pipelines), ...renamed.map(({ from }) => from)]);
  const changed = pipelines.filter(({ name, version }) => (known.get(name)?.version ?? version) !== version);
  const isRescheduled = (one: Pipeline): boolean =>
    !isDeepStrictEqual(timingOf(one, namesNow), timingOf(known.get(one.name)!, namesNow));
  const notRenamed = (name: string): boolean => !renamed.some(({ to }) => to === name);
  return {
    added: names(pipelines.filter(({ name }) => !known.has(name))).filter(notRenamed),
    changed: names(changed).filter(notRenamed),
    removed: names(pipelinesOfProject(catalog, project)).filter((name) => !kept.has(name)),
    rescheduled: names(changed.filter(isRescheduled)),
    ...(renamed.length > 0 && { renamed }),
  };
}

/** The pools that other projects' tasks use, each with those tasks' pipelines and the places that they need. */
export function poolsUsedByOthers(
  catalog: Catalog,
  project: string,
): { pool: string; places: number; user: Pipeline }[] {
  return [...catalog.pipelines.values()]
    .filter((user) => projectOf(user) !== project)
    .flatMap((user) =>
      user.tasks.flatMap(({ pool, poolSlots }) => (pool ? { pool, places: poolSlots, user } : [])),
    );
}

export function timetableKeysOf(catalog: Catalog, { name, partitions }: Pipeline): TimetableKey[] {
  const keys = partitions ? catalog.partitionsOf(partitions).map(({ key }) => key) : [""];
  return keys.map((partition) => ({ pipeline: name, partition }));
}
