import type { Logger } from "pino";
import type { Progress } from "../../model/task.ts";
import type { Redactor } from "../../platform/secrets/redactor.ts";
import { AttemptLog } from "./attempt-log.ts";
import { untilAvailable } from "../../platform/storage/database.ts";
import type { LogPart } from "../../scheduler/tables/logs.ts";

const FLUSH_EVERY = 400;
const LONGEST_PROGRESS_TEXT = 500;

interface Store {
  log(parts: LogPart[]): Promise<void>;
  progress(progress: Progress): Promise<unknown>;
}

/** A running task's log and progress. They are stored in the background, so that the task never waits for them. */
export class LogWriter {
  readonly #redactor: Redactor;
  readonly #logger: Logger;
  readonly #store: Store;
  #log: AttemptLog | undefined;
  #unsentLog: LogPart[] = [];
  #progress: Progress | undefined;
  #timer: NodeJS.Timeout | undefined;
  #flushing: Promise<void> | undefined;
  #ended = false;

  constructor(redactor: Redactor, logger: Logger, store: Store) {
    this.#redactor = redactor;
    this.#logger = logger;
    this.#store = store;
  }

  write(chunk: string): void {
    (this.#log ??= new AttemptLog(this.#redactor)).write(chunk);
    this.#flushSoon();
  }

  progress(given: Progress | string): void {
    const { done, total, text } = typeof given === "string" ? ({ text: given } as Progress) : given;
    this.#progress = { done, total, text: text && this.#redactor.text(text).slice(0, LONGEST_PROGRESS_TEXT) };
    this.#flushSoon();
  }

  /** Stores the rest of the log. Progress that is still unsent is returned, to share the report's transaction. */
  async end(closing: AbortSignal): Promise<Progress | undefined> {
    clearTimeout(this.#timer);
    this.#ended = true;
    if (this.#flushing) await this.#flushing;
    this.#log?.end();
    if (this.#log) await untilAvailable(() => this.#sendLog(), closing);
    return this.#progress;
  }

  #flushSoon(): void {
    if (this.#timer || this.#ended) return;
    this.#timer = setTimeout(() => {
      this.#flushing = this.#flush().finally(() => {
        this.#timer = undefined;
        if (this.#progress || this.#log?.waiting || this.#unsentLog.length > 0) this.#flushSoon();
      });
    }, FLUSH_EVERY);
  }

  async #flush(): Promise<void> {
    const progress = this.#progress;
    try {
      await this.#sendLog();
      if (!progress) return;
      await this.#store.progress(progress);
      if (this.#progress === progress) this.#progress = undefined;
    } catch (err) {
      this.#logger.debug({ err }, "A task's log or progress will be stored later");
    }
  }

  async #sendLog(): Promise<void> {
    const parts = new Map([...this.#unsentLog, ...(this.#log?.take() ?? [])].map((one) => [one.part, one]));
    this.#unsentLog = [...parts.values()];
    if (parts.size === 0) return;
    await this.#store.log(this.#unsentLog);
    this.#unsentLog = [];
  }
}
