import { versionWithParentsRenamed } from "../../definitions/compile/former-names.ts";
import { compileProject } from "../../definitions/files/load.ts";
import type { ProjectFiles } from "../../definitions/files/project-files.ts";
import { isProjectKey } from "../../definitions/installation.ts";
import { type Problem, type Project, refuseErrors } from "../../definitions/project.ts";
import { mappingOf } from "../../definitions/shared/merge.ts";
import { isDeepStrictEqual } from "node:util";
import type { Catalog } from "../../model/catalog.ts";
import { Refusal } from "../../model/errors.ts";
import type { Pipeline } from "../../model/pipeline.ts";
import { projectOf } from "../../model/release.ts";
import { putIdsInSettings } from "../../model/slack-names.ts";
import { some } from "../../model/text/words.ts";
import { changesOf, pastSlotsOf, pipelinesOfProject, poolsUsedByOthers } from "../../scheduler/index.ts";
import type { Services } from "../../services.ts";
import { diff, type Diff, shownDefinition } from "../pipelines/diff.ts";
import { type LikelyRename, newNames, renamesOf, withParentsRenamed } from "../../model/renames.ts";

/** What a deploy would do. */
export interface Plan extends Diff {
  /** By pipeline: how many slots that have passed it would start. */
  pastSlots: Record<string, number>;
  /** Their past slots wait for an answer. */
  likelyRenames: LikelyRename[];
  warnings: Problem[];
}

/** Refuses definitions that take away what another project's pipelines depend on. */
export function refuseRemovals(
  catalog: Catalog,
  project: string,
  pipelines: Pipeline[],
  pools: Catalog["pools"] | undefined,
): void {
  const kept = new Set(pipelines.map(({ name }) => name));
  const described = (user: Pipeline): string => `${user.name} (project ${projectOf(user)})`;
  const problems = changesOf(catalog, project, pipelines).removed.flatMap((name) => {
    const users = catalog
      .dependantsOf(name)
      .filter((user) => projectOf(user) !== project && !kept.has(user.name));
    return users.length > 0
      ? `${name} cannot be removed: it is needed by ${some(users.map(described))}. To rename it, give the new one "formerly: [${name}]".`
      : [];
  });
  for (const { pool, places, user } of pools ? poolsUsedByOthers(catalog, project) : []) {
    if ((pools![pool] ?? 0) < places && !kept.has(user.name))
      problems.push(`The pool ${pool} must keep at least ${places}: it is needed by ${described(user)}.`);
  }
  if (problems.length > 0) throw new Refusal("conflict", [...new Set(problems)].join("\n"));
}

/** The installation's settings are read when its processes start, so a deploy says which of them it leaves as they are. */
function settingsLeftAlone(
  { project: installed }: Services,
  { settings: document }: ProjectFiles,
  project: Project,
): Problem[] {
  const isInstallation = project.name === installed.name;
  const differs = (key: string): boolean =>
    !["pools", "teams"].includes(key) &&
    !isDeepStrictEqual(Reflect.get(project.settings, key), Reflect.get(installed.settings, key));
  return Object.keys(mappingOf(document?.value))
    .filter((key) => !isProjectKey(key) && (!isInstallation || differs(key)))
    .map((key) => ({
      file: document!.file,
      line: document!.lineOf([key]),
      severity: "warning",
      message: isInstallation
        ? `${key}: A deploy does not change it. Start or reload the servers with this file.`
        : `${key}: It is ignored, since only the project ${installed.name} sets it.`,
    }));
}

/**
 * Compiles a project in this server's environment, with the installation's settings and among the other projects'
 * pipelines. With `takeOver`, those of the same names count as its own.
 */
export async function compileAmongOthers(
  services: Services,
  catalog: Catalog,
  files: ProjectFiles,
  takeOver = false,
): Promise<Project> {
  const taken = new Set(takeOver ? files.sources.map(({ source }) => source.spec.name) : []);
  const project = await compileProject(".", files, {
    ...services.builtIn,
    environment: services.env.SIGNALBOX_ENV ?? "",
    installation: { ...services.project.settings, pools: catalog.pools },
    registered: new Map([...catalog.pipelines].filter(([name]) => !taken.has(name))),
  });
  refuseErrors(project.problems);
  if (project.name === services.project.name) putIdsInSettings(project.settings, catalog.slackIds);
  project.problems.push(...settingsLeftAlone(services, files, project));
  return project;
}

export async function planOf(services: Services, catalog: Catalog, project: Project): Promise<Plan> {
  const names = new Set(project.pipelines.map(({ name }) => name));
  const renames = renamesOf(catalog, project.name, project.pipelines);
  const namesNow = newNames(renames);
  const all = [...catalog.pipelines.values()].map((pipeline) => withParentsRenamed(pipeline, namesNow));
  const others = all.filter((pipeline) => projectOf(pipeline) !== project.name && !names.has(pipeline.name));
  // As they were compiled, like those that they are compared with.
  const own = await services.engine.definitions(
    pipelinesOfProject(catalog, project.name).map(({ version }) => version),
  );
  const taken = all.filter((pipeline) => projectOf(pipeline) !== project.name && names.has(pipeline.name));
  const pools = project.name === services.project.name ? project.settings.pools : catalog.pools;
  // A renamed pipeline is compared with its old self. A parent that another project has renamed is no change here.
  const before = own.map((pipeline) => ({
    ...versionWithParentsRenamed(pipeline, catalog.pastNames),
    name: namesNow.get(pipeline.name) ?? pipeline.name,
  }));
  const found = diff(
    { pipelines: [...before, ...taken, ...others].map(shownDefinition), pools: catalog.pools },
    { pipelines: [...project.pipelines, ...others].map(shownDefinition), pools },
  );
  for (const { from, to } of renames)
    found.changes
      .find(({ pipeline }) => pipeline === to)
      ?.edits.unshift({ path: "name", before: from, after: to });
  const pastSlots = pastSlotsOf(catalog, project.name, project.pipelines, services.clock.now());
  const written = new Map([...catalog.slackIds].map(([name, id]) => [id, name]));
  const owners = [
    ...new Set(found.owners.map((owner) => written.get(catalog.slackIds.get(owner) ?? owner) ?? owner)),
  ];
  return { ...found, ...pastSlots, owners, warnings: project.problems };
}
