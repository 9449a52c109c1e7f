import { once } from "node:events";
import { stripVTControlCharacters } from "node:util";
import { stringifyJson } from "../../model/json.ts";

type Cell = string | number | null | undefined;

/** Columns padded to line up. Only a cell's first line is shown, and a column with only a heading is left out. */
export function table(rows: Cell[][]): string {
  const cells = rows.map((row) => row.map((cell) => String(cell ?? "").split("\n", 1)[0]!));
  const widths: number[] = [];
  for (const row of cells) row.forEach((cell, at) => (widths[at] = Math.max(widths[at] ?? 0, cell.length)));
  const hasHeading = cells.length > 1 && cells[0]!.every((cell) => /^[A-Z][A-Z ]*$/.test(cell));
  const body = hasHeading ? cells.slice(1) : cells;
  const filled = widths.map((_, at) => body.some((row) => row[at]));
  return cells
    .map((row) => row.flatMap((cell, at) => (filled[at] ? cell.padEnd(widths[at]!) : [])))
    .map((row) => row.join("  ").trimEnd())
    .join("\n");
}

/** Logs, errors and reasons are other people's text, and must not be able to drive the terminal. */
export function plain(text: string): string {
  return stripVTControlCharacters(text).replace(/(?![\n\t])\p{Cc}/gu, "");
}

export function print(json: boolean | undefined, data: unknown, text: string): void {
  console.log(json ? stringifyJson(data, 2) : plain(text));
}

export async function printPieces(pieces: AsyncIterable<string>): Promise<void> {
  for await (const piece of pieces)
    if (!process.stdout.write(plain(piece))) await once(process.stdout, "drain");
}

export function listing(heading: string[], rows: Cell[][], ifEmpty: string): string {
  return rows.length > 0 ? table([heading, ...rows]) : ifEmpty;
}

/** Leaves out those that are empty or false. */
export function lines(...all: (string | false | null | undefined)[]): string {
  return all.filter(Boolean).join("\n");
}
