import { CODE_JOB } from "../../definitions/compile/compile-job.ts";
import { resolveConnection, resolveEnv } from "../../definitions/connections.ts";
import { errorsIn } from "../../definitions/project.ts";
import { MINUTE, SECOND } from "../../model/clock.ts";
import { messageOf } from "../../model/errors.ts";
import { isJsonObject } from "../../model/json.ts";
import type { TaskDefinition } from "../../model/pipeline.ts";
import type { Claim } from "../../scheduler/index.ts";
import { recordDecline } from "../../scheduler/tables/declines.ts";
import { otherCandidates } from "../../scheduler/tables/workers.ts";
import type { Services } from "../../services.ts";
import { FLOW_JOB } from "../../model/runs/task-flow.ts";

// How long a task waits for a worker that is restarting, or is yet to be given the newest definitions.
const WAIT_FOR_ANOTHER = 10 * MINUTE;
const SOONEST_AGAIN = 150;
const LATEST_AGAIN = 3 * SECOND;

/** Unless it is a template, which only the turn can fill in. */
function connectionOf({ job: { settings } }: TaskDefinition): string | undefined {
  const name = isJsonObject(settings) ? settings.connection : undefined;
  return typeof name === "string" && !name.includes("{{") ? name : undefined;
}

/**
 * Whether a worker should take a task or leave it to another. Once nobody better can be expected, the worker takes it
 * whatever it lacks, so that the task fails with the cause and people hear of it.
 */
export class Fitness {
  readonly #services: Services;
  readonly #worker: string;
  readonly #versionOf: (pipeline: string) => string | undefined;
  /** Tasks whose secrets were all found a moment ago, which spares a busy task a second claim each time. */
  readonly #equipped = new Set<string>();

  constructor(services: Services, worker: string, versionOf: (pipeline: string) => string | undefined) {
    this.#services = services;
    this.#worker = worker;
    this.#versionOf = versionOf;
  }

  /** The usual case. It is asked under the scheduler's lock, so it reads no file. */
  isPlain({ run, definition }: Claim): boolean {
    if (this.#versionOf(run.pipeline) !== run.version || !this.#hasJobType(definition)) return false;
    const needsSecrets =
      connectionOf(definition) !== undefined ||
      Object.values(definition.env).some(isJsonObject) ||
      this.#variablesOf(definition).length > 0;
    return !needsSecrets || this.#equipped.has(`${run.version}/${definition.name}`);
  }

  /** Has the secrets looked for afresh. */
  forget(): void {
    this.#equipped.clear();
  }

  /** Milliseconds after which to offer the task again, or undefined to take it. */
  async passOnFor(claim: Claim): Promise<number | undefined> {
    const { db, clock, project } = this.#services;
    const { run, task, definition, catalog } = claim;
    const own = this.#versionOf(run.pipeline);
    const newest = catalog.pipelines.get(run.pipeline)?.version;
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

  #hasJobType({ job }: TaskDefinition): boolean {
    return job.type === CODE_JOB || job.type === FLOW_JOB || this.#services.project.jobTypes.has(job.type);
  }

  #variablesOf({ job }: TaskDefinition): string[] {
    return this.#services.project.jobTypes.get(job.type)?.variables ?? [];
  }

  /** What would make the task fail here, as a sentence. */
  async #lackOf({ run, definition }: Claim, unknown: boolean): Promise<string | undefined> {
    const { project, env } = this.#services;
    if (unknown) return `The project folder has no pipeline "${run.pipeline}".`;
    if (!this.#hasJobType(definition)) return `There is no job type "${definition.job.type}".`;
    const ownTasks = (): TaskDefinition[] =>
      project.pipelines.find(({ name }) => name === run.pipeline)?.tasks ?? [];
    const isSameCode = ({ name, job }: TaskDefinition): boolean =>
      name === definition.name && job.type === CODE_JOB;
    if (
      definition.job.type === CODE_JOB &&
      this.#versionOf(run.pipeline) !== run.version &&
      !ownTasks().some(isSameCode)
    )
      return `There is no code for "${definition.name}".`;
    const unset = this.#variablesOf(definition).find((name) => !env[name]);
    if (unset) return `The environment variable ${unset} is not set.`;
    try {
      const connection = connectionOf(definition);
      if (connection !== undefined && project.jobTypes.get(definition.job.type)?.connections)
        await resolveConnection(project.settings, connection, env, () => {});
      await resolveEnv(definition.env, env, () => {});
    } catch (error) {
      return messageOf(error).replace(/\.?$/, ".");
    }
    this.#equipped.add(`${run.version}/${definition.name}`);
    return undefined;
  }
}
