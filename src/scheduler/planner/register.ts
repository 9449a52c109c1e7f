import { isDeepStrictEqual } from "node:util";
import { releaseSettingsOf } from "../../definitions/installation.ts";
import { errorsIn, type Project } from "../../definitions/project.ts";
import type { Catalog } from "../../model/catalog.ts";
import { Refusal } from "../../model/errors.ts";
import { SYSTEM } from "../../model/permissions.ts";
import { projectOf, type Release } from "../../model/release.ts";
import { some } from "../../model/text/words.ts";
import type { Sql } from "../../platform/storage/database.ts";
import type { Services } from "../../services.ts";
import type { Batch } from "../engine/batch.ts";
import { Engine } from "../engine/engine.ts";
import { PRESENCE_EVERY } from "../tables/workers.ts";
import { settlesWithin } from "../../platform/within.ts";
import { SECOND } from "../../model/clock.ts";
import { deleteProcess, liveProcesses, saveProcess } from "../tables/processes.ts";
import { currentRelease, seenBefore } from "../tables/releases.ts";
import { likelyRenameText, renamesOf } from "../../model/renames.ts";
import { changesOf, pipelinesOfProject } from "./changes.ts";
import { pastSlotsOf } from "./past-slots.ts";
import { applyRelease, redefine } from "./release.ts";

/**
 * What is registered, for a folder to be checked against. If the folder holds all of a project that `start`
 * registered under another name, it is that project renamed, and takes its pipelines along.
 */
export function registeredBeside(catalog: Catalog, project: Project): Catalog["pipelines"] {
  const held = new Set([...project.written, ...project.pipelines.map(({ name }) => name)]);
  const all = [...catalog.pipelines];
  const apart = new Set(
    all.filter(([name]) => !held.has(name) || catalog.releases.has(name)).map(([, one]) => projectOf(one)),
  );
  return new Map(all.filter(([, pipeline]) => apart.has(projectOf(pipeline))));
}

/** Another team's folder would replace the pipelines, and its workers would take tasks whose files they lack. */
async function refuseStranger(sql: Sql, { dir, written }: Project): Promise<void> {
  const served = new Set((await liveProcesses(sql)).flatMap(({ pipelines }) => pipelines));
  if (served.size === 0 || written.some((name) => served.has(name))) return;
  throw new Refusal(
    "conflict",
    `${dir} shares no pipeline with the folder that this database's running processes serve (${some([...served])}), so nothing was started. ` +
      'To add its pipelines beside those, give it a name of its own with "project:" in signalbox.yml, and run "signalbox deploy". ' +
      "To add a process, set SIGNALBOX_DIR to their folder. To replace their pipelines with these, stop them first.",
  );
}

/** Keeps saying what this process serves, until the result is called. */
export function stayPresent(services: Services, process: string): () => Promise<unknown> {
  const { db, log } = services;
  const note = (err: unknown): void => log.debug({ err }, "The process could not say whether it is alive");
  const timer = setInterval(() => {
    saveProcess(db, process, services.project.name, services.project.written).catch(note);
  }, PRESENCE_EVERY);
  return () => (clearInterval(timer), settlesWithin(deleteProcess(db, process).catch(note), SECOND));
}

interface Registration {
  warning?: string;
  /** The release that stays in effect, although the folder differs and someone may expect it to count. */
  stays?: Release | undefined;
}

async function register(services: Services, batch: Batch, deliberate: boolean): Promise<Registration> {
  const { project } = services;
  const label = services.env.SIGNALBOX_RELEASE ?? "";
  const { catalog, now } = batch.snapshot;
  const { name, hash, written } = project;
  const current = await currentRelease(batch.tx, name);
  const seen = await seenBefore(batch.tx, hash, label);
  const forced = label !== "" && !seen.label;
  const wasRenamed = project.pipelines.some(
    (one) => projectOf(catalog.pipelines.get(one.name) ?? one) !== name,
  );
  const isReplaced = (current?.hash !== hash || wasRenamed) && seen.hash && !deliberate;
  if (!forced && (current?.files || isReplaced)) {
    // The built-in pipelines still follow an upgrade of Signalbox.
    const builtIn = project.pipelines.filter(
      (one) => !written.includes(one.name) && current?.settings.builtIn?.includes(one.name),
    );
    if (current?.files && changesOf(catalog, name, builtIn).changed.length > 0)
      await redefine(services, batch, builtIn);
    if (current?.hash === hash) return {};
    const warning = current?.files
      ? `${name} is deployed as release ${current.id}, so this folder's pipelines are not registered. Use "signalbox deploy", or give SIGNALBOX_RELEASE a new value.`
      : 'Newer definitions are registered, and stay. To go back to these on purpose, run "signalbox rollback", or give SIGNALBOX_RELEASE a new value.';
    // Once a project is deployed, it is usual for the servers to have an earlier folder.
    return { warning, stays: current?.files && seen.hash ? undefined : current };
  }

  const loaded = new Set(project.pipelines.map((pipeline) => pipeline.name));
  for (const { from } of renamesOf(catalog, name, project.pipelines)) loaded.add(from);
  const missing = pipelinesOfProject(catalog, name).filter((pipeline) => !loaded.has(pipeline.name));
  const needed = new Set(
    missing.filter((one) =>
      catalog.dependantsOf(one.name).some((user) => projectOf(user) !== name && !loaded.has(user.name)),
    ),
  );
  for (const { after } of needed)
    for (const parent of missing)
      if (after.some(({ pipeline }) => pipeline === parent.name)) needed.add(parent);
  // A pipeline that is missing while a file is broken may well be in that file.
  const kept = errorsIn(project.problems).length > 0 ? missing : [...needed];
  const pipelines = [...project.pipelines, ...kept];
  const settings = { ...releaseSettingsOf(project, true), connections: undefined, label };
  const { added, changed, removed, renamed = [] } = changesOf(catalog, name, pipelines);
  const isSame =
    current?.hash === hash &&
    [added, changed, removed, renamed].flat().length === 0 &&
    isDeepStrictEqual(current.settings.pools, settings.pools);
  if (forced || !isSame) {
    const previous = current?.id ?? null;
    await applyRelease(services, batch, {
      project: name,
      hash,
      files: null,
      settings,
      previous,
      pipelines,
      actor: SYSTEM,
    });
  }
  const stay = [...needed].map((pipeline) => pipeline.name);
  const warnings = [
    ...(stay.length > 0 ? [`Not removed, since other projects depend on them: ${some(stay)}.`] : []),
    ...pastSlotsOf(catalog, name, pipelines, now).likelyRenames.map(likelyRenameText),
  ];
  return { warning: warnings.join(" ") };
}

/**
 * Logs the problems of this process's folder, and makes it its project's release, unless that would undo a newer one.
 * What is `deliberate`, such as a reload, may. Gives the release that stays in its place, if that is news.
 */
export async function registerProject(
  services: Services,
  { process, deliberate }: { process: string; deliberate: boolean },
): Promise<Release | undefined> {
  const { db, engine, project, log } = services;
  for (const { file, line, message, severity } of project.problems) {
    log[severity === "error" ? "error" : "warn"](`${file}:${line}: ${message}`);
  }
  const { warning, stays } = await Engine.transact(engine, async (batch) => {
    // On the embedded database, any other process on record is an earlier self.
    if (!deliberate && !db.embedded) await refuseStranger(batch.tx, project);
    await saveProcess(batch.tx, process, project.name, project.written);
    return register({ ...services, project }, batch, deliberate);
  });
  if (warning) log.warn(warning);
  return stays;
}
