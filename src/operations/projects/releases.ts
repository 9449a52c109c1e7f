import { assemble } from "../../definitions/compile/assemble.ts";
import { jobTypeOf } from "../../definitions/files/submission.ts";
import { withInstallation } from "../../definitions/installation.ts";
import { errorsIn, type Problem } from "../../definitions/project.ts";
import { sourceOf } from "../../definitions/source.ts";
import type { Catalog } from "../../model/catalog.ts";
import { Refusal } from "../../model/errors.ts";
import { type Action, type Actor, authorize } from "../../model/permissions.ts";
import type { Pipeline } from "../../model/pipeline.ts";
import { dependantsAffected, projectOf, type Release, type ReleaseChanges } from "../../model/release.ts";
import { didYouMean } from "../../model/text/suggest.ts";
import {
  changesOf,
  commitRelease,
  pastSlotsOf,
  pipelinesOfProject,
  refuseOvertaken,
} from "../../scheduler/index.ts";
import {
  currentReleases,
  findReleases,
  loadRelease,
  RELEASES_KEPT,
} from "../../scheduler/tables/releases.ts";
import type { Services } from "../../services.ts";
import { refuseRemovals } from "./proposal.ts";

const MOST_TRIES = 20;

export function deployOf(catalog: Catalog, project: string): Action {
  const owners = pipelinesOfProject(catalog, project).flatMap((pipeline) => pipeline.owners);
  return { kind: "deploy", project, owners };
}

export async function authorizeDeploy(services: Services, actor: Actor, project: string): Promise<void> {
  authorize(services.project.settings, actor, deployOf(await services.engine.catalog(), project));
}

/** `attempt` gives undefined when another project changed while it was checking. */
export async function untilCommitted<Result>(attempt: () => Promise<Result | undefined>): Promise<Result> {
  for (let tries = 0; tries < MOST_TRIES; tries++) {
    const result = await attempt();
    if (result) return result;
  }
  throw new Refusal("unavailable", "Other projects kept changing while this one was checked. Try again.");
}

/** The release in effect of each project, by name. */
export function listProjects(services: Services, actor: Actor): Promise<Release[]> {
  authorize(services.project.settings, actor, { kind: "read" });
  return currentReleases(services.db);
}

async function findProject({ db }: Services, typed: string): Promise<Release> {
  const all = await currentReleases(db);
  const current =
    all.find(({ project }) => project === typed) ??
    all.find(({ project }) => project.toLowerCase() === typed.toLowerCase());
  if (current) return current;
  const names = all.map(({ project }) => project);
  const hint = didYouMean(typed, names) || ` The projects are ${names.join(", ")}.`;
  throw new Refusal("not_found", `There is no project "${typed}".${hint}`);
}

/** Newest first, of one project or of all. */
export async function listReleases(
  services: Services,
  actor: Actor,
  request: { project?: string | undefined; limit?: number | undefined; cursor?: string | undefined },
): Promise<{ releases: (Release & { current: boolean })[]; next: string | null }> {
  const current = new Set((await listProjects(services, actor)).map(({ id }) => id));
  const { limit = 20, cursor } = request;
  const project = request.project && (await findProject(services, request.project)).project;
  const found = await findReleases(services.db, { project, cursor }, limit + 1);
  const releases = found.slice(0, limit).map((release) => ({ ...release, current: current.has(release.id) }));
  return { releases, next: found.length > limit ? String(releases.at(-1)!.id) : null };
}

export interface RollbackRequest {
  project: string;
  /** By default, the release that the one in effect replaced. */
  to?: number | undefined;
  /** Refuses unless this is still the release in effect, so that asking twice does not go back twice. */
  base?: number | undefined;
  why?: string | undefined;
}

