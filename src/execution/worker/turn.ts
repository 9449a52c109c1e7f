import type { Batch } from "../../scheduler/engine/batch.ts";
import { applyReport, type TurnResult } from "../../scheduler/rules/attempts.ts";
import { graphOf } from "../../scheduler/rules/graph.ts";
import { messageOf, PermanentError } from "../../model/errors.ts";
import { type Json, parseJson, stringifyJson } from "../../model/json.ts";
import { LIMITS } from "../../model/limits.ts";
import type { Progress, Task, TaskRef } from "../../model/task.ts";
import type { Delivery } from "../../platform/queue/queue.ts";
import type { Redactor } from "../../platform/secrets/redactor.ts";
import type { Vault } from "../../platform/secrets/vault.ts";
import type { Services } from "../../services.ts";
import type { Sql } from "../../platform/storage/database.ts";
import { type Claim, leasedTask } from "./claim.ts";
import { LogWriter } from "./log-writer.ts";
import { writeLog } from "../../scheduler/tables/logs.ts";
import { persist } from "./persist.ts";
import { failure, valueJson } from "./reports.ts";

export type StopReason = "cancel" | "timeout" | "lost" | "shutdown";

const STOP_MESSAGES: Record<StopReason, string> = {
  cancel: "The run was cancelled.",
  timeout: "The task timed out.",
  lost: "This worker has lost the task's lease.",
  shutdown: "The worker is shutting down.",
};

type Write = TaskRef & { json?: string; sealed?: string | null };

function columnWriter(assignments: string): (sql: Sql, rows: Write[]) => Promise<unknown> {
  const text = `update tasks set ${assignments}
    from json_to_recordset($1) as row("runId" bigint, name text, json text, sealed text)
    where tasks.run_id = row."runId" and tasks.name = row.name`;
  // One statement may not update a row twice, so only each task's last value goes.
  return (sql, rows) =>
    sql.query(text, [
      JSON.stringify([...new Map(rows.map((row) => [`${row.runId}/${row.name}`, row])).values()]),
    ]);
}
const writeProgress = columnWriter("progress = row.json::json");
const writeCheckpoint = columnWriter("checkpoint = row.json::json, sealed_checkpoint = row.sealed");
const writeSealedOutput = columnWriter("sealed_output = row.sealed");
const writeSealedHandle = columnWriter("sealed_handle = row.sealed");

export interface Holder {
  id: string;
  /** Aborted when the process gives up on reaching the database. */
  closing: AbortSignal;
}

/** One worker's lease on one task, and everything that it writes under that lease. */
export class Turn {
  readonly delivery: Delivery;
  readonly claim: Claim;
  readonly redactor: Redactor;
  readonly vault: Vault;
  readonly commentary: LogWriter;
  stopped: StopReason | undefined;
  /** Its report is on its way, so its lease may be gone without having been lost. */
  reporting = false;
  readonly #services: Services;
  readonly #holder: Holder;
  /** Such a turn is a job type tidying up, which may need to write. */
  readonly #beganStopping: boolean;
  readonly #abort = new AbortController();
  #hadSealedHandle = false;
  #onStop: (() => void) | undefined;

  constructor(services: Services, holder: Holder, claim: Claim, redactor: Redactor) {
    const { runId, name, turn } = claim.task;
    this.delivery = { runId, name, turn };
    this.claim = claim;
    this.redactor = redactor;
    this.vault = services.vault;
    this.stopped = claim.task.stop ?? undefined;
    this.#services = services;
    this.#holder = holder;
    this.#beganStopping = this.stopped !== undefined;
    this.commentary = new LogWriter(redactor, services.log, {
      log: (parts) => writeLog(services.db, this.delivery, claim.run.generation, claim.task.attempts, parts),
      progress: (progress) => this.#storeProgress(progress),
    });
  }

  get signal(): AbortSignal {
    return this.#abort.signal;
  }

  stop(reason: StopReason): void {
    if (this.stopped && reason !== "lost") return;
    this.stopped = reason;
    this.#abort.abort(new Error(STOP_MESSAGES[reason]));
    this.#onStop?.();
  }

