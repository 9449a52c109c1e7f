import type { Logger } from "pino";
import type { Progress } from "../../model/task.ts";
import type { Redactor } from "../../platform/secrets/redactor.ts";
import { untilAvailable } from "../../platform/storage/database.ts";
import type { LogPart } from "../../scheduler/tables/logs.ts";
import { LogParts } from "./log-parts.ts";

const FLUSH_EVERY = 400;
const LONGEST_PROGRESS_TEXT = 500;

interface Store {
  /** How much the attempt's earlier turns wrote. A first turn has none. */
  earlierBytes: (() => Promise<number>) | undefined;
  log(part: LogPart): Promise<void>;
  progress(progress: Progress): Promise<unknown>;
}

/** A running task's log and progress. They are stored in the background, so that the task never waits for them. */
export class LogWriter {
  readonly #redactor: Redactor;
  readonly #logger: Logger;
  readonly #store: Store;
  /** Text is held back while it may be the start of a secret. */
  #held = "";
  #parts: LogParts | undefined;
  /** What came while `earlierBytes` was being asked. */
  #early: string[] | undefined;
  #opening: Promise<void> | undefined;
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
    const { safe, held } = this.#redactor.split(this.#held + chunk.replaceAll("\0", ""));
    this.#held = held;
    this.#add(safe);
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
    if (this.#held) this.#add(this.#redactor.text(this.#held));
    this.#held = "";
    if (this.#parts || this.#opening) {
      // A log that cannot be stored must not cost the task its result.
      await untilAvailable(() => this.#sendLog(), closing).catch((err: unknown) =>
        this.#logger.error({ err }, "The end of a task's log could not be stored"),
      );
    }
    return this.#progress;
  }

  #add(text: string): void {
    const { earlierBytes } = this.#store;
    if (this.#parts || !earlierBytes) return (this.#parts ??= new LogParts(0)).add(text);
    (this.#early ??= []).push(text);
    // Without the answer the limit is counted from this turn, which loses nothing.
    this.#opening ??= earlierBytes()
      .catch(() => 0)
      .then((bytes) => {
        this.#parts = new LogParts(bytes);
        for (const early of this.#early!.splice(0)) this.#parts.add(early);
      });
  }

  #flushSoon(): void {
    if (this.#timer || this.#ended) return;
    this.#timer = setTimeout(() => {
      this.#flushing = this.#flush().finally(() => {
        this.#timer = undefined;
        if (this.#progress || this.#parts?.waiting) this.#flushSoon();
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
    await this.#opening;
    const parts = this.#parts;
    if (!parts) return;
    do {
      for (const part of parts.unstored()) {
        await this.#store.log(part);
        parts.stored(part);
      }
    } while (parts.pressing);
  }
}
