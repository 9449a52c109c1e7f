import { setTimeout as sleep } from "node:timers/promises";
import { filesOf, type Submission } from "../../definitions/files/submission.ts";
import { releaseSettingsOf } from "../../definitions/installation.ts";
import { type Project, refuseErrors } from "../../definitions/project.ts";
import {
  deleteTrial,
  requestTrial,
  type SetupTrial,
  trialState,
} from "../../execution/tables/setup-trials.ts";
import type { Catalog } from "../../model/catalog.ts";
import { SECOND } from "../../model/clock.ts";
import { Refusal } from "../../model/errors.ts";
import { type Actor, authorize } from "../../model/permissions.ts";
import type { Release } from "../../model/release.ts";
import { plural, some } from "../../model/text/words.ts";
import { checkArchive, digestOf } from "../../platform/archive/archive.ts";
import { commitRelease, pipelinesOfProject, refuseOvertaken } from "../../scheduler/index.ts";
import { currentRelease, hasFiles, saveFiles } from "../../scheduler/tables/releases.ts";
import type { Services } from "../../services.ts";
import { compileAmongOthers, type Plan, planOf, refuseRemovals } from "./proposal.ts";
import { authorizeDeploy, untilCommitted } from "./releases.ts";

/** Shorter than a load balancer waits for a reply. */
const WAIT_FOR_SETUP = 20 * SECOND;

export interface DiffRequest {
  project: string;
  definitions: Submission;
  /** Pipelines of the same names move here from their projects. Only an admin may deploy with it. */
  takeOver?: boolean | undefined;
}

export interface DeployRequest extends DiffRequest {
  /** The digest that `uploadFiles` gave. */
  files: string;
  /** The release that it is meant to replace, or null for none. By default, the one in effect. */
  base?: number | null | undefined;
  /** Allows it to remove pipelines and to start past slots. */
  yes?: boolean | undefined;
  why?: string | undefined;
}

export interface DeployResult {
  /** `preparing`: a worker is still trying its setup, so ask again. */
  outcome: "deployed" | "unchanged" | "preparing";
  /** The one in effect now. */
  release: Release | undefined;
  plan: Plan;
}

/** Stores an archive until a deploy names it. */
export async function uploadFiles(
  services: Services,
  actor: Actor,
  { project, archive }: { project: string; archive: Uint8Array },
): Promise<{ files: string }> {
  await authorizeDeploy(services, actor, project);
  await checkArchive(archive);
  const files = digestOf(archive);
  await saveFiles(services.db, project, files, archive);
  return { files };
}

/** A team that forgot to name its project would replace the installation's pipelines, and in CI `--yes` is usual. */
function refuseUnnamedStranger(catalog: Catalog, { name, settings, pipelines, written }: Project): void {
  const builtIn = pipelines.map((pipeline) => pipeline.name).filter((each) => !written.includes(each));
  const theirs = pipelinesOfProject(catalog, name)
    .map((pipeline) => pipeline.name)
    .filter((each) => !builtIn.includes(each));
  if (settings.project || theirs.length === 0 || theirs.some((each) => written.includes(each))) return;
  throw new Refusal(
    "conflict",
    `This folder names no project, so it is ${name}, but it has none of ${name}'s pipelines (${some(theirs)}). ` +
      `Give it a name of its own with "project:" in signalbox.yml. To replace those pipelines, write "project: ${name}".`,
  );
}

async function propose(services: Services, catalog: Catalog, request: DiffRequest): Promise<Project> {
  const { definitions, takeOver } = request;
  for (const { file, spec, checks } of definitions.pipelines) {
    if (checks <= (services.project.checks.get(String(spec.name))?.length ?? 0)) continue;
    throw new Refusal(
      "invalid",
      `${file}: ${String(spec.name)} has a "check", which the server would have to run, and only workers run a deployed project's code. Check the parameters in its first task, and throw a PermanentError.`,
    );
  }
  const project = await compileAmongOthers(services, catalog, filesOf(definitions), takeOver);
  if (project.name !== request.project) {
    throw new Refusal(
      "invalid",
      `These definitions are those of the project ${project.name}, not ${request.project}.`,
    );
  }
  refuseUnnamedStranger(catalog, project);
  const pools = project.name === services.project.name ? project.settings.pools : undefined;
  refuseRemovals(catalog, project.name, project.pipelines, pools);
  return project;
}

