import type { ZodObject, ZodRawShape } from "zod";
import type { CodeLocation } from "./code-location.ts";
import type { TaskFunction } from "./task-context.ts";
import type { JobType } from "./job-type.ts";
import type { JsonObject } from "../model/json.ts";
import type { Pipeline } from "../model/pipeline.ts";
import type { Settings } from "../model/settings.ts";
import type { PartitionSet } from "../model/partition.ts";
import type { PipelineSource } from "./source.ts";
import { Refusal } from "../model/errors.ts";
import { join } from "node:path";
import type { NameUse } from "../model/slack-names.ts";

/** Judges the parameters of a run before it is stored. It gives a sentence for each one that will not do. */
export type ParamsCheck<Params = JsonObject> = (
  params: Params,
  context: { settings: Settings },
) => Readonly<Record<string, string | undefined>> | undefined;

/** A project folder as this process loaded it. */
export interface Project {
  name: string;
  /** Of its definitions as they are written, and so the same whatever other projects do. */
  hash: string;
  dir: string;
  settings: Settings;
  /** The values of SIGNALBOX_ENV that it can run under; "" stands for none. */
  environments: string[];
  /** The emails, handles and channel names that it uses. */
  slackNames: NameUse[];
  /** What `signalbox.yml` may hold, with the extensions' keys. */
  settingsSchema: ZodObject;
  /** The names of those that are on. */
  extensions: string[];
  pipelines: Pipeline[];
  /** Every pipeline that is written in the folder, whether it loaded or not. The extensions' are not. */
  written: string[];
  /** Goes before the names of its tasks' stored secrets, to keep them apart from other projects'. */
  secretPrefix?: string | undefined;
  /** For a deployed release on a worker: where all its code is. */
  location?: CodeLocation;
  /** Built-in types and those the project registers, by job key. */
  jobTypes: ReadonlyMap<string, JobType>;
  /** The functions of code tasks: pipeline name, then task name. */
  code: ReadonlyMap<string, ReadonlyMap<string, TaskFunction>>;
  /** By pipeline name. */
  checks: ReadonlyMap<string, readonly ParamsCheck[]>;
  /** What could not be loaded. While there are any, a registered pipeline missing from `pipelines` keeps its last good definition. */
  problems: Problem[];
}

/** What an extension adds to a project. */
export interface ExtensionDefinitions {
  /** `<name>: false` in `signalbox.yml` switches it off. */
  name: string;
  partitionSet: PartitionSet;
  /** Its keys in `signalbox.yml`, which may stay there while it is off. */
  settings: () => Promise<ZodRawShape>;
  /** A project pipeline of the same name replaces one of these. */
  pipelines: () => Promise<PipelineSource[]>;
}

export interface Problem {
  /** Relative to the project folder. */
  file: string;
  line: number;
  message: string;
  /** A note is about something that only the server can check, or whose meaning an upgrade has changed. */
  severity: "error" | "warning" | "note";
  pipeline?: string;
}

/** `file:line: problem`, one a line, which editors and CI turn into links. `dir` goes before each file. */
export function listProblems(problems: Problem[], dir = "."): string {
  return problems
    .map(
      ({ file, line, severity, message }) =>
        `${join(dir, file)}:${line}: ${severity === "error" ? "" : `${severity}: `}${message}`,
    )
    .join("\n");
}

export function refuseErrors(problems: Problem[]): void {
  if (errorsIn(problems).length > 0) throw new Refusal("invalid", listProblems(errorsIn(problems)));
}

export function errorsIn(problems: Problem[]): Problem[] {
  return problems.filter(({ severity }) => severity === "error");
}
