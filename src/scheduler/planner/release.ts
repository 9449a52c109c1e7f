import { isDeepStrictEqual } from "node:util";
import type { Catalog } from "../../model/catalog.ts";
import { type Actor, actorKey } from "../../model/permissions.ts";
import type { Pipeline } from "../../model/pipeline.ts";
import { projectOf, type Release, type ReleaseChanges } from "../../model/release.ts";
import { upgradeTo } from "../../model/runs/new-run.ts";
import type { Batch } from "../engine/batch.ts";
import { openRun } from "../rules/run-state.ts";
import { recordAudit } from "../tables/audit.ts";
import { removePipelines, savePipelines, savePools, saveTeams, setReleaseOf } from "../tables/catalog.ts";
import { limitsWithWaiters } from "../tables/limits.ts";
import { insertRelease, pruneReleases } from "../tables/releases.ts";
import { skippedByRemoval } from "../tables/runs/load.ts";
import { loadTimetables } from "../tables/timetables.ts";
import { isGone, type TimetableKey } from "./timetable-edit.ts";
import { syncTimetables } from "./timetables.ts";

export interface NewRelease extends Pick<Release, "project" | "hash" | "files" | "settings" | "previous"> {
  /** All of the project's. Whatever else it has registered is removed. */
  pipelines: Pipeline[];
  actor: Actor;
  why?: string | undefined;
  restores?: number | undefined;
}

export function pipelinesOfProject({ pipelines }: Catalog, project: string): Pipeline[] {
  return [...pipelines.values()].filter((pipeline) => projectOf(pipeline) === project);
}

const timingOf = ({ schedule, period, timezone, start, partitions, after }: Pipeline): unknown[] => [
  schedule,
  period,
  timezone,
  start,
  partitions,
  after,
];

export function changesOf(catalog: Catalog, project: string, pipelines: Pipeline[]): ReleaseChanges {
  const known = catalog.pipelines;
  const names = (some: Pipeline[]): string[] => some.map(({ name }) => name).sort();
  const kept = new Set(names(pipelines));
  const changed = pipelines.filter(({ name, version }) => (known.get(name)?.version ?? version) !== version);
  return {
    added: names(pipelines.filter(({ name }) => !known.has(name))),
    changed: names(changed),
    removed: names(pipelinesOfProject(catalog, project)).filter((name) => !kept.has(name)),
    rescheduled: names(
      changed.filter((one) => !isDeepStrictEqual(timingOf(one), timingOf(known.get(one.name)!))),
    ),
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

async function timetableKeys(batch: Batch): Promise<TimetableKey[]> {
  const { catalog } = batch.snapshot;
  const stored = (await loadTimetables(batch.tx)).map(({ pipeline, partition }) => ({ pipeline, partition }));
  const current = [...catalog.pipelines.values()].flatMap((pipeline) => timetableKeysOf(catalog, pipeline));
  return [
    ...stored,
    ...current.filter(({ pipeline, partition }) => !catalog.timetableOf(pipeline, partition)),
  ];
}

/** Makes these definitions the newest, and plans by them. Runs that have started keep theirs. */
export async function redefine(
  batch: Batch,
  pipelines: Pipeline[],
  alsoWrite?: () => Promise<void>,
): Promise<void> {
  const { tx, snapshot } = batch;
  const known = snapshot.catalog.pipelines;
  const changed = pipelines.filter(({ name, version }) => known.get(name)?.version !== version);
  const names = changed.map(({ name }) => name);
  const skipped = await batch.adoptRuns(await skippedByRemoval(tx, names));
  await savePipelines(tx, changed, snapshot.now);
  await alsoWrite?.();
  await batch.reloadCatalog();
  // A pipeline that returns gets back the runs that were waiting when it was removed.
  for (const run of skipped.filter((each) => !isGone(snapshot.catalog, each))) {
    snapshot.editRun(run, upgradeTo(snapshot.newestOf(run), run));
    openRun(snapshot, run);
  }
  await syncTimetables(batch, await timetableKeys(batch), names);
  // Capacities may have changed, so every waiter is looked at again.
  for (const { key } of await limitsWithWaiters(tx)) snapshot.agenda.openings.set(key, 1);
}

/** The one way in which a project changes, whether by a start, a deploy or a rollback. It checks nothing. */
export async function applyRelease(batch: Batch, next: NewRelease): Promise<Release> {
  const { tx, snapshot } = batch;
  const { catalog, now } = snapshot;
  const { pipelines, actor, why, restores = null, ...fields } = next;
  const { project, files, settings } = fields;
  const changes = changesOf(catalog, project, pipelines);
  const release = await insertRelease(tx, {
    ...fields,
    changes,
    restores,
    versions: pipelines.map(({ version }) => version),
    registeredAt: now,
    deployedBy: actorKey(actor),
    why: why ?? null,
  });
  await redefine(batch, pipelines, async () => {
    const names = pipelines.map(({ name }) => name);
    const deployed = files === null ? [] : names.filter((name) => !settings.builtIn?.includes(name));
    await setReleaseOf(tx, names, deployed, release.id);
    await removePipelines(tx, changes.removed, now);
    if (settings.teams) await saveTeams(tx, settings.teams);
    if (!settings.pools) return;
    const inUse = poolsUsedByOthers(catalog, project).map(({ pool }) => [pool, catalog.pools[pool]]);
    await savePools(tx, { ...Object.fromEntries(inUse), ...settings.pools });
  });
  const entry = { at: now, actor, why, detail: { project, release: release.id } };
  const action = restores === null ? "deploy" : "rollback";
  await recordAudit(tx, [
    ...(files === null && restores === null ? [] : [{ ...entry, action, subject: `project:${project}` }]),
    ...changes.removed.map((subject) => ({ ...entry, action: "remove-pipeline", subject })),
  ]);
  await pruneReleases(tx);
  return release;
}
