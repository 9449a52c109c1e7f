import { setTimeout as sleep } from "node:timers/promises";
import pg from "pg";
import type { Logger } from "pino";
import { SECOND } from "../../model/clock.ts";
import type { Progress } from "../../model/task.ts";
import { messageOf, PermanentError } from "../../model/errors.ts";
import { type Json, parseJson, stringifyJson } from "../../model/json.ts";
import { LIMITS } from "../../model/limits.ts";
import type { Delivery } from "../../platform/queue/queue.ts";
import type { Redactor } from "../../platform/secrets/redactor.ts";
import type { Vault } from "../../platform/secrets/vault.ts";
import type { Services } from "../../services.ts";
import { LogWriter } from "./log-writer.ts";
import { Stopper } from "./stopper.ts";
import { loggedBytes, type LogRef, writeLogPart } from "../../scheduler/tables/logs.ts";
import { failure, valueJson } from "./reports.ts";
import type { Claim, Lease, TaskWrites, TurnResult } from "../../scheduler/index.ts";
import { isUnavailable, refusesValues, untilAvailable } from "../../platform/storage/database.ts";

export type StopReason = "cancel" | "timeout" | "lost" | "shutdown";

const STOP_MESSAGES: Record<StopReason, string> = {
  cancel: "The run was cancelled.",
  timeout: "The task timed out.",
  lost: "This worker has lost the task's lease.",
  shutdown: "The worker is shutting down.",
};

/** One worker's turn at one task: from its claim to its report, it starts, checks or stops the work once. */
export class Turn {
  readonly delivery: Delivery;
  readonly claim: Claim;
  readonly redactor: Redactor;
  readonly vault: Vault;
  readonly log: LogWriter;
  readonly logRef: LogRef;
  readonly stopper = new Stopper();
  stopped: StopReason | undefined;
  /** Its report is on its way, so its lease may be gone without having been lost. */
  reporting = false;
  readonly #lease: Lease;
  readonly #logger: Logger;
  /** Aborted when the process gives up on reaching the database. */
  readonly #closing: AbortSignal;
  /** The task was stopping when claimed, so this turn is its job type tidying up, which may need to write. */
  readonly #beganStopping: boolean;
  #hadSealedHandle = false;

  constructor({ db, log, vault, clock }: Services, lease: Lease, claim: Claim, closing: AbortSignal) {
    this.delivery = lease.delivery;
    this.claim = claim;
    this.redactor = vault.redactor();
    this.vault = vault;
    this.stopped = claim.task.stop ?? undefined;
    this.#lease = lease;
    this.#logger = log;
    this.#closing = closing;
    this.#beganStopping = this.stopped !== undefined;
    const { run, task } = claim;
    const ref = { runId: run.id, task: task.name, generation: run.generation, attempt: task.attempts };
    this.logRef = ref;
    this.log = new LogWriter(this.redactor, log, {
      earlierBytes: claim.resumed ? () => loggedBytes(db, ref) : undefined,
      log: (part) => writeLogPart(db, ref, this.delivery, part, clock.now()),
      progress: (progress) => this.persist(() => lease.saveProgress(progress)),
    });
  }

  stop(reason: StopReason): void {
    if (this.stopped && reason !== "lost") return;
    this.stopped = reason;
    this.stopper.stop(new Error(STOP_MESSAGES[reason]));
  }