/** Refuses all that a deploy would, short of trying its setup, and stores nothing. */
export async function diffProject(services: Services, actor: Actor, request: DiffRequest): Promise<Plan> {
  authorize(services.project.settings, actor, { kind: "read" });
  const catalog = await services.engine.catalog();
  const project = await propose(services, catalog, request);
  project.problems.push(...(await services.resolveNames(project.slackNames, { dryRun: true })));
  refuseErrors(project.problems);
  return planOf(services, catalog, project);
}

function refuseUnconfirmed({ changes, pastSlots }: Plan): void {
  const removed = changes.filter(({ kind }) => kind === "removed").map(({ pipeline }) => pipeline);
  const slots = Object.values(pastSlots).reduce((sum, count) => sum + count, 0);
  const effects = [
    ...(removed.length > 0 ? [`remove ${some(removed)}`] : []),
    ...(slots > 0 ? [`start ${plural(slots, "past slot")} of ${some(Object.keys(pastSlots))}`] : []),
  ];
  if (effects.length === 0) return;
  throw new Refusal("conflict", `This would ${effects.join(", and ")}. To go ahead, add --yes.`, {
    yes: "It must be true.",
  });
}

/** Has a worker of one of these queues run the setup. False if it is still at it. */
async function passesSetup({ db }: Services, trial: SetupTrial, queues: string[]): Promise<boolean> {
  for (const began = performance.now(); performance.now() - began < WAIT_FOR_SETUP; await sleep(100)) {
    const state = await trialState(db, trial.files);
    if (!state) await requestTrial(db, trial, queues);
    if (state?.finished && state.error === null) return true;
    if (!state?.finished && !state?.abandoned) continue;
    // The next deploy of these files tries afresh, since the cause may lie outside them.
    await deleteTrial(db, trial.files);
    if (state.finished) throw new Refusal("invalid", `On the worker ${state.worker}: ${state.error}`);
    throw new Refusal(
      "unavailable",
      `Its setup cannot be tried: no worker serves the queue ${queues.join(" or ")}.`,
    );
  }
  return false;
}

/** Makes the definitions and the uploaded files the project's next release. */
export async function deploy(
  services: Services,
  actor: Actor,
  request: DeployRequest,
): Promise<DeployResult> {
  const { db, engine } = services;
  const { project: name, files, why } = request;
  await authorizeDeploy(services, actor, name);
  if (request.takeOver) authorize(services.project.settings, actor, { kind: "admin" });
  if (!(await hasFiles(db, files)))
    throw new Refusal("not_found", "No files with that digest have been uploaded.");
  const base = request.base === undefined ? ((await currentRelease(db, name))?.id ?? null) : request.base;

  return untilCommitted(async () => {
    const catalog = await engine.catalog();
    const current = await currentRelease(db, name);
    refuseOvertaken(current, base);
    const project = await propose(services, catalog, request);
    project.problems.push(...(await services.resolveNames(project.slackNames)));
    refuseErrors(project.problems);
    const plan = await planOf(services, catalog, project);
    if (current?.files === files && current.hash === project.hash && plan.changes.length === 0)
      return { outcome: "unchanged", release: current, plan };
    if (!request.yes) refuseUnconfirmed(plan);
    const jobTypes = request.definitions.jobTypes.map(({ file: _file, ...outline }) => outline);
    const settings = { ...releaseSettingsOf(project, name === services.project.name), jobTypes };
    const { setup, queues } = settings;
    if (setup && !(await passesSetup(services, { files, setup }, queues)))
      return { outcome: "preparing", release: current, plan };
    const { hash, pipelines } = project;
    const next = { project: name, hash, pipelines, files, settings, previous: base, actor, why };
    const release = await commitRelease(services, next, base, catalog);
    if (release) await deleteTrial(db, files);
    return release && { outcome: "deployed", release, plan };
  });
}
