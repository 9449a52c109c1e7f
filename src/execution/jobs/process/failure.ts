import { tracebackIn } from "../traceback.ts";
import { causeIn } from "./cause-line.ts";
import type { Exit } from "./group.ts";

const LINES_IN_ERROR = 15;
/** How a shell reports a child that SIGKILL ended. */
const KILLED = 137;
/** What Linux and the shells say of a `#!` line that ends in a CR. */
const MAY_BE_CRLF = /required file not found|bad interpreter|\\r['’]/;

/** A failed process's error: the cause, and then the lines around it. */
export function describeFailure(exit: Exit, lines: string[], isPython: boolean): string {
  const cause = causeIn(lines);
  if ((exit.signal || exit.code === KILLED) && !cause?.isError) {
    const signal = exit.signal ?? "SIGKILL";
    const guess = signal === "SIGKILL" ? ", perhaps because it ran out of memory" : "";
    return [`The process was killed by ${signal}${guess}`, ...lines.slice(-LINES_IN_ERROR)].join("\n");
  }
  const ending = exit.signal ? `killed by ${exit.signal}` : `exit code ${exit.code}`;
  if (!cause) return `The process failed without a message (${ending})`;
  const traceback = isPython && !exit.signal ? tracebackIn(lines) : undefined;
  if (traceback?.startsWith(`${cause.text}\n`)) return traceback;
  const hint = MAY_BE_CRLF.test(cause.text)
    ? ". Is its #! line wrong, or was it saved with Windows line endings (CRLF)?"
    : "";
  const from = Math.max(Math.min(cause.index - 3, lines.length - LINES_IN_ERROR), 0);
  const around = lines.length > 1 ? lines.slice(from, from + LINES_IN_ERROR) : [];
  return [`${cause.text}${hint} (${ending})`, ...around].join("\n");
}
