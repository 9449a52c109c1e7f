import type { Services } from "../../services.ts";
import type { Batch } from "../engine/batch.ts";
import { errorsIn, type Project } from "../../definitions/project.ts";
import type { TimetableKey } from "./timetable-edit.ts";
import { syncTimetables } from "./timetables.ts";
import {
  latestRelease,
  recordRelease,
  removePipelines,
  savePipelines,
  saveTeams,
} from "../tables/catalog.ts";
import { loadTimetables } from "../tables/timetables.ts";
import { limitsWithWaiters } from "../tables/limits.ts";
import { Engine } from "../engine/engine.ts";
import { createHash } from "node:crypto";

/** A new `label` makes definitions that were registered before count as new, for a deliberate rollback. */
function hashOf(project: Project, label: string): string {
  const versions = project.pipelines.map((pipeline) => pipeline.version).sort();
  const broken = errorsIn(project.problems).length > 0;
  return createHash("sha256")
    .update(
      JSON.stringify([
        versions,
        project.settings.pools,
        broken,
        label,
        ...Object.entries(project.settings.teams),
      ]),
    )
    .digest("hex");
}

async function timetableKeys(batch: Batch): Promise<TimetableKey[]> {
  const { catalog } = batch.snapshot;
  const stored = (await loadTimetables(batch.tx)).map(({ pipeline, partition }) => ({ pipeline, partition }));
  const current = [...catalog.pipelines.values()].flatMap(({ name, partitions }) =>
    (partitions ? catalog.partitionsOf(partitions).map(({ key }) => key) : [""]).map((partition) => ({
      pipeline: name,
      partition,
    })),
  );
  return [
    ...stored,
    ...current.filter(({ pipeline, partition }) => !catalog.timetableOf(pipeline, partition)),
  ];
}

/** Makes a project's definitions the newest. Runs that have started keep theirs. */
async function register(batch: Batch, project: Project, hash: string): Promise<void> {
  const { tx, snapshot } = batch;
  const known = snapshot.catalog.pipelines;
  const changed = project.pipelines.filter(
    (pipeline) => known.get(pipeline.name)?.version !== pipeline.version,
  );
  await savePipelines(tx, changed, snapshot.now);
  // A pipeline that is missing while a file is broken may well be in that file.
  if (errorsIn(project.problems).length === 0) {
    const names = new Set(project.pipelines.map((pipeline) => pipeline.name));
    const removed = [...known.keys()].filter((name) => !names.has(name));
    await removePipelines(tx, removed, snapshot.now);
  }
  await recordRelease(tx, hash, project.settings.pools);
  await saveTeams(tx, project.settings.teams);
  await batch.reloadCatalog();
  await syncTimetables(
    batch,
    await timetableKeys(batch),
    changed.map((pipeline) => pipeline.name),
  );
  // Capacities may have changed, so every waiter is looked at again.
  for (const { key } of await limitsWithWaiters(tx)) snapshot.agenda.openings.set(key, 1);
}

/**
 * Logs the project's problems, and registers its definitions unless newer ones are there. `deployedAt` is when its
 * files last changed; undefined for a reload, which is deliberate and so never counts as older.
 */
export async function registerProject(
  { engine, project, env, log }: Services,
  deployedAt: Date | undefined,
): Promise<void> {
  for (const { file, line, message, severity } of project.problems) {
    log[severity === "error" ? "error" : "warn"](`${file}:${line}: ${message}`);
  }
  const hash = hashOf(project, env.SIGNALBOX_RELEASE ?? "");
  const isOlder = await Engine.transact(engine, async (batch) => {
    const [latest] = await latestRelease(batch.tx, hash);
    if (latest?.hash === hash) return false;
    // These definitions have been replaced since, and this process has merely restarted with them. A revert has the
    // same content as an old release too, but its files are newer than the release it undoes.
    if (latest?.seen && deployedAt && deployedAt < latest.registeredAt) return true;
    await register(batch, project, hash);
    return false;
  });
  if (!isOlder) return;
  log.warn(
    "Newer definitions are registered, and stay. To roll back to these on purpose, give SIGNALBOX_RELEASE a new value.",
  );
}
