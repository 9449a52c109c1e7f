import { createHash } from "node:crypto";
import { messageOf } from "../../model/errors.ts";
import { parseJson, stringifyJson } from "../../model/json.ts";
import { LIMITS } from "../../model/limits.ts";
import type { Param, Pipeline } from "../../model/pipeline.ts";
import type { JobTypes } from "./compile-job.ts";
import { compileTasks } from "./compile-tasks.ts";
import * as field from "../schemas/fields.ts";
import { check, checkEachKey } from "../schemas/issues.ts";
import { readParam } from "../params.ts";
import { pipelineSchema } from "../schemas/pipeline-schema.ts";
import { jsonProblem, type PipelineSource, type ReportProblem, within } from "../source.ts";
import { checkTemplates, templateNames } from "../templates/template-check.ts";
import { varNames, varsOf } from "../shared/vars.ts";
import type { Calendars } from "../calendars.ts";
import { checkHeartbeats } from "./check-heartbeats.ts";
import { didYouMean } from "../../model/text/suggest.ts";
import { checkEnd, checkSchedule } from "./check-schedule.ts";

const SUBJECT_NAMES = ["date", "partition", "params"];

/**
 * Checks all that can be checked of one pipeline alone. If it reports an error, the result lacks the faulty parts and
 * is good only for finding further problems.
 */
export function compilePipeline(
  source: PipelineSource,
  jobTypes: JobTypes,
  report: ReportProblem,
  calendars: Calendars = new Map(),
): Pipeline | undefined {
  const { spec } = source;
  const unstorable = jsonProblem(spec);
  if (unstorable) {
    report(unstorable.path, unstorable.message);
    return undefined;
  }
  const name = check(field.name, spec.name, within(report, "name")) ?? "";
  const { name: _name, tasks: _tasks, ...fields } = checkEachKey(pipelineSchema, spec, report);
  const openDays = calendars.get(fields.schedule?.calendar ?? "")?.();
  checkSchedule({ ...fields, openDays }, spec.partitions !== undefined, report);
  checkEnd(fields, report);
  for (const [key, param] of Object.entries(fields.params)) checkParam(param, within(report, "params", key));

  const params = Object.keys(fields.params);
  const facts = {
    mayHaveSlots: [spec.schedule, spec.period, spec.after].some((value) => value !== undefined),
    partitioned: spec.partitions !== undefined,
    vars: varNames(source.vars ?? {}),
    hasParent: spec.after !== undefined,
    hasCursor: spec.cursor !== undefined,
    params: spec.params && params.length === 0 && Object.keys(spec.params).length > 0 ? undefined : params,
  };
  const tasks = compileTasks(source, facts, jobTypes, within(report, "tasks"));
  checkHeartbeats(tasks, within(report, "tasks"));
  const taskNames = tasks.map((task) => task.name);
  if (fields.cursor !== undefined && !taskNames.includes(fields.cursor))
    report(["cursor"], `There is no task "${fields.cursor}".${didYouMean(fields.cursor, taskNames)}`);
  const ownValues = [...templateNames({ ...facts, tasks: [] })].filter(([key]) =>
    SUBJECT_NAMES.includes(key),
  );
  checkTemplates(
    fields.subject,
    new Map([...ownValues, ["vars", varNames(source.vars ?? {}, { early: true })]]),
    within(report, "subject"),
  );

  const vars = varsOf([fields.subject, tasks], source.vars ?? {}, source.code.size > 0);
  const json = stringifyJson({ name, ...fields, openDays, ...vars, tasks });
  if (JSON.stringify(spec).length > LIMITS.definitionBytes) {
    report([], `The definition is larger than ${LIMITS.definitionBytes / 1024 / 1024} MiB.`);
  }
  if (json.replaceAll("\\\\", "").includes("\\u0000")) report([], "The definition holds a null character.");
  const hash = createHash("sha256").update(json);
  for (const run of source.code.values()) hash.update(String(run));
  return { ...parseJson<Pipeline>(json), version: hash.digest("hex").slice(0, 16) };
}

/** Also gives the default its declared type. */
function checkParam(param: Param, report: ReportProblem): void {
  if ((param.type === "choice") !== (param.choices !== undefined)) {
    report(["type"], param.choices ? 'With "choices", it must be choice.' : 'A choice needs "choices".');
  } else if (param.pattern !== undefined && param.type !== "string" && param.type !== "secret") {
    report(["pattern"], "Only a string or a secret can have a pattern.");
  } else if (param.type === "secret" && param.default !== undefined) {
    report(["default"], "A secret cannot have a default: definitions are stored in clear text.");
  } else if (param.default !== undefined && param.default !== null) {
    try {
      param.default = readParam(param, param.default);
    } catch (error) {
      report(["default"], messageOf(error));
    }
  }
}
