import { LIMITS } from "../../model/limits.ts";
import type { Redactor } from "../../platform/secrets/redactor.ts";
import type { LogPart } from "../../scheduler/tables/logs.ts";

const HALF = LIMITS.logBytes / 2;
/** Sorts after every part of the head. */
const TAIL_PART = 1_000_000;

/** One attempt's log on its way to the database: redacted first, then cut to its head and tail in bounded memory. */
export class AttemptLog {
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

  /** Nothing more will come, so what was held back is no secret. */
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
