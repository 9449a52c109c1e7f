import type { ZodObject } from "zod";
import type { Settings } from "../../model/settings.ts";
import { describeAt } from "../compile/assemble.ts";
import type { JobTypes } from "../compile/compile-job.ts";
import type { Problem } from "../project.ts";
import { compileSettings } from "../schemas/settings.ts";
import { checkEnvironment, environmentsOf, overlay } from "../shared/environments.ts";
import { expand, readDefaults, type Shared } from "../shared/expand.ts";
import { mappingOf } from "../shared/merge.ts";
import { isMapping, type LocatedSource, type ReportProblem, within } from "../source.ts";
import type { ProjectFiles } from "./project-files.ts";
import type { NameUse } from "../../model/slack-names.ts";
import { located, namesInSettings } from "../name-uses.ts";

/** `signalbox.yml` as one environment sees it, and what it gives to each pipeline. */
export function readSettings(
  { settings: document, problems }: ProjectFiles,
  schema: ZodObject,
  jobTypes: JobTypes,
  environment: string,
): { settings: Settings; shared: Shared; names: NameUse[] } {
  const { file = "signalbox.yml", value: written = {}, lineOf } = document ?? {};
  const report: ReportProblem = (path, message, severity = "error") =>
    void problems.push({ file, line: lineOf?.(path) ?? 1, message: describeAt(path, message), severity });
  const environments = environmentsOf(mappingOf(written));
  checkEnvironment(environments, environment, report);
  const { value, origin } = overlay(mappingOf(written), environment, report);
  const here: ReportProblem = (path, ...rest) => report(origin(path), ...rest);
  const { defaults, ...own } = value;
  const settings = compileSettings(schema, isMapping(written) ? own : written, jobTypes, here);
  const shared = { environment, environments, vars: settings.vars, defaults: {}, jobTypes };
  const sound = readDefaults(defaults, shared, within(here, "defaults"));
  const found = namesInSettings({ ...own, defaults: sound }, jobTypes);
  const names = located(found, file, (path) => lineOf?.(origin(path)) ?? 1);
  return { settings, shared: { ...shared, defaults: sound }, names };
}

export function expandReporting(place: LocatedSource, shared: Shared, problems: Problem[]): LocatedSource {
  const { name } = place.source.spec;
  const before = problems.length;
  const expanded = expand(place, shared, (path, message, severity = "error") => {
    const pipeline = typeof name === "string" ? name : undefined;
    problems.push({
      file: place.file,
      line: place.lineOf(path),
      message: describeAt(path, message),
      severity,
      pipeline,
    });
  });
  return problems.length > before ? { ...expanded, damaged: true } : expanded;
}
