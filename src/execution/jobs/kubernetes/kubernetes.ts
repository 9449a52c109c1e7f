import type { V1Job, V1Pod } from "@kubernetes/client-node";
import type { JobContext, JobOutcome, JobType } from "../../../definitions/job-type.ts";
import { MINUTE, SECOND } from "../../../model/clock.ts";
import { messageOf, PermanentError } from "../../../model/errors.ts";
import { durationText } from "../../../model/text/words.ts";
import { describeFailure } from "../process/failure.ts";
import { lastLines, parseOutput } from "../process/task-process.ts";
import { nextCheck, untilAnswered } from "../remote/tracking.ts";
import { KubernetesClient, Refused, RIGHTS } from "./client.ts";
import { type LogCursor, readLog } from "./log.ts";
import { jobNameOf, manifestOf } from "./manifest.ts";
import {
  type KubernetesConnection,
  kubernetesConnection,
  type KubernetesSettings,
  kubernetesSettings,
  MAIN,
} from "./settings.ts";
import {
  hasEnded,
  mainOf,
  type Obstacle,
  obstacleIn,
  outputLimitOf,
  type Status,
  statusOf,
} from "./status.ts";

type Context = JobContext<KubernetesSettings>;
type Result = Extract<JobOutcome, { state: "succeeded" | "failed" }>;

/** Each step is stored before the next is taken: create, resume, follow, delete. So any of them can be repeated. */
interface Handle {
  name: string;
  /** The Job is made suspended, so one that a lost worker makes late never runs. */
  step: "create" | "resume" | "follow";
  log?: { cursor: LogCursor; mark: number };
  /** When each trouble was first seen. */
  since?: Partial<Record<Obstacle["kind"] | "log", number>>;
  /** Kept here while the Job is deleted. */
  result?: Result;
}

const PATIENCE: Record<Obstacle["kind"], number> = {
  image: 2 * MINUTE,
  fault: 2 * MINUTE,
  room: 30 * MINUTE,
  quota: 30 * MINUTE,
  start: 30 * MINUTE,
};
const WAIT_FOR_LOG = MINUTE;
/** The log is only as fresh as the last check. */
const LONGEST_BETWEEN_CHECKS = 10 * SECOND;
const LINES_FOR_CAUSE = 2000;

/** One turn at one attempt's Job. */
class Attempt {
  readonly #client: KubernetesClient;
  readonly #context: Context;
  readonly #handle: Handle;

