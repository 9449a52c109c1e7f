import { type Actor, actorKey } from "../../model/permissions.ts";
import type { Pipeline } from "../../model/pipeline.ts";
import { type Release, RELEASE_NOTICES } from "../../model/release.ts";
import { upgradeTo } from "../../model/runs/new-run.ts";
import type { Batch } from "../engine/batch.ts";
import { openRun } from "../rules/run-state.ts";
import { type AuditEntry, recordAudit } from "../tables/audit.ts";
import { removePipelines, savePipelines, savePools, saveTeams, setReleaseOf } from "../tables/catalog.ts";
import { limitsWithWaiters } from "../tables/limits.ts";
import { insertRelease, pruneReleases } from "../tables/releases.ts";
import { skippedByRemoval } from "../tables/runs/load.ts";
import { loadTimetables } from "../tables/timetables.ts";
import { isGone, type TimetableKey } from "./timetable-edit.ts";
import { syncTimetables } from "./timetables.ts";
import type { Rename } from "../../model/renames.ts";
import { idsOf } from "../../model/run.ts";
import type { Services } from "../../services.ts";
import { holdRun } from "../rules/dependencies.ts";
import { closeQuestions, insertQuestion } from "../tables/rename-questions.ts";
import { changesOf, poolsUsedByOthers, timetableKeysOf } from "./changes.ts";
import { pastSlotsOf } from "./past-slots.ts";
import { moveHistory } from "./rename.ts";

export interface NewRelease extends Pick<Release, "project" | "hash" | "files" | "settings" | "previous"> {
  /** All of the project's. Whatever else it has registered is removed. */
  pipelines: Pipeline[];
  actor: Actor;
  why?: string | undefined;
  restores?: number | undefined;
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

interface Redefinition {
  renames?: Rename[];
  /** New pipelines whose past slots are not to start yet. */
  fromNow?: string[];
  alsoWrite?: () => Promise<void>;
}

export function renameEntry(entry: Omit<AuditEntry, "action" | "subject">, { from, to }: Rename): AuditEntry {
  return { ...entry, action: "rename-pipeline", subject: from, detail: { ...entry.detail, to } };
}

/** Makes these definitions the newest, and plans by them. Runs that have started keep theirs. */
export async function redefine(
  services: Services,
  batch: Batch,
  pipelines: Pipeline[],
  { renames = [], fromNow = [], alsoWrite }: Redefinition = {},
): Promise<void> {
  const { tx, snapshot } = batch;
  const known = snapshot.catalog.pipelines;
  const changed = pipelines.filter(({ name, version }) => known.get(name)?.version !== version);
  const names = [...new Set([...changed.map(({ name }) => name), ...renames.map(({ to }) => to)])];
  const skippedIds = idsOf(await skippedByRemoval(tx, [...names, ...renames.map(({ from }) => from)]));
  for (const rename of renames) await moveHistory(services, batch, rename);
  const skipped = await batch.loadRuns(skippedIds);
  await savePipelines(tx, changed, snapshot.now);
  await alsoWrite?.();
  await batch.reloadCatalog();
  // A pipeline that returns gets back the runs that were waiting when it was removed.
  for (const run of skipped) {
    if (isGone(snapshot.catalog, run)) {
      snapshot.editRun(run, { held: false });
      continue;
    }
    snapshot.editRun(run, upgradeTo(snapshot.newestOf(run), run));
    openRun(snapshot, run);
    if (run.held) holdRun(snapshot, run);
  }
  await syncTimetables(batch, await timetableKeys(batch), names, fromNow);
  // Capacities may have changed, so every waiter is looked at again.
  for (const { key } of await limitsWithWaiters(tx)) snapshot.agenda.openings.set(key, 1);
}

/** The one way in which a project changes, whether by a start, a deploy or a rollback. It checks nothing. */
export async function applyRelease(services: Services, batch: Batch, next: NewRelease): Promise<Release> {
  const { tx, snapshot } = batch;
  const { catalog, now } = snapshot;
  const { pipelines, actor, why, restores = null, ...fields } = next;
  const { project, files, settings } = fields;
  const changes = changesOf(catalog, project, pipelines);
  const renames = changes.renamed ?? [];
  const { likelyRenames } = pastSlotsOf(catalog, project, pipelines, now);
  const release = await insertRelease(tx, {
    ...fields,
    changes,
    restores,
    versions: pipelines.map(({ version }) => version),
    registeredAt: now,
    deployedBy: actorKey(actor),
    why: why ?? null,
  });
  const alsoWrite = async (): Promise<void> => {
    const names = pipelines.map(({ name }) => name);
    const deployed = files === null ? [] : names.filter((name) => !settings.builtIn?.includes(name));
    await setReleaseOf(tx, names, deployed, release.id);
    await removePipelines(tx, changes.removed, now);
    if (settings.teams) await saveTeams(tx, settings.teams);
    if (!settings.pools) return;
    const inUse = poolsUsedByOthers(catalog, project).map(({ pool }) => [pool, catalog.pools[pool]]);
    await savePools(tx, { ...Object.fromEntries(inUse), ...settings.pools });
  };
  const fromNow = likelyRenames.map(({ to }) => to);
  await redefine(services, batch, pipelines, { renames, fromNow, alsoWrite });
  const [oldNames, newNames] = [renames.map(({ from }) => from), renames.map(({ to }) => to)];
  await closeQuestions(tx, newNames, "renamed", release.deployedBy);
  await closeQuestions(tx, [...changes.removed, ...oldNames], "withdrawn", release.deployedBy);
  for (const likely of likelyRenames) await insertQuestion(tx, likely);
  const entry = { at: now, actor, why, detail: { project, release: release.id } };
  const action = restores === null ? "deploy" : "rollback";
  await recordAudit(tx, [
    ...(files === null && restores === null ? [] : [{ ...entry, action, subject: `project:${project}` }]),
    ...changes.removed.map((subject) => ({ ...entry, action: "remove-pipeline", subject })),
    ...renames.map((rename) => renameEntry(entry, rename)),
  ]);
  await pruneReleases(tx);
  tx.afterCommit(() => services.queue.wake(RELEASE_NOTICES));
  return release;
}
