import type { TaskFunction } from "./task-context.ts";
import { isJsonObject } from "../model/json.ts";
import type { ParamsCheck, Problem } from "./project.ts";

/** A pipeline as its author wrote it, not yet checked. YAML and TypeScript both produce this shape. */
export interface PipelineSource {
  readonly kind: "signalbox.pipeline";
  readonly spec: Readonly<Record<string, unknown>>;
  /** The functions of code tasks, by task name. */
  readonly code: ReadonlyMap<string, TaskFunction>;
  /** Its own, after those of the pipelines that it extends. */
  readonly checks: readonly ParamsCheck[];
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