  private constructor(client: KubernetesClient, context: Context, handle: Handle) {
    [this.#client, this.#context, this.#handle] = [client, context, handle];
  }

  static async open(context: Context, handle?: Handle): Promise<Attempt> {
    const connection = (await context.connection(context.settings.connection)) as KubernetesConnection;
    const client = await KubernetesClient.open(connection);
    // A copy, since a turn that throws must leave the stored handle as it was.
    return new Attempt(client, context, { name: jobNameOf(context), step: "create", ...handle });
  }

  async advance(): Promise<JobOutcome<Handle>> {
    const { step, result } = this.#handle;
    if (result) return this.#finish(result);
    if (step === "follow") return this.#follow();
    try {
      await (step === "create" ? this.#create() : this.#resume());
      return this.#goOn("", 0);
    } catch (error) {
      if (!(error instanceof PermanentError)) throw error;
      const obstacle = obstacleIn(error.message, false);
      if (obstacle.kind === "quota") return this.#blocked(obstacle);
      const refusal: Result = { state: "failed", error: error.message, permanent: true };
      if (step === "create") return refusal;
      // A lost worker may have resumed it already, so a changed token must not end the task.
      if (error instanceof Refused && error.status === 401) throw error;
      return this.#end(refusal);
    }
  }

  /** Deletes the Job, and says whether it and its pods have gone. */
  async remove(): Promise<boolean> {
    const { name } = this.#handle;
    // What the container prints as it stops is worth having, but not worth holding up the stop for.
    await this.#client
      .podsOf(name)
      .then(([pod]) => this.#copyLog(pod))
      .catch(() => {});
    await this.#client.deleteJob(name);
    return !(await this.#client.job(name)) && (await this.#client.podsOf(name)).length === 0;
  }

  async #create(): Promise<void> {
    await this.#client.createJob(manifestOf(this.#context).job);
    this.#handle.step = "resume";
  }

  async #resume(): Promise<void> {
    const job = await this.#client.job(this.#handle.name);
    if (job?.spec?.suspend) {
      const variables = job.spec.template.spec?.containers.find(({ name }) => name === MAIN)?.env;
      if (variables?.some(({ valueFrom }) => valueFrom?.secretKeyRef?.name === this.#handle.name))
        await this.#client.createSecret(job.metadata!, manifestOf(this.#context).values);
      await this.#client.resume(job.metadata!);
    }
    this.#handle.step = "follow";
  }

  async #follow(): Promise<JobOutcome<Handle>> {
    const job = await this.#client.job(this.#handle.name);
    const [pod] = await this.#client.podsOf(this.#handle.name);
    const status = statusOf(job, pod);
    const unread = await this.#copyLog(pod).then(() => undefined, messageOf);
    if (status.is === "blocked") return this.#blocked(status);
    if (status.is === "pending") return this.#pending(job, pod);
    // After a long init container, the wait for the next container starts afresh.
    if (status.is === "running") delete this.#handle.since;
    const noLog = unread ? `, whose log cannot be read: ${unread}` : "";
    if (status.is === "running" || (unread && this.#lasted("log") < WAIT_FOR_LOG)) return this.#goOn(noLog);
    if (unread) this.#context.log(`The rest of the container's log cannot be read: ${unread}`);
    return this.#end(await this.#resultOf(status, pod));
  }

  async #pending(job: V1Job | undefined, pod: V1Pod | undefined): Promise<JobOutcome<Handle>> {
    if (job?.spec?.suspend) return this.#goOn(", which someone has suspended");
    const warning = await this.#client.warningAbout((pod ?? job)!.metadata!);
    return this.#blocked(obstacleIn(warning, pod !== undefined));
  }

  async #copyLog(pod: V1Pod | undefined): Promise<void> {
    const state = pod && mainOf(pod)?.state;
    if (!state?.running && !state?.terminated) return;
    const { log } = this.#handle;
    let mark: number | undefined;
    for await (const { text, cursor } of readLog(
      this.#client,
      pod!.metadata!.name!,
      log?.cursor,
      !state.running,
    )) {
      mark ??= await this.#context.resumeLog(log?.mark);
      this.#context.write(text);
      this.#handle.log = { cursor, mark };
    }
  }

  async #resultOf(
    status: Extract<Status, { is: "succeeded" | "exited" | "failed" | "unknown" }>,
    pod: V1Pod | undefined,
  ): Promise<Result> {
    if (status.is === "failed") return { state: "failed", error: status.error, permanent: status.permanent };
    if (status.is === "exited") {
      const { container, code } = status;
      const tail = await this.#client
        .log(pod!.metadata!.name!, container, { tailLines: LINES_FOR_CAUSE })
        .catch(() => "");
      const cause = describeFailure(
        { code, signal: null, leftWork: false },
        lastLines(this.#context.redact(tail)),
        false,
      );
      return {
        state: "failed",
        error: container === MAIN ? cause : `Init container ${container}: ${cause}`,
        code,
      };
    }
    if (status.is === "unknown") {
      const error =
        "Outcome unknown: the container exited with 0, but its pod was deleted before it could be read. It may have been evicted part way.";
      return { state: "failed", error, permanent: !this.#context.idempotent };
    }
    try {
      const limit = outputLimitOf(pod!);
      if (Buffer.byteLength(status.message) >= limit)
        throw new Error(
          `A container's output must be under ${limit} bytes. Store the data elsewhere and write where.`,
        );
      return { state: "succeeded", output: parseOutput(status.message) };
    } catch (error) {
      return { state: "failed", error: messageOf(error), permanent: true };
    }
  }

  #lasted(trouble: Obstacle["kind"] | "log"): number {
    const now = this.#context.now().getTime();
    this.#handle.since = { [trouble]: now, ...this.#handle.since };
    return now - this.#handle.since[trouble]!;
  }

  #blocked({ kind, why }: Obstacle): JobOutcome<Handle> {
    const patience = this.#context.settings.startTimeout ?? PATIENCE[kind];
    if (this.#lasted(kind) < patience) return this.#goOn(`. ${why}`);
    return this.#end({
      state: "failed",
      error: `${why}\nIt waited ${durationText(patience)} (startTimeout).`,
    });
  }

  #end(result: Result): JobOutcome<Handle> {
    this.#handle.result =
      result.state === "failed" ? { ...result, error: this.#context.redact(result.error) } : result;
    return this.#goOn(" to be deleted", 0);
  }

  /** A retry must not run beside this attempt, so the result waits for any pod that may still be at work. */
  async #finish(result: Result): Promise<JobOutcome<Handle>> {
    const pods = await this.#client.podsOf(this.#handle.name);
    if (pods.length === 0 || !pods.every(hasEnded))
      return (await this.remove()) ? result : this.#goOn(" to be deleted", SECOND);
    await this.#client.deleteJob(this.#handle.name).catch((error: unknown) => {
      if (!(error instanceof Refused)) throw error;
      this.#context.log(`The Job is left for the cluster to delete in a week. ${error.message}`);
    });
    return result;
  }

  #goOn(
    more: string,
    checkIn = Math.min(nextCheck(this.#context), LONGEST_BETWEEN_CHECKS),
  ): JobOutcome<Handle> {
    const detail = `Kubernetes Job ${this.#client.namespace}/${this.#handle.name}${more}`;
    return { state: "running", handle: this.#handle, checkIn, detail };
  }
}

export const kubernetesJob: JobType<KubernetesSettings, Handle> = {
  name: "kubernetes",
  schema: kubernetesSettings,
  literal: ["connection"],
  connections: { kubernetes: kubernetesConnection },
  adopts: true,
  start: async (context) => (await Attempt.open(context)).advance(),
  check: (handle, context) =>
    untilAnswered(Attempt.open(context, handle).then((attempt) => attempt.advance())),
  cancel: async (handle, context) =>
    (await (await Attempt.open(context, handle)).remove()) ? "stopped" : "stopping",
  nameOf: ({ name }) => `Kubernetes Job ${name}`,
  async probe(connection) {
    const client = await KubernetesClient.open(connection as KubernetesConnection);
    const allowed = await Promise.all(RIGHTS.map((right) => client.may(right)));
    const lacking = RIGHTS.filter((_, index) => !allowed[index]).map(
      ({ verb, resource, subresource }) => `${verb} ${resource}${subresource ? `/${subresource}` : ""}`,
    );
    if (lacking.length > 0)
      throw new Error(`In the namespace ${client.namespace}, it may not ${lacking.join(", ")}.`);
    // A dry run finds a missing namespace with no right to read namespaces. Any other refusal is of the empty Job.
    await client.createJob({ metadata: { name: "signalbox-doctor" } }, "All").catch((error: unknown) => {
      if (error instanceof Refused && error.status === 404) throw error;
    });
    return `Kubernetes ${await client.version()}, and it may run Jobs in ${client.namespace}`;
  },
};