/** Other projects may have moved on since, so an old release is checked against them as a new one is. */
function refuseMisfit(services: Services, catalog: Catalog, target: Release, pipelines: Pipeline[]): void {
  const { project, settings: own, files } = target;
  const ownTypes = files === null ? services.project.jobTypes.values() : (own.jobTypes ?? []).map(jobTypeOf);
  const problems: Problem[] = [];
  assemble(
    pipelines.map((compiled) => ({
      compiled,
      source: sourceOf({ name: compiled.name }),
      file: "",
      lineOf: () => 1,
    })),
    {
      settings: { ...withInstallation(own, services.project.settings), pools: own.pools ?? catalog.pools },
      settingsDamaged: false,
      calendars: new Map(),
      jobTypes: new Map([...services.builtIn.jobTypes, ...ownTypes].map((type) => [type.name, type])),
      unreadable: new Set(),
      others: new Map([...catalog.pipelines].filter(([, pipeline]) => projectOf(pipeline) !== project)),
      replaced: pipelinesOfProject(catalog, project),
      offline: false,
    },
    problems,
  );
  const errors = errorsIn(problems).map(({ pipeline, message }) => `${pipeline}: ${message}`);
  if (errors.length > 0)
    throw new Refusal("conflict", [`Release ${target.id} no longer fits.`, ...errors].join("\n"));
  refuseRemovals(catalog, project, pipelines, own.pools);
}

async function findRollback(
  services: Services,
  actor: Actor,
  request: RollbackRequest,
): Promise<{ current: Release; target: Release; pipelines: Pipeline[] }> {
  const { db, engine } = services;
  authorize(services.project.settings, actor, { kind: "read" });
  const current = await findProject(services, request.project);
  const { project } = current;
  await authorizeDeploy(services, actor, project);
  refuseOvertaken(current, request.base ?? current.id);
  const id = request.to ?? current.previous;
  if (id === null) throw new Refusal("conflict", `${project} has no earlier release to go back to.`);
  if (id === current.id) throw new Refusal("conflict", `Release ${id} is the one in effect.`);
  const target = await loadRelease(db, id);
  if (target?.project !== project) throw new Refusal("not_found", `${project} has no release ${id}.`);
  if (!target.versions) {
    throw new Refusal(
      "conflict",
      `Release ${id} is gone: only the last ${RELEASES_KEPT} are kept. Deploy its files again.`,
    );
  }
  const { settings, versions } = target;
  // The built-in pipelines come with Signalbox, which a rollback does not change.
  const builtIn = services.project.pipelines.filter(({ name }) => !services.project.written.includes(name));
  const pipelines = (await engine.definitions(versions)).map(
    (old) => (settings.builtIn?.includes(old.name) && builtIn.find(({ name }) => name === old.name)) || old,
  );
  return { current, target, pipelines };
}

export interface RollbackPreview {
  current: Release;
  target: Release;
  changes: ReleaseChanges;
  /** The pipelines below those whose slots move. */
  dependants: string[];
  pastSlots: Record<string, number>;
}

/** Refuses all that the rollback would, and changes nothing. */
export async function previewRollback(
  services: Services,
  actor: Actor,
  request: RollbackRequest,
): Promise<RollbackPreview> {
  const { current, target, pipelines } = await findRollback(services, actor, request);
  const catalog = await services.engine.catalog();
  refuseMisfit(services, catalog, target, pipelines);
  const changes = changesOf(catalog, target.project, pipelines);
  const dependants = [...dependantsAffected(catalog, changes).keys()].map(({ name }) => name);
  const { pastSlots } = pastSlotsOf(catalog, target.project, pipelines, services.clock.now());
  return { current, target, changes, dependants, pastSlots };
}

/** Puts a copy of an earlier release into effect. A second rollback goes further back. */
export async function rollback(services: Services, actor: Actor, request: RollbackRequest): Promise<Release> {
  const { current, target, pipelines } = await findRollback(services, actor, request);
  const { id, project, hash, files, settings, previous } = target;
  const next = { project, hash, files, settings, previous, pipelines, actor, why: request.why, restores: id };
  return untilCommitted(async () => {
    const catalog = await services.engine.catalog();
    refuseMisfit(services, catalog, target, pipelines);
    return commitRelease(services, next, current.id, catalog);
  });
}
