import type { TaskFunction } from "./task-context.ts";
import { isJsonObject, ExactNumber, type JsonObject } from "../model/json.ts";
import type { ParamsCheck, Problem } from "./project.ts";
import type { Pipeline } from "../model/pipeline.ts";
import { LIMITS } from "../model/limits.ts";

/** A pipeline as its author wrote it, not yet checked. YAML and TypeScript both produce this shape. */
export interface PipelineSource {
  readonly kind: "signalbox.pipeline";
  readonly spec: Readonly<Record<string, unknown>>;
  /** The functions of code tasks, by task name. */
  readonly code: ReadonlyMap<string, TaskFunction>;
  /** Its own, after those of the pipelines that it extends. */
  readonly checks: readonly ParamsCheck[];
  /** Its project's, once it is loaded as part of one. */
  readonly vars?: JsonObject;
}

/** Keys and list positions, from the top of a document. */
export type Path = readonly PropertyKey[];

export type ReportProblem = (path: Path, message: string, severity?: Problem["severity"]) => void;

export interface LocatedSource {
  source: PipelineSource;
  file: string;
  lineOf(path: Path): number;
  /** Reading it already gave an error. */
  damaged?: boolean;
  /** It was compiled for an earlier release, and only has to be checked against today's surroundings. */
  compiled?: Pipeline;
}

export function sourceOf(
  spec: PipelineSource["spec"],
  code: PipelineSource["code"] = new Map(),
  checks: PipelineSource["checks"] = [],
): PipelineSource {
  return { kind: "signalbox.pipeline", spec, code, checks };
}

export function isMapping(value: unknown): value is Record<string, unknown> {
  return isJsonObject(value);
}

export function isSource(value: unknown): value is PipelineSource {
  return isMapping(value) && value.kind === "signalbox.pipeline";
}

/** Reports under a longer path. */
export function within(report: ReportProblem, ...prefix: Path): ReportProblem {
  return (path, message, severity) => report([...prefix, ...path], message, severity);
}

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
  if (!Array.isArray(value) && Object.prototype.toString.call(value) !== "[object Object]") {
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