  /**
   * Called last before the work begins. A worker that was frozen or cut off since it asked for the task, at `askedAt`,
   * may have lost it meanwhile, and must not start what another worker is running.
   */
  async confirmLease(askedAt: number, leaseTime: number): Promise<void> {
    for (let since = askedAt; performance.now() - since > leaseTime / 2 && !this.stopped;) {
      since = performance.now();
      if (!(await this.persist(() => this.#lease.renew()))) this.stop("lost");
    }
  }

  async timeOutIfDue(now: Date): Promise<void> {
    const { timeoutAt } = this.claim.task;
    if (!this.stopped && !this.reporting && timeoutAt && timeoutAt <= now) await this.#lease.timeOutIfDue();
  }

  /** Waits out a database outage. */
  persist<Result>(call: () => Promise<Result>): Promise<Result> {
    return untilAvailable(call, this.#closing);
  }

  async saveCheckpoint(value: Json): Promise<void> {
    const json = valueJson(value) ?? "null";
    if (json.length > LIMITS.outputBytes) {
      throw new PermanentError(`A checkpoint may take ${LIMITS.outputBytes / 1024} KiB at most.`);
    }
    const stored = this.vault.store(json, this.redactor);
    if (await this.persist(() => this.#lease.saveCheckpoint(stored))) return;
    this.stop("lost");
    throw new Error(STOP_MESSAGES.lost);
  }

  /** A write that outlives the attempt. It is refused once the attempt is lost, or has been told to stop. */
  async write<Result>(work: (writes: TaskWrites) => Promise<Result>): Promise<Result> {
    const outcome = await this.persist(() => this.#lease.write(work, this.#beganStopping));
    if ("result" in outcome) return outcome.result;
    const reason = outcome.refused ?? this.stopped ?? "lost";
    this.stop(reason);
    throw new Error(STOP_MESSAGES[reason]);
  }

  /** The claim has the handle as it is stored, with its secrets masked. */
  unsealHandle(sealed: string): void {
    const { task } = this.claim;
    if (task.handle !== null) task.handle = this.vault.load(task.handle, sealed, this.redactor);
    this.#hadSealedHandle = true;
  }

  /** The report with its secrets masked, and its true output or handle, encrypted, if that has to be written. */
  #seal(report: TurnResult): [TurnResult, (string | null)?] {
    try {
      if ("output" in report && report.output !== undefined) {
        const { shown, sealed } = this.vault.store(report.output, this.redactor);
        if (sealed) return [{ ...report, output: shown }, sealed];
      } else if (report.kind === "suspended") {
        const { shown, sealed } = this.vault.store(stringifyJson(report.handle), this.redactor);
        if (sealed || this.#hadSealedHandle) return [{ ...report, handle: parseJson(shown) }, sealed];
      }
      return [report];
    } catch (error) {
      return [this.#unkept(report, messageOf(error))];
    }
  }

  /** The failure that stands in for a report which cannot be stored. */
  #unkept(report: TurnResult, why: string): TurnResult {
    if (report.kind === "failed")
      return failure(this.redactor, `It failed, and its error cannot be kept. ${why}`, report.permanent);
    const what =
      report.kind === "suspended"
        ? "Its job was started, but cannot be followed"
        : "Its output cannot be kept";
    return failure(this.redactor, `${what}. ${why}`);
  }

  /** Ends the turn, and holds the result until it is stored. The log goes first, so that an alert can quote it. */
  async report(given: TurnResult): Promise<void> {
    this.reporting = true;
    const [report, sealed] = this.#seal(given);
    const store = (...parts: [TurnResult, Progress?, (string | null)?]): Promise<boolean> =>
      this.persist(() => this.#lease.report(this.claim, ...parts));
    let progress = await this.log.end(this.#closing);
    for (let tries = 0; ; tries++) {
      try {
        await store(report, progress, sealed);
        return;
      } catch (err) {
        if (this.#closing.aborted && (tries > 1 || isUnavailable(err))) throw err;
        if (tries === 0) this.#logger.error({ err, delivery: this.delivery }, "A result could not be stored");
        // Only the result itself is worth failing for, so it gets a try without the progress.
        progress = undefined;
        if (tries === 0) continue;
        // Any other refusal, such as of a table that is being swapped, has nothing to do with this result.
        if (refusesValues(err) || !(err instanceof pg.DatabaseError)) {
          const instead = this.#unkept(report, `The database refuses it: ${messageOf(err)}`);
          if (
            await store(instead).then(
              () => true,
              () => false,
            )
          )
            return;
        }
        await sleep(SECOND);
      }
    }
  }
}
