import { availableParallelism } from "node:os";
import { MINUTE, SECOND } from "../../model/clock.ts";
import { groupedBy } from "../../model/group-by.ts";
import { projectOf } from "../../model/release.ts";
import type { Services } from "../../services.ts";
import type { Call } from "./call.ts";
import { Child, type Supervisor } from "./child.ts";

/** Up to this many start as soon as they are wanted. */
const USUAL_SIZE = 4;
/** Beyond that, a call waits for a child to come free: this long if none does, and the longer time at most. */
const [SHORT_WAIT, LONG_WAIT] = [200, 2 * SECOND];
const LONGEST_IDLE = 30 * SECOND;
/** After a task has taken others with it, each of its pipeline's tasks gets a process to itself for this long. */
const KEPT_APART = 10 * MINUTE;
const LOOK_EVERY = 100;
const LOOKS_TO_TIDY = 10;

interface Waiting {
  call: Call;
  since: number;
}

/**
 * A worker's child processes. Short tasks of any number of pipelines take turns in a few of them. Long ones make the
 * pool grow, so that nothing starves: at most to a child for each task in hand and each project at work, and a spare.
 */
export class ChildPool {
  readonly #services: Services;
  readonly #megabytes: number;
  readonly #children = new Set<Child>();
  /** By pipeline: until when. */
  readonly #keptApart = new Map<string, number>();
  #waiting: Waiting[] = [];
  #lastFreed = 0;
  #looks = 0;
  #timer: NodeJS.Timeout | undefined;
  #closed = false;

  readonly #supervisor: Supervisor = {
    harmed: (pipeline) => this.#keptApart.set(pipeline, performance.now() + KEPT_APART),
    changed: (child) => {
      if (child.state === "ended") this.#children.delete(child);
      else if (child.idle) this.#lastFreed = performance.now();
      this.#dispatch();
    },
  };

  constructor(services: Services, megabytes: number) {
    this.#services = services;
    this.#megabytes = megabytes;
  }

  /** Resolves with what the code returned, as JSON. However it settles, the code has returned or is dead. */
  run(call: Omit<Call, "resolve" | "reject">): Promise<string | undefined> {
    return new Promise((resolve, reject) => {
      this.#waiting.push({ call: { ...call, resolve, reject }, since: performance.now() });
      this.#dispatch();
    });
  }

  /** After a reload the environment may differ, so new calls get new children. `warm` starts one ahead of need. */
  renew(warm: boolean): void {
    for (const child of this.#children) child.retire();
    if (warm && !this.#closed) this.#start();
  }

  async close(): Promise<void> {
    this.#closed = true;
    clearInterval(this.#timer);
    this.renew(false);
    await Promise.all([...this.#children].map((child) => child.ended));
  }

  #dispatch(): void {
    this.#waiting = this.#waiting.filter(({ call, since }) => {
      try {
        call.stopper.throwIfStopped();
        const child = this.#fitFor(call) ?? this.#makeRoom(call, since);
        child?.run(call);
        return !child;
      } catch (error) {
        call.reject(error);
        return false;
      }
    });
  }

  #fitFor({ location, turn }: Call): Child | undefined {
    const { pipeline } = turn.claim.run;
    const shares = !this.#keptApart.has(pipeline);
    let [free, blank]: (Child | undefined)[] = [];
    for (const child of this.#children) {
      if (child.retiring) continue;
      if (child.locationId === undefined) blank ??= child;
      if (child.locationId !== location.id) continue;
      if (child.pipeline === pipeline && (shares || child.idle)) return child;
      if (child.idle && !child.leftovers) free ??= child;
    }
    return free ?? blank;
  }

  #makeRoom({ turn }: Call, since: number): Child | undefined {
    const serving = [...this.#children].filter((child) => !child.retiring);
    if (serving.length < USUAL_SIZE) return this.#start();
    if (serving.filter((child) => child.state === "starting").length >= availableParallelism())
      return undefined;
    // Each project keeps a child. Otherwise five that take turns would start a process for every task.
    const project = projectOf(turn.claim.pipeline);
    const byProject = groupedBy(serving, (child) => child.project);
    const [longestIdle] = serving
      .filter(
        (child) => child.idle && (child.project === project || byProject.get(child.project)!.length > 1),
      )
      .sort((a, b) => a.idleSince - b.idleSince);
    const mayWait = !longestIdle && byProject.has(project);
    const now = performance.now();
    if (now - since < LONG_WAIT && now - Math.max(since, this.#lastFreed) < SHORT_WAIT && mayWait)
      return undefined;
    longestIdle?.retire();
    return this.#start();
  }

  #start(): Child {
    const child = new Child(this.#services, this.#megabytes, this.#supervisor);
    this.#children.add(child);
    if (!this.#closed) this.#timer ??= setInterval(() => this.#look(), LOOK_EVERY).unref();
    return child;
  }

  #look(): void {
    this.#dispatch();
    for (const child of this.#children) if (!child.idle) child.keepInTouch();
    if (++this.#looks % LOOKS_TO_TIDY === 0) this.#tidy();
  }

  /** Retires children that are not needed, and keeps one at hand. */
  #tidy(): void {
    const now = performance.now();
    for (const [pipeline, until] of this.#keptApart) if (until < now) this.#keptApart.delete(pipeline);
    const idle = [...this.#children].filter((child) => child.idle && !child.retiring);
    const spare = idle.find((child) => !child.leftovers);
    for (const child of idle) if (child !== spare && now - child.idleSince > LONGEST_IDLE) child.retire();
    for (const child of this.#children) void child.checkMemory();
    try {
      if (!spare) this.#start();
    } catch (err) {
      this.#services.log.warn({ err }, "A process for code tasks could not be started");
    }
  }
}