  /** Cheaper than listening to `signal`. */
  whenStopped(): Promise<void> {
    return new Promise((resolve) => (this.#onStop = resolve));
  }

  /**
   * Called last before the work begins. A worker that was frozen or cut off since it asked for the task, at `askedAt`,
   * may have lost it meanwhile, and must not start what another worker is running.
   */
  async confirmLease(askedAt: number): Promise<void> {
    const { lease } = this.#services.engine;
    const renew =
      "update tasks set lease_until = clock_timestamp() + $3 * interval '1 ms' where run_id = $1 and name = $2";
    for (let since = askedAt; performance.now() - since > lease / 2 && !this.stopped;) {
      since = performance.now();
      const held = await this.#whileLeased([], (batch, task) =>
        batch.send(batch.tx.query(renew, [task.runId, task.name, lease])),
      );
      if (!held) this.stop("lost");
    }
  }

  /** Waits out a database outage. */
  persist<Result>(call: () => Promise<Result>): Promise<Result> {
    return persist(call, this.#holder.closing);
  }

  async saveCheckpoint(value: Json): Promise<void> {
    const json = valueJson(value) ?? "null";
    if (json.length > LIMITS.outputBytes) {
      throw new PermanentError(`A checkpoint may take ${LIMITS.outputBytes / 1024} KiB at most.`);
    }
    const { shown, sealed } = this.vault.store(json, this.redactor);
    const row = { ...this.delivery, json: shown, sealed };
    if (await this.#whileLeased([], (batch) => batch.gather(writeCheckpoint, row))) return;
    this.stop("lost");
    throw new Error(STOP_MESSAGES.lost);
  }

  /** A write that outlives the attempt. It is refused once the attempt is lost, or has been told to stop. */
  async write<Result>(work: (batch: Batch) => Promise<Result>): Promise<Result> {
    const apply = async (batch: Batch): Promise<{ result: Result } | { refused: StopReason }> => {
      const task = leasedTask(batch, this.delivery, this.#holder.id);
      if (!task) return { refused: this.stopped ?? "lost" };
      return task.stop && !this.#beganStopping ? { refused: task.stop } : { result: await work(batch) };
    };
    const outcome = await this.persist(() => this.#services.engine.submit({ tasks: [this.delivery], apply }));
    if ("result" in outcome) return outcome.result;
    this.stop(outcome.refused);
    throw new Error(STOP_MESSAGES[outcome.refused]);
  }

  /** The claim has the handle as it is stored, with its secrets masked. */
  unsealHandle(sealed: string): void {
    const { task } = this.claim;
    if (task.handle !== null) task.handle = this.vault.load(task.handle, sealed, this.redactor);
    this.#hadSealedHandle = true;
  }

  /** The report as it may be stored, and the write of what had to be sealed. */
  #seal(report: TurnResult): [TurnResult, ((batch: Batch) => void)?] {
    const writing = (writer: typeof writeSealedOutput, sealed: string | null) => (batch: Batch) =>
      batch.gather(writer, { ...this.delivery, sealed });
    try {
      if (report.kind === "succeeded" && report.output !== undefined) {
        const { shown, sealed } = this.vault.store(report.output, this.redactor);
        if (sealed) return [{ ...report, output: shown }, writing(writeSealedOutput, sealed)];
      } else if (report.kind === "suspended") {
        const { shown, sealed } = this.vault.store(stringifyJson(report.handle), this.redactor);
        if (sealed || this.#hadSealedHandle)
          return [{ ...report, handle: parseJson(shown) }, writing(writeSealedHandle, sealed)];
      }
      return [report];
    } catch (error) {
      const what =
        report.kind === "suspended"
          ? "Its job was started, but cannot be followed"
          : "Its output cannot be kept";
      return [failure(this.redactor, `${what}. ${messageOf(error)}`, true)];
    }
  }

  /** Ends the turn. The log goes first, so that an alert can quote it. */
  async report(given: TurnResult): Promise<void> {
    this.reporting = true;
    const [report, writeSealed] = this.#seal(given);
    const progress = await this.commentary.end(this.#holder.closing);
    const { runId, name } = this.delivery;
    const dependants = report.kind === "succeeded" ? graphOf(this.claim.pipeline).dependants.get(name)! : [];
    await this.#whileLeased(
      dependants.map((dependant) => ({ runId, name: dependant })),
      (batch, task) => {
        if (progress) batch.gather(writeProgress, { ...this.delivery, json: JSON.stringify(progress) });
        writeSealed?.(batch);
        applyReport(batch.snapshot, task, report);
      },
    );
  }

  #whileLeased(also: TaskRef[], write: (batch: Batch, task: Task) => void): Promise<boolean> {
    const apply = (batch: Batch): boolean => {
      const task = leasedTask(batch, this.delivery, this.#holder.id);
      if (task) write(batch, task);
      return task !== undefined;
    };
    return this.persist(() => this.#services.engine.submit({ tasks: [this.delivery, ...also], apply }));
  }

  #storeProgress(progress: Progress): Promise<unknown> {
    return this.#whileLeased([], (batch, task) => {
      batch.gather(writeProgress, { ...this.delivery, json: JSON.stringify(progress) });
      batch.snapshot.recordTask(task, "progress");
    });
  }
}
