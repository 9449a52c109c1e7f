import { randomUUID } from "node:crypto";
import { hostname } from "node:os";
import { SECOND } from "../../model/clock.ts";
import { Roster } from "../../platform/roster.ts";
import { settlesWithin } from "../../platform/within.ts";
import { type Consumer, type Delivery, deliveryId, type Handled } from "../../platform/queue/queue.ts";
import type { Services } from "../../services.ts";
import { forgetDeclines } from "../../scheduler/tables/declines.ts";
import { Fitness } from "./fitness.ts";
import { HandOffs } from "./hand-offs.ts";
import { Places } from "./places.ts";
import { heartbeat } from "./heartbeat.ts";
import { retireWorker, PRESENCE_EVERY, saveWorker, touchWorker } from "../../scheduler/tables/workers.ts";
import { thrownReport } from "./reports.ts";
import { Turn } from "./turn.ts";
import { CODE_JOB } from "../../definitions/compile/compile-job.ts";
import { untilAvailable } from "../../platform/storage/database.ts";
import { type ClaimOutcome, Lease, type Claim, type TurnResult } from "../../scheduler/index.ts";
import { messageOf, PermanentError } from "../../model/errors.ts";
import { didYouMean } from "../../model/text/suggest.ts";
import { locationOf } from "../../definitions/code-location.ts";
import { Releases } from "../releases/releases.ts";
import { ChildPool } from "../children/pool.ts";
import { remoteCode, remoteJob } from "../children/remote.ts";
import { retireParents } from "../jobs/python/parents.ts";
import { jobContextOf, templateScopeOf } from "./job-context.ts";
import { inProcess, runCode } from "./run-code.ts";
import { askAgain, runJob, stopRefused } from "./run-job.ts";
import { loadInputs, taskContextOf, taskFactsOf } from "./task-context.ts";
import { FLOW_JOB } from "../../model/runs/task-flow.ts";
import { runFlow } from "./run-flow.ts";

export interface WorkerOptions {
  /** `*` stands for every queue that a project names. */
  queues: string[];
  /** Turns at once, for each queue. */
  concurrency: number;
  /** The MiB that each process for a project's code may use. */
  codeMemory: number;
}

/** A task that a commit of this process is claiming for its worker. */
interface HandOff {
  offer: Claim;
  outcome: Promise<ClaimOutcome>;
}

const TIMEOUTS_EVERY = 500;

/** Takes tasks from the queues, one turn each, under a lease. */
export class Worker {
  readonly id = `${hostname()}-${process.pid}-${randomUUID().slice(0, 8)}`;
  readonly #services: Services;
  readonly #options: WorkerOptions;
  readonly #turns = new Roster<string, Turn>();
  readonly #inProgress = new Roster<string, Promise<unknown>>();
  readonly #consumers = new Map<string, Consumer>();
  readonly #closing = new AbortController();
  readonly #children: ChildPool;
  readonly #keepBeating: () => void;
  readonly #fitness: Fitness;
  readonly #releases: Releases;
  readonly #handOffs: HandOffs;
  #versions = new Map<string, string>();
  #presence: NodeJS.Timeout | undefined;
  #draining = false;

