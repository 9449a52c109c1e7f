import { constants, gzipSync } from "node:zlib";
import { LIMITS } from "../../model/limits.ts";
import { characterStart, countLineEnds, gapNotice } from "../../model/text/log-text.ts";
import { type LogPart, TAIL_PART } from "../../scheduler/tables/logs.ts";

const KiB = 1024;
/** A smaller part is written again as it grows, so that a slow trickle does not make a row for each line. */
const SMALLEST_PART = 8 * KiB;
/** Packing one takes a millisecond or two, which is what slows a task that prints faster than it can be stored. */
const LARGEST_PART = 256 * KiB;
const TAIL = LIMITS.logExcerptBytes / 2;

/** Cuts one turn's log into parts, and holds them until they are stored. Past the limit it keeps only the end. */
export class LogParts {
  /** Of the whole attempt, up to the open part. */
  #offset: number;
  #number = 0;
  #open: Buffer[] = [];
  #openBytes = 0;
  #changed = false;
  readonly #unstored = new Map<number, LogPart>();
  #unstoredBytes = 0;
  /** Once the log is full, the open part is its tail. This is how much came before that and was dropped. */
  #dropped: number | undefined;
  readonly #beganFull: boolean;

  /** `earlier` is how much the attempt's earlier turns wrote. */
  constructor(earlier: number) {
    this.#offset = earlier;
    this.#beganFull = this.#isFull();
    if (this.#beganFull) this.#dropped = 0;
  }

  get waiting(): boolean {
    return this.#changed || this.#unstored.size > 0;
  }

  /** Enough is waiting that it should not wait for the next regular flush. */
  get pressing(): boolean {
    return this.#unstoredBytes > 4 * LARGEST_PART;
  }

  add(text: string): void {
    if (!text) return;
    const bytes = Buffer.from(text);
    this.#open.push(bytes);
    this.#openBytes += bytes.length;
    this.#changed = true;
    if (this.#dropped === undefined) this.#closeParts(LARGEST_PART);
    // Cutting copies the text, so it waits until there is plenty to cut.
    if (this.#dropped !== undefined && this.#openBytes > 4 * TAIL) this.#trimTail();
  }

  /** What is not stored yet, in order. A part replaces its earlier self. */
  unstored(): LogPart[] {
    if (this.#changed && this.#dropped === undefined) this.#closeParts(SMALLEST_PART);
    if (this.#changed && this.#openBytes > 0) {
      if (this.#dropped === undefined) this.#keep(this.#number, Buffer.concat(this.#open));
      else this.#keep(TAIL_PART, this.#tail());
    }
    this.#changed = false;
    return [...this.#unstored.values()];
  }

  stored(part: LogPart): void {
    if (this.#unstored.get(part.part) === part) this.#forget(part.part);
  }

  #isFull(): boolean {
    return (
      this.#offset + LARGEST_PART + 2 * TAIL > LIMITS.logBytes || this.#unstoredBytes > LIMITS.logBacklogBytes
    );
  }

  #closeParts(smallest: number): void {
    if (this.#openBytes < smallest) return;
    let rest = Buffer.concat(this.#open);
    while (rest.length >= smallest && this.#dropped === undefined) {
      const cut = characterStart(rest, LARGEST_PART);
      this.#keep(this.#number++, rest.subarray(0, cut));
      this.#offset += cut;
      rest = rest.subarray(cut);
      if (this.#isFull()) this.#dropped = 0;
    }
    [this.#open, this.#openBytes] = [[rest], rest.length];
  }

  #trimTail(): void {
    const all = Buffer.concat(this.#open);
    const cut = characterStart(all, all.length - TAIL);
    this.#dropped! += cut;
    [this.#open, this.#openBytes] = [[all.subarray(cut)], all.length - cut];
  }

  #tail(): Buffer {
    this.#trimTail();
    const gap = this.#beganFull ? gapNotice() : this.#dropped ? gapNotice(this.#dropped) : "";
    return Buffer.concat([Buffer.from(gap), ...this.#open]);
  }

  #keep(part: number, bytes: Buffer): void {
    const packed = bytes.length < SMALLEST_PART ? null : gzipSync(bytes, { level: constants.Z_BEST_SPEED });
    this.#forget(part);
    this.#unstored.set(part, {
      part,
      text: packed ? "" : bytes.toString(),
      packed,
      bytes: bytes.length,
      lineEnds: countLineEnds(bytes),
      surplus: this.#offset + bytes.length > LIMITS.logExcerptBytes,
    });
    this.#unstoredBytes += packed?.length ?? 0;
  }

  #forget(part: number): void {
    this.#unstoredBytes -= this.#unstored.get(part)?.packed?.length ?? 0;
    this.#unstored.delete(part);
  }
}
