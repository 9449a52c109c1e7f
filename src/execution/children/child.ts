import { randomUUID } from "node:crypto";
import { SECOND } from "../../model/clock.ts";
import { messageOf, Refusal } from "../../model/errors.ts";
import type { Redactor } from "../../platform/secrets/redactor.ts";
import { Roster } from "../../platform/roster.ts";
import { endSessions } from "../../platform/storage/sessions-by-name.ts";
import { settlesWithin } from "../../platform/within.ts";
import { projectOf } from "../../model/release.ts";
import { OWN_NOTE } from "../../model/task.ts";
import type { Services } from "../../services.ts";
import { type Call, invoke, splitContext } from "./call.ts";
import { ChildGroup } from "./child-group.ts";
import { LentConnection } from "./lent-connection.ts";
import {
  type ClockReading,
  type FromChild,
  monotonicNow,
  pack,
  received,
  sendable,
  timeBy,
  unpack,
} from "./messages.ts";

/** How long code has to return once it is told to stop. */
const STOP_GRACE = 5 * SECOND;
/** How long the kill then waits for the pipeline's other tasks in the same process. */
const NEIGHBOURS_GRACE = 30 * SECOND;
const NOTICEABLE_DRIFT = 50;
/** A child that has met more sets of secrets than this is retired, since each is kept for redacting. */
const MOST_REDACTORS = 1000;
const LONGEST_STRAY_TEXT = 8000;

interface Running {
  call: Call;
  /** Set once it has been told to stop. */
  grace?: NodeJS.Timeout;
  /** Kills the process, whoever else is in it. */
  lastResort?: NodeJS.Timeout;
  /** Only the end of the process is left to wait for. */
  awaitsKill?: boolean;
  /** A stray exception, which outranks whatever it returns. */
  fault?: Error;
  done?: FromChild & { kind: "done" };
}

export interface Supervisor {
  /** It has started, gone idle or ended. */
  changed(child: Child): void;
  /** Tasks of this pipeline were lost that may have done no wrong. */
  harmed(pipeline: string): void;
}

/** One child process, and the calls that it has in hand. They all belong to one pipeline. */
export class Child {
  /** Unset until its first call. */
  locationId: string | undefined;
  project: string | undefined;
  pipeline: string | undefined;
  state: "starting" | "ready" | "ended" = "starting";
  /** It takes no more calls, and is killed once it has none. */
  retiring = false;
  leftovers = false;
  idleSince = performance.now();
  readonly ended: Promise<void>;
  readonly #services: Services;
  readonly #supervisor: Supervisor;
  readonly #megabytes: number;
  readonly #group: ChildGroup;
  /** What Postgres calls its sessions. */
  readonly #name = `signalbox-code-${randomUUID()}`;
  readonly #running = new Roster<number, Running>();
  readonly #sentFiles = new Set<string>();
  /** Those of past calls, whose leftovers may still print their secrets. */
  readonly #redactors = new Map<readonly string[], Redactor>();
  readonly #connection: LentConnection;
  #connected = false;
  #forsaken = false;
  #sentSettings: unknown;
  #sentTime: ClockReading | undefined;
  #lastId = 0;

