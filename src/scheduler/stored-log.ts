import { gunzipSync } from "node:zlib";
import { LIMITS } from "../model/limits.ts";
import { characterStart, countLineEnds, gapNotice, NEWLINE } from "../model/text/log-text.ts";
import { clip } from "../model/text/words.ts";
import type { Sql } from "../platform/storage/database.ts";
import { type LogRef, type PartSize, partSizes, readParts } from "./tables/logs.ts";

/** Read from the database at once, and the most that one page holds. */
const PAGE_BYTES = 2 * 1024 * 1024;
/** A longer line is searched in stretches of about this size. */
const LONGEST_LINE_HELD = 1024 * 1024;
const LONGEST_LINE_SHOWN = 10_000;

interface Part extends PartSize {
  /** How many bytes and line ends come before it. */
  offset: number;
  endsBefore: number;
}

export interface LogLine {
  /** From 1. */
  number: number;
  text: string;
}

export interface LinesRequest {
  /** A line's number. */
  from: number;
  limit: number;
  /** Only the lines that hold this text, in any letter case. */
  grep?: string | undefined;
  /** Leave out a last line that has no end yet. */
  endedOnly?: boolean;
}

/** One attempt's log as it was when opened. However long it is, only a page of it is in memory at a time. */
export class StoredLog {
  readonly bytes: number;
  readonly #lineEnds: number;
  readonly #sql: Sql;
  readonly #ref: LogRef;
  readonly #parts: Part[];

  private constructor(sql: Sql, ref: LogRef, sizes: PartSize[]) {
    this.#sql = sql;
    this.#ref = ref;
    let [offset, endsBefore] = [0, 0];
    this.#parts = sizes.map((size) => {
      const part = { ...size, offset, endsBefore };
      offset += size.bytes;
      endsBefore += size.lineEnds;
      return part;
    });
    [this.bytes, this.#lineEnds] = [offset, endsBefore];
  }

  static async open(sql: Sql, ref: LogRef): Promise<StoredLog> {
    return new StoredLog(sql, ref, await partSizes(sql, ref));
  }

  async lineCount(): Promise<number> {
    const [last = NEWLINE] = await this.#read(this.bytes - 1, this.bytes);
    return this.#lineEnds + Number(last !== NEWLINE);
  }

  /** The bytes between two offsets, a part at a time. */
  async *stream(from = 0, to = this.bytes): AsyncGenerator<Buffer> {
    const wanted = this.#parts.filter(({ offset, bytes }) => offset + bytes > from && offset < to);
    // A reader that stops early, as for a screen of lines, should not pay for a whole page.
    for (let next = 0, room = PAGE_BYTES / 8; next < wanted.length; room = Math.min(2 * room, PAGE_BYTES)) {
      const page = [wanted[next++]!];
      while (wanted[next] && wanted[next]!.offset - page[0]!.offset < room) page.push(wanted[next++]!);
      const rows = await readParts(this.#sql, this.#ref, page[0]!, page.at(-1)!);
      const byKey = new Map(rows.map((row) => [`${row.turn} ${row.part}`, row]));
      for (const { turn, part, offset, bytes } of page) {
        const row = byKey.get(`${turn} ${part}`);
        // It has been pruned, or has grown, since the log was opened.
        const content = row?.packed ? gunzipSync(row.packed) : Buffer.from(row?.text ?? "");
        yield content.subarray(Math.max(0, from - offset), Math.min(bytes, to - offset));
      }
    }
  }

  /** A page of text, and the offset at which the next one starts. */
  async page(offset: number): Promise<{ text: string; next: number }> {
    const next = this.#parts.find((part) => part.offset >= offset + PAGE_BYTES)?.offset ?? this.bytes;
    return { text: (await this.#read(offset, next)).toString(), next: Math.max(offset, next) };
  }

  /** The whole log, or else its start and its end, within `LIMITS.logExcerptBytes`. */
  async excerpt(): Promise<string> {
    if (this.bytes <= LIMITS.logExcerptBytes) return (await this.#read(0, this.bytes)).toString();
    const half = (LIMITS.logExcerptBytes - Buffer.byteLength(gapNotice(this.bytes))) / 2;
    const start = await this.#read(0, Math.floor(half));
    const end = await this.#read(this.bytes - Math.floor(half), this.bytes);
    const head = start.subarray(0, characterStart(start, start.length - 4));
    const tail = end.subarray(characterStart(end, 0));
    return head.toString() + gapNotice(this.bytes - head.length - tail.length) + tail.toString();
  }

  /** `next` is the line to go on from. Very long lines are clipped, around the match if there is one. */
  async lines({
    from,
    limit,
    grep = "",
    endedOnly,
  }: LinesRequest): Promise<{ lines: LogLine[]; next: number }> {
    const sought = new RegExp(grep.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&"), "i");
    const lines: LogLine[] = [];
    let [size, next] = [0, from];
    for await (const { first, text } of this.#stretches(from)) {
      if (grep && !sought.test(text)) continue;
      for (const [index, line] of text.split("\n").entries()) {
        const number = first + index;
        const at = number < next || (endedOnly && number > this.#lineEnds) ? -1 : line.search(sought);
        if (at < 0) continue;
        const shown = at + grep.length < LONGEST_LINE_SHOWN ? line : `…${line.slice(at - 100)}`;
        lines.push({ number, text: clip(shown.replace(/\r$/, ""), LONGEST_LINE_SHOWN) });
        size += Math.min(shown.length, LONGEST_LINE_SHOWN);
        next = number + 1;
        if (lines.length >= limit || size >= PAGE_BYTES) return { lines, next };
      }
    }
    return { lines, next: Math.max(next, 1 + (endedOnly ? this.#lineEnds : await this.lineCount())) };
  }

  /** Runs of whole lines without their last line end, from about line `from` on, each with its first line's number. */
  async *#stretches(from: number): AsyncGenerator<{ first: number; text: string }> {
    const start = this.#parts.findLast((part) => part.endsBefore < from - 1) ?? this.#parts[0];
    if (!start) return;
    let [first, rest] = [start.endsBefore + 1, ""];
    for await (const bytes of this.stream(start.offset)) {
      const text = rest + bytes.toString();
      const end = text.lastIndexOf("\n");
      if (end >= 0) yield { first, text: text.slice(0, end) };
      first += countLineEnds(bytes);
      rest = text.slice(end + 1);
      if (rest.length <= LONGEST_LINE_HELD) continue;
      yield { first, text: rest };
      // A match may lie across the cut.
      rest = rest.slice(-LONGEST_LINE_SHOWN);
    }
    if (rest) yield { first, text: rest };
  }

  async #read(from: number, to: number): Promise<Buffer> {
    const chunks: Buffer[] = [];
    for await (const chunk of this.stream(from, to)) chunks.push(chunk);
    return Buffer.concat(chunks);
  }
}
