const HEADING = "Traceback (most recent call last):";

/** The last Python traceback in a log, with its exception moved to the first line as the cause. */
export function tracebackIn(lines: string[]): string | undefined {
  const start = lines.findLastIndex((line) => line.endsWith(HEADING));
  if (start < 0) return undefined;
  // The frames without a file are those of the few lines that call a task's function.
  const frames = lines.slice(start + 1).filter((line) => !line.startsWith('  File "<string>"'));
  const exception = frames.find((line) => !line.startsWith(" "));
  return exception && [exception, HEADING, ...frames].join("\n");
}