  constructor(services: Services, options: WorkerOptions) {
    this.#services = services;
    this.#options = options;
    this.#children = new ChildPool(services, options.codeMemory);
    this.#releases = new Releases(services, this.id, options.queues, () => this.#consume());
    this.#fitness = new Fitness(services, this.id, this.#releases, (pipeline) =>
      this.#versions.get(pipeline),
    );
    this.#keepBeating = heartbeat(services, this.id, this.#turns);
    this.#handOffs = services.engine.localWorker = new HandOffs(this.id, this.#turns, {
      mayTake: (offer) => !this.#inProgress.get(deliveryId(offer.task)) && this.#fitness.isPlain(offer),
      start: (offer, places, outcome) => {
        const { runId, name, turn } = offer.task;
        void this.#occupy(places, { runId, name, turn }, { offer, outcome });
      },
    });
    services.engine.on("stop", (task) => this.#turns.get(deliveryId(task))?.stop(task.stop!));
  }

  /** Serves the project as it is now. Call it again after a reload. */
  async serve(): Promise<void> {
    if (this.#draining) return;
    const { project, db, log } = this.#services;
    this.#fitness.forget();
    this.#versions = new Map(project.pipelines.map((pipeline) => [pipeline.name, pipeline.version]));
    this.#children.renew(
      project.pipelines.some(({ name, tasks }) => tasks.some((task) => locationOf(project, name, task))),
    );
    void retireParents();
    await this.#consume();
    this.#releases.serve();
    await forgetDeclines(db, this.id);
    if (this.#draining) return;
    this.#presence ??= setInterval(() => {
      this.#fitness.forget();
      touchWorker(db, this.id)
        .then((here) => (here ? undefined : this.serve()))
        .catch((err: unknown) => log.debug({ err }, "The worker could not say that it is alive"));
    }, PRESENCE_EVERY);
  }

  /** Lets the turns in progress finish for `grace` milliseconds, then stops them so that another worker can go on. */
  async drain(grace: number): Promise<void> {
    this.#draining = true;
    this.#handOffs.close();
    clearInterval(this.#presence);
    this.#releases.stop();
    const pauses = [...this.#consumers.values()].map((one) => one.pause());
    await settlesWithin(Promise.all([...pauses, retireWorker(this.#services.db, this.id)]), SECOND);
    const finished = Promise.allSettled(this.#inProgress.values());
    const { clock, log } = this.#services;
    const until = performance.now() + grace;
    const left = (): number => until - performance.now();
    while (left() > 0 && !(await settlesWithin(finished, Math.min(left(), TIMEOUTS_EVERY)))) {
      // This process's scheduler has stopped, and there may be no other.
      for (const turn of this.#turns.values())
        turn.timeOutIfDue(clock.now()).catch((err: unknown) => log.debug({ err }, "A timeout must wait"));
    }
    for (const turn of this.#turns.values()) turn.stop("shutdown");
    this.#closing.abort();
    await finished;
    await Promise.all([this.#children.close(), retireParents()]);
    await this.#releases.close();
  }

  async #consume(): Promise<void> {
    if (this.#draining) return;
    const { project, queue, db, engine } = this.#services;
    const named = project.pipelines.flatMap((pipeline) => pipeline.tasks.map((task) => task.queue));
    const { queues, concurrency } = this.#options;
    for (const name of queues.flatMap((given) =>
      given === "*" ? ["default", ...named, ...this.#releases.queues] : given,
    )) {
      if (this.#consumers.has(name)) continue;
      const consumer = queue.consume(name, concurrency, (delivery, priority) =>
        this.#deliver(places, delivery, priority),
      );
      const places: Places = new Places(concurrency, consumer, {
        send: (offers) => queue.offer(offers),
        claimKept: () => engine.claimKept(),
      });
      this.#handOffs.places.set(name, places);
      this.#consumers.set(name, consumer);
    }
    await saveWorker(db, this.id, [...this.#consumers.keys()], [...this.#versions.values()]);
  }

  async #deliver(places: Places, delivery: Delivery, priority: number): Promise<Handled> {
    if (this.#draining) return 0;
    if (this.#inProgress.get(deliveryId(delivery))) return undefined;
    const fullUntil = places.turnAway(priority);
    return fullUntil ? { fullUntil } : this.#occupy(places, delivery);
  }

  #occupy(places: Places, delivery: Delivery, handOff?: HandOff): Promise<number | undefined> {
    const id = deliveryId(delivery);
    const leave = places.take();
    const handling = this.#handle(delivery, leave, handOff).finally(() => {
      leave();
      this.#inProgress.delete(id);
    });
    this.#inProgress.set(id, handling);
    return handling;
  }

  async #handle(delivery: Delivery, leave: () => void, handOff?: HandOff): Promise<number | undefined> {
    try {
      const { signal } = this.#closing;
      const lease = new Lease(this.#services.engine, delivery, this.id);
      const outcome = await handOff?.outcome;
      const askedAt = outcome?.askedAt ?? performance.now();
      // A commit that failed may still have been stored, so its tasks are then claimed like any other.
      let result =
        handOff && outcome?.claimed.has(handOff.offer)
          ? ({ kind: "claimed", claim: handOff.offer } as const)
          : await untilAvailable(() => lease.claim((found) => this.#fitness.isPlain(found)), signal);
      if (result.kind === "declined") {
        const delay = this.#draining ? 0 : await this.#fitness.passOnFor(result.claim);
        // A drain may have begun meanwhile, and cut the setup of the task's release short.
        if (delay !== undefined || this.#draining) return Math.round(delay ?? 0);
        result = await untilAvailable(() => lease.claim(() => true), signal);
      }
      if (result.kind === "claimed")
        await this.#takeTurn(new Turn(this.#services, lease, result.claim, signal), askedAt, leave);
    } catch (err) {
      this.#services.log.error(
        { err, delivery },
        "A task could not be handled; the sweep will offer it again",
      );
    }
    return undefined;
  }

  async #takeTurn(turn: Turn, askedAt: number, leave: () => void): Promise<void> {
    const id = deliveryId(turn.delivery);
    this.#turns.set(id, turn);
    // Its claim was still on its way when the drain stopped the others, and the drain waits for it too.
    if (this.#closing.signal.aborted) turn.stop("shutdown");
    this.#keepBeating();
    try {
      const { run } = turn.claim;
      const began = performance.now();
      const version = run.release === null ? this.#versions.get(run.pipeline) : run.version;
      const working = this.#releases.open(run).then(
        (services) => work(services, this.#children, turn, version, askedAt),
        (error: unknown) => unpreparedReport(this.#services, turn, error),
      );
      const result = await working.catch((error: unknown) => thrownReport(turn.redactor, error));
      this.#handOffs.noteDuration(turn.claim, performance.now() - began);
      // The commit that stores the result may already claim a task for this place.
      leave();
      await turn.report(result);
    } finally {
      this.#turns.delete(id);
    }
  }
}

/** One turn, from its claim to its report. `ownVersion` is that of the pipeline's code in this process. */
async function work(
  services: Services,
  children: ChildPool,
  turn: Turn,
  ownVersion: string | undefined,
  askedAt: number,
): Promise<TurnResult> {
  const { project } = services;
  const { run, definition } = turn.claim;
  const { job } = definition;
  const location = locationOf(project, run.pipeline, definition);
  const given = await turn.persist(() => loadInputs(services.db, turn));
  await turn.confirmLease(askedAt, services.engine.lease);
  const facts = taskFactsOf(services, turn, given);
  if (job.type === CODE_JOB && location)
    return runCode(turn, remoteCode(children, location, turn, services, facts), ownVersion);
  const context = taskContextOf(services, turn, facts);
  if (job.type === FLOW_JOB) return runFlow(services.db, turn, templateScopeOf(turn, context, given.tasks));
  if (job.type === CODE_JOB) {
    const code = project.code.get(run.pipeline)?.get(definition.name);
    return runCode(turn, inProcess(turn, code, context), ownVersion);
  }
  const type = project.jobTypes.get(job.type);
  try {
    const scope = templateScopeOf(turn, context, given.tasks);
    if (location) {
      const asWritten = await jobContextOf(services, turn, context, scope);
      return runJob(turn, await remoteJob(children, location, turn, asWritten, scope), asWritten);
    }
    if (type) return runJob(turn, type, await jobContextOf(services, turn, context, scope, type));
    const hint = didYouMean(job.type, project.jobTypes.keys());
    throw new PermanentError(`This worker has no job type "${job.type}".${hint}`);
  } catch (error) {
    return unpreparedReport(services, turn, error);
  }
}

/** For a turn that threw while preparing. If its job is running elsewhere, that is checked again, not failed. */
function unpreparedReport({ clock }: Services, turn: Turn, error: unknown): TurnResult {
  const { task, definition } = turn.claim;
  if (task.handle === null || task.waits) return thrownReport(turn.redactor, error);
  const job = `the ${definition.job.type} job`;
  if (task.stop) return stopRefused(turn, clock, job, task.handle, error);
  return askAgain(turn, clock, `${job}, which cannot be checked: ${messageOf(error)}`, task.handle);
}