  constructor(services: Services, megabytes: number, supervisor: Supervisor) {
    this.#services = services;
    this.#supervisor = supervisor;
    this.#megabytes = megabytes;
    this.#connection = new LentConnection(services.db.pool);
    this.#group = new ChildGroup({ ...process.env, ...services.env }, megabytes, {
      message: (message) => this.#hear(message),
      ending: () => (this.retiring = true),
      output: (text) => this.#unclaimedOutput(text, true),
    });
    this.ended = this.#group.ended.then((how) => this.#onEnd(how));
  }

  get idle(): boolean {
    return this.#running.size === 0;
  }

  run(call: Call): void {
    const { module, ...location } = call.location;
    if (this.locationId === undefined) {
      const { embedded } = this.#services.db;
      const patience = embedded ? Infinity : this.#services.engine.lease;
      this.#group.send({ kind: "serve", location, embedded, name: this.#name, patience });
    }
    this.locationId = location.id;
    this.project = projectOf(call.turn.claim.pipeline);
    this.pipeline = call.turn.claim.run.pipeline;
    if (module && !this.#sentFiles.has(module.file)) {
      this.#sentFiles.add(module.file);
      this.#group.send({ kind: "module", module });
    }
    const { task, job, turn } = call;
    if (task && task.settings !== this.#sentSettings) {
      this.#sentSettings = task.settings;
      const { functions } = splitContext(call.context());
      this.#group.send({ kind: "common", settings: pack(task.settings), functions });
    }
    const { data, functions } = task
      ? { data: task.facts, functions: undefined }
      : splitContext(call.context());
    const id = ++this.#lastId;
    this.#running.set(id, { call });
    call.stopper.listener = () => this.#onAbort(id);
    this.#tellTime();
    const secrets = job && turn.redactor.secrets;
    const values = pack({ data, ...job });
    this.#group.send({ kind: "call", id, work: call.work, file: module?.file, values, functions, secrets });
  }

  /** Call it several times a second while the child is busy. */
  keepInTouch(): void {
    this.#group.send({ kind: "alive" });
    this.#tellTime();
  }

  /** Only if the child's own reckoning has gone wrong, as when a clock is moved by hand. */
  #tellTime(): void {
    const { clock } = this.#services;
    const reading = { at: clock.now().getTime(), taken: monotonicNow(), standing: clock.standing ?? false };
    const sent = this.#sentTime;
    const tolerance = reading.standing ? 0 : NOTICEABLE_DRIFT;
    if (sent?.standing === reading.standing && Math.abs(timeBy(sent) - reading.at) <= tolerance) return;
    this.#sentTime = reading;
    this.#group.send({ kind: "clock", reading });
  }

  checkMemory(): Promise<void> {
    return this.#group.checkMemory();
  }

  retire(): void {
    this.retiring = true;
    this.#killIfDue();
  }

  #killIfDue(): void {
    if (this.retiring && this.#running.values().every(({ awaitsKill }) => awaitsKill))
      this.#group.kill("was killed");
  }

  #onAbort(id: number): void {
    const running = this.#running.get(id)!;
    const { turn, stopper } = running.call;
    this.#stop(id, messageOf(stopper.reason));
    // Its replacement may be running already.
    if (turn.stopped === "lost") this.#group.send({ kind: "fence", id });
    const cause = `was killed, because "${turn.claim.task.name}" of run ${turn.claim.run.id} would not stop`;
    // In these two cases the task is no longer this worker's to hold back, so a wait would overlap its retry.
    const handedOn = turn.stopped === "lost" || turn.stopped === "shutdown";
    const wait = STOP_GRACE + (handedOn ? 0 : NEIGHBOURS_GRACE);
    running.lastResort = setTimeout(() => this.#group.kill(cause), wait);
  }

  /** Even code that returns when told may have left work going, so its process is never used again. */
  #stop(id: number, reason: string): void {
    const running = this.#running.get(id)!;
    if (running.grace) return;
    this.retiring = true;
    this.#group.send({ kind: "abort", id, reason });
    running.grace = setTimeout(() => {
      running.call.turn.log.write(
        `${OWN_NOTE}The code ignored its signal for ${STOP_GRACE / SECOND} s, so its process is killed.\n`,
      );
      running.awaitsKill = true;
      this.#group.send({ kind: "fence", id });
      this.#killIfDue();
    }, STOP_GRACE);
  }

  #hear(message: FromChild): void {
    const running = "id" in message ? this.#running.get(message.id!) : undefined;
    switch (message.kind) {
      case "done":
        return this.#onDone(running!, message);
      case "invoke":
        return void this.#answer(running?.call, message);
      case "output":
        return running
          ? running.call.turn.log.write(message.text)
          : this.#unclaimedOutput(message.text, !message.id);
      case "stray": {
        const { message: cause, stack = cause } = message.error;
        if (running) {
          running.fault ??= received(message.error);
          return this.#stop(message.id!, cause);
        }
        const whose = message.id ? "A task that had ended" : "Code outside any task";
        this.#unclaimedOutput(`${whose} threw: ${stack}\n`, false, "warn");
        return this.retire();
      }
      case "connected":
        this.#connected = true;
        return;
      case "forsaken":
        this.#forsaken = true;
        return;
      case "ready":
        this.state = "ready";
        return this.#supervisor.changed(this);
    }
  }

  #onDone(running: Running, done: FromChild & { kind: "done" }): void {
    running.done = done;
    if (done.idle) {
      this.leftovers = done.idle.leftovers;
      this.retiring ||= done.idle.residentBytes > (this.#megabytes * 1024 * 1024) / 4;
    }
    // With nothing else to wait for, a stopped task is reported only once its process is dead.
    if (running.grace && this.#running.size === 1) running.awaitsKill = true;
    else this.#settle(done.id);
    this.#killIfDue();
    if (!this.idle) return;
    this.idleSince = performance.now();
    this.#supervisor.changed(this);
  }

  #settle(id: number, otherwise?: Error): void {
    const { call, grace, lastResort, fault, done } = this.#running.get(id)!;
    this.#running.delete(id);
    clearTimeout(grace);
    clearTimeout(lastResort);
    call.stopper.listener = undefined;
    const { redactor } = call.turn;
    if (this.#redactors.set(redactor.secrets, redactor).size > MOST_REDACTORS) this.retiring = true;
    if (fault) call.reject(fault);
    else if (!done) call.reject(otherwise);
    else if (done.error) call.reject(received(done.error));
    else call.resolve(done.json);
  }

  async #answer(
    call: Call | undefined,
    { id, name, args, question }: FromChild & { kind: "invoke" },
  ): Promise<void> {
    try {
      const target = id === undefined ? this.#connection : call?.context();
      if (!target) throw new Error(`The attempt is over, so ${name} cannot be used any more.`);
      const value = pack(await invoke(target, name, unpack(args)));
      const secrets = call?.job && call.turn.redactor.secrets;
      if (question) this.#group.send({ kind: "answer", question, value, secrets });
    } catch (error) {
      if (question) this.#group.send({ kind: "answer", question, error: sendable(error) });
    }
  }

  /** Text of no running task's own. If it `mayBeTheirs`, each of them gets it; otherwise the worker's log does. */
  #unclaimedOutput(text: string, mayBeTheirs: boolean, level: "info" | "warn" = "info"): void {
    const turns = this.#running.values().map(({ call }) => call.turn);
    const redactors = [
      this.#services.vault.redactor(),
      ...this.#redactors.values(),
      ...turns.map((one) => one.redactor),
    ];
    const safe = redactors.reduce((result, redactor) => redactor.text(result), text);
    if (mayBeTheirs && turns.length > 0) return turns.forEach((turn) => turn.log.write(safe));
    const output = safe.slice(0, LONGEST_STRAY_TEXT).trimEnd();
    this.#services.log[level](
      { pipeline: this.pipeline, output },
      "A pipeline's code spoke outside its tasks",
    );
  }

  async #onEnd(how: string): Promise<void> {
    await this.#connection.giveBack();
    // Postgres would carry on with a statement whose sender is dead, and commit it.
    if (this.#connected) await settlesWithin(endSessions(this.#services.db, this.#name), 2 * STOP_GRACE);
    const shared = this.#running.size > 1;
    if (shared && !this.#forsaken && this.#running.values().some(({ grace }) => !grace))
      this.#supervisor.harmed(this.pipeline!);
    const cause = this.#forsaken
      ? "the worker froze for longer than its lease"
      : shared && `the process that it shared with other tasks of its pipeline ${how}`;
    // Where it may be no fault of its own, an idempotent task starts again without using a retry, as after an outage.
    const error = cause
      ? new Refusal("unavailable", `Outcome unknown: ${cause}.`)
      : new Error(`The process that ran its code ${how}.`);
    error.stack = error.message;
    for (const id of this.#running.keys()) this.#settle(id, error);
    this.state = "ended";
    this.#supervisor.changed(this);
  }
}
