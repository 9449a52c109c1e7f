import { CODE_JOB, innerJob } from "../../definitions/compile/compile-job.ts";
import { resolveConnection, resolveEnv } from "../../definitions/connections.ts";
import { errorsIn } from "../../definitions/project.ts";
import { MINUTE, SECOND } from "../../model/clock.ts";
import { messageOf } from "../../model/errors.ts";
import { isJsonObject } from "../../model/json.ts";
import type { TaskDefinition } from "../../model/pipeline.ts";
import { firstLine } from "../../model/text/words.ts";
import type { Claim } from "../../scheduler/index.ts";
import { recordDecline } from "../../scheduler/tables/declines.ts";
import { otherCandidates } from "../../scheduler/tables/workers.ts";
import { settlesWithin } from "../../platform/within.ts";
import type { Releases } from "../releases/releases.ts";
import type { Services } from "../../services.ts";
import { FLOW_JOB } from "../../model/runs/task-flow.ts";

// How long a task waits for a worker that is restarting, or is yet to be given the newest definitions.
const WAIT_FOR_ANOTHER = 10 * MINUTE;
const WAIT_FOR_RELEASE = 250;
const SOONEST_AGAIN = 150;
const LATEST_AGAIN = 3 * SECOND;

/** Unless it is a template, which only the turn can fill in. */
function connectionOf({ settings }: TaskDefinition["job"]): string | undefined {
  const name = isJsonObject(settings) ? settings.connection : undefined;
  return typeof name === "string" && !name.includes("{{") ? name : undefined;
}

function hasJobType({ project }: Services, { job }: TaskDefinition): boolean {
  return job.type === CODE_JOB || job.type === FLOW_JOB || project.jobTypes.has(job.type);
}

function variablesOf({ project }: Services, { job }: TaskDefinition): string[] {
  return project.jobTypes.get(job.type)?.variables ?? [];
}

/**
 * Whether a worker should take a task or leave it to another. Once nobody better can be expected, the worker takes it
 * whatever it lacks, so that the task fails with the cause and people hear of it.
 */
export class Fitness {
  readonly #services: Services;
  readonly #worker: string;
  readonly #releases: Releases;
  readonly #versionOf: (pipeline: string) => string | undefined;
  /** Tasks whose secrets were all found a moment ago, which spares a busy task a second claim each time. */
  readonly #equipped = new Set<string>();

  constructor(
    services: Services,
    worker: string,
    releases: Releases,
    versionOf: (pipeline: string) => string | undefined,
  ) {
    this.#services = services;
    this.#worker = worker;
    this.#releases = releases;
    this.#versionOf = versionOf;
  }

  /** The usual case. It is asked under the scheduler's lock, so it reads no file. */
  isPlain({ run, definition }: Claim): boolean {
    const services = this.#releases.ready(run);
    if (!services || !hasJobType(services, definition)) return false;
    if (run.release === null && this.#versionOf(run.pipeline) !== run.version) return false;
    const needsSecrets =
      connectionOf(innerJob(definition.job, services.project.jobTypes)) !== undefined ||
      Object.values(definition.env).some(isJsonObject) ||
      variablesOf(services, definition).length > 0;
    return !needsSecrets || this.#equipped.has(`${run.release}/${run.version}/${definition.name}`);
  }

  /** Has the secrets looked for afresh. */
  forget(): void {
    this.#equipped.clear();
  }

  /** Milliseconds after which to offer the task again, or undefined to take it. */
  async passOnFor(claim: Claim): Promise<number | undefined> {
    const { db, clock, project } = this.#services;
    const { run, task, definition, catalog } = claim;
    // Not for long, or the tasks of one slow setup would fill this worker.
    if (
      !(await settlesWithin(
        this.#releases.open(run).catch(() => {}),
        WAIT_FOR_RELEASE,
      ))
    )
      return SOONEST_AGAIN;
    // Every worker can have any deployed release.
    const isDeployed = run.release !== null;
    const own = isDeployed ? run.version : this.#versionOf(run.pipeline);
    const newest = isDeployed ? run.version : catalog.pipelines.get(run.pipeline)?.version;
    // A pipeline whose file is broken goes on as it last was, and no other worker is on its way.
    const unknown = own === undefined && newest !== undefined && errorsIn(project.problems).length === 0;
    const lack = await this.#lackOf(claim, unknown);
    if (!lack && own === run.version) return undefined;

    const now = clock.now();
    const since = lack ? await recordDecline(db, task, this.#worker, lack, now) : task.readyAt!;
    const waited = now.getTime() - since.getTime();
    // Another version will do, but its code and the scripts beside it may differ: the run's own is best, then the newest.
    const better = own === newest || newest === undefined ? [run.version] : [run.version, newest];
    // An embedded database has one process, so any other worker on record is an earlier self.
    const others = db.embedded
      ? []
      : await otherCandidates(db, task, this.#worker, lack ? null : better, WAIT_FOR_ANOTHER);
    const expected = lack
      ? own !== newest || others.length > 0
      : own !== newest && definition.job.type === CODE_JOB;
    const waits = expected && task.stop === null && waited < WAIT_FOR_ANOTHER;
    if (!waits && !others.some(({ live }) => live)) return undefined;
    // A task that was under way has long been ready, and its check should not be late.
    return lack || !claim.resumed
      ? Math.min(Math.max(waited / 10, SOONEST_AGAIN), LATEST_AGAIN)
      : SOONEST_AGAIN;
  }

  /** What would make the task fail here, as a sentence. */
  async #lackOf({ run, definition }: Claim, unknown: boolean): Promise<string | undefined> {
    const services = await this.#releases.open(run).catch(messageOf);
    if (typeof services === "string") return firstLine(services);
    const { project, env } = services;
    if (unknown) return `The project folder has no pipeline "${run.pipeline}".`;
    if (!hasJobType(services, definition)) return `There is no job type "${definition.job.type}".`;
    const ownTasks = (): TaskDefinition[] =>
      project.pipelines.find(({ name }) => name === run.pipeline)?.tasks ?? [];
    const isSameCode = ({ name, job }: TaskDefinition): boolean =>
      name === definition.name && job.type === CODE_JOB;
    if (
      definition.job.type === CODE_JOB &&
      run.release === null &&
      this.#versionOf(run.pipeline) !== run.version &&
      !ownTasks().some(isSameCode)
    )
      return `There is no code for "${definition.name}".`;
    const unset = variablesOf(services, definition).find((name) => !env[name]);
    if (unset) return `The environment variable ${unset} is not set.`;
    try {
      const job = innerJob(definition.job, project.jobTypes);
      const connection = connectionOf(job);
      if (connection !== undefined && project.jobTypes.get(job.type)?.connections)
        await resolveConnection(project.settings, connection, env, () => {});
      await resolveEnv(definition.env, env, () => {});
    } catch (error) {
      return messageOf(error).replace(/\.?$/, ".");
    }
    this.#equipped.add(`${run.release}/${run.version}/${definition.name}`);
    return undefined;
  }
}
