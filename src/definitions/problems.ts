import { join } from "node:path";
import type { Problem } from "./project.ts";

/** `file:line: problem`, one a line, which editors and CI turn into links. `dir` goes before each file. */
export function listProblems(problems: Problem[], dir = "."): string {
  return problems
    .map(
      ({ file, line, severity, message }) =>
        `${join(dir, file)}:${line}: ${severity === "warning" ? "warning: " : ""}${message}`,
    )
    .join("\n");
}

export function errorsIn(problems: Problem[]): Problem[] {
  return problems.filter(({ severity }) => severity === "error");
}
