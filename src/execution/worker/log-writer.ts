import type { Logger } from "pino";
import type { Progress } from "../../model/task.ts";
import type { Redactor } from "../../platform/secrets/redactor.ts";
import { untilAvailable } from "../../platform/storage/database.ts";
import type { LogPart } from "../../scheduler/tables/logs.ts";
import { LIMITS } from "../../model/limits.ts";

const FLUSH_EVERY = 400;
const LONGEST_PROGRESS_TEXT = 500;

const HALF = LIMITS.logBytes / 2;
/** Sorts after every part of the head. */
const TAIL_PART = 1_000_000;

/** One attempt's log on its way to the database: redacted first, then cut to its head and tail in bounded memory. */
class AttemptLog {
  readonly #redactor: Redactor;
  #held = "";
  #head = "";
  #headRoom = HALF;
  #tail = "";
  #dropped = 0;
  #tailMoved = false;
  #parts = 0;

  constructor(redactor: Redactor) {
    this.#redactor = redactor;
  }

  get waiting(): boolean {
    return this.#head !== "" || this.#tailMoved;
  }

  write(chunk: string): void {
    const { safe, held } = this.#redactor.split(this.#held + chunk.replaceAll("\0", ""));
    this.#held = held;
    this.#keep(safe);
  }

  /** Text is held back while it may be the start of a secret. At the end it no longer can be. */
  end(): void {
    this.#keep(this.#redactor.text(this.#held));
    this.#held = "";
  }

  /** What has not been handed out yet. The tail replaces its earlier self. */
  take(): LogPart[] {
    const parts: LogPart[] = [];
    if (this.#head) parts.push({ part: this.#parts++, text: this.#head });
    if (this.#tailMoved) {
      this.#trim();
      const gap =
        this.#dropped > 0 ? `\n… ${this.#dropped.toLocaleString("en")} characters left out …\n` : "";
      parts.push({ part: TAIL_PART, text: gap + this.#tail });
    }
    this.#head = "";
    this.#tailMoved = false;
    return parts;
  }

  #keep(text: string): void {
    const toHead = Math.min(text.length, this.#headRoom);
    this.#head += text.slice(0, toHead);
    this.#headRoom -= toHead;
    if (toHead === text.length) return;
    this.#tail += text.slice(toHead);
    this.#tailMoved = true;
    // Cutting copies the text, so it waits until there is plenty to cut.
    if (this.#tail.length > 4 * HALF) this.#trim();
  }

  #trim(): void {
    this.#dropped += Math.max(0, this.#tail.length - HALF);
    this.#tail = this.#tail.slice(-HALF);
  }
}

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
    if (this.#log) {
      // A log that cannot be stored must not cost the task its result.
      await untilAvailable(() => this.#sendLog(), closing).catch((err: unknown) =>
        this.#logger.error({ err }, "The end of a task's log could not be stored"),
      );
    }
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
