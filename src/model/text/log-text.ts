import { count } from "./words.ts";

export const NEWLINE = 0x0a;

export function countLineEnds(bytes: Buffer): number {
  let ends = 0;
  for (let at = bytes.indexOf(NEWLINE); at >= 0; at = bytes.indexOf(NEWLINE, at + 1)) ends++;
  return ends;
}

/** The first place from `at` on where UTF-8 can be cut without splitting a character. */
export function characterStart(bytes: Buffer, at: number): number {
  let start = Math.max(0, at);
  while (start < bytes.length && (bytes[start]! & 0xc0) === 0x80) start++;
  return Math.min(start, bytes.length);
}

/** Stands where the middle of a log was. */
export function gapNotice(bytes?: number): string {
  return `\n… ${bytes === undefined ? "more" : `${count(bytes)} bytes`} left out …\n`;
}
