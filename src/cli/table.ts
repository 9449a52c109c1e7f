type Cell = string | number | null | undefined;

/** Columns padded to line up. Only a cell's first line is shown. */
export function table(rows: Cell[][]): string {
  const cells = rows.map((row) => row.map((cell) => String(cell ?? "").split("\n", 1)[0]!));
  const widths: number[] = [];
  for (const row of cells) row.forEach((cell, at) => (widths[at] = Math.max(widths[at] ?? 0, cell.length)));
  return cells
    .map((row) =>
      row
        .map((cell, at) => cell.padEnd(widths[at]!))
        .join("  ")
        .trimEnd(),
    )
    .join("\n");
}
