import { ExactNumber } from "../../model/json.ts";
import { LIMITS } from "../../model/limits.ts";
import type { Path } from "../source.ts";

/** The first place where a value is nested too deeply, or is something that JSON would lose. */
export function jsonProblem(value: unknown, path: Path = []): { path: Path; message: string } | undefined {
  if (value === null || value === undefined || typeof value === "string" || typeof value === "boolean")
    return undefined;
  if (typeof value === "number")
    return Number.isFinite(value) ? undefined : { path, message: `${value} is not a usable number.` };
  if (value instanceof ExactNumber) {
    const usable = Number.isFinite(Number(value.value));
    return usable ? undefined : { path, message: `${value.value.slice(0, 30)} is not a usable number.` };
  }
  if (
    typeof value !== "object" ||
    !(Array.isArray(value) || Object.prototype.toString.call(value) === "[object Object]")
  ) {
    const kind = typeof value === "object" ? value.constructor.name : typeof value;
    return { path, message: `A ${kind} cannot be stored. Use text, numbers, lists and mappings.` };
  }
  if (path.length >= LIMITS.nestingDepth) {
    return { path: path.slice(0, 3), message: `It is nested more than ${LIMITS.nestingDepth} levels deep.` };
  }
  for (const [key, member] of Object.entries(value)) {
    const problem = jsonProblem(member, [...path, Array.isArray(value) ? Number(key) : key]);
    if (problem) return problem;
  }
  return undefined;
}
