import { mapValues } from "../../model/group-by.ts";
import { didYouMean } from "../../model/text/suggest.ts";
import type { JobTypes } from "../compile/compile-job.ts";
import { check } from "../schemas/issues.ts";
import { pipelineDefaults, taskDefaults, taskSchema } from "../schemas/pipeline-schema.ts";
import { isMapping, jsonProblem, type LocatedSource, type ReportProblem, within } from "../source.ts";
import { overlay } from "./environments.ts";
import { mappingOf, mergeOver, type Written } from "./merge.ts";
import { fillVars, type Vars } from "./vars.ts";

/** What `signalbox.yml` gives to each of its project's pipelines. */
export interface Shared {
  /** The one that is picked, or "". */
  environment: string;
  environments: string[];
  vars: Vars;
  /** As written, without the keys that are wrong. */
  defaults: Written;
  jobTypes: JobTypes;
}

/** Keys whose templates are filled in for each run, or that are filled in apart. */
const FILLED_LATER = ["name", "tasks", "defaults", "subject", "env", "concurrencyKey", "when", "forEach"];
/** A job's settings are filled in for each attempt, but these are checked, or looked up in Slack, beforehand. */
const EARLY_JOB_KEYS = ["connection", "approvers", "channel"];

function fillKeys(written: Written, { vars }: Shared, report: ReportProblem): Written {
  return mapValues(written, (value, key) =>
    FILLED_LATER.includes(key) ? value : fillVars(value, vars, within(report, key)),
  );
}

function fillTask(task: Written, shared: Shared, report: ReportProblem): Written {
  const { vars, jobTypes } = shared;
  return mapValues(task, (value, key) => {
    if (Object.hasOwn(taskSchema.shape, key))
      return FILLED_LATER.includes(key) ? value : fillVars(value, vars, within(report, key));
    const { literal = [], wraps = [] } = jobTypes.get(key) ?? {};
    if (literal === true || !isMapping(value)) return value;
    const wrapped = Object.entries(value).filter(([name]) => wraps.some((type) => type.name === name));
    const inner = fillTask(Object.fromEntries(wrapped), shared, within(report, key));
    return mapValues({ ...value, ...inner }, (setting, name) =>
      EARLY_JOB_KEYS.includes(name)
        ? fillVars(setting, vars, within(report, key, name), { orLater: !literal.includes(name) })
        : setting,
    );
  });
}

/** Without the keys that are wrong, so that a mistake is reported once and not for every user of the default. */
function soundKeys(
  schema: typeof taskDefaults | typeof pipelineDefaults,
  written: Written,
  report: ReportProblem,
): Written {
  const wrong = new Set<PropertyKey | undefined>();
  const given = Object.entries(written).filter(([, value]) => value !== null);
  check<unknown>(schema, Object.fromEntries(given), (path, message) => {
    wrong.add(path[0]);
    report(path, message);
  });
  return Object.fromEntries(Object.entries(written).filter(([key]) => !wrong.has(key)));
}

function readTaskDefaults(written: unknown, shared: Shared, report: ReportProblem): Written {
  if (written !== undefined && !isMapping(written)) report([], "It must be a mapping of keys to values.");
  const entries = Object.entries(fillTask(mappingOf(written), shared, report));
  const jobs = entries.filter(([key, value]) => shared.jobTypes.has(key) && isMapping(value));
  const own = Object.fromEntries(entries.filter((entry) => !jobs.includes(entry)));
  return { ...soundKeys(taskDefaults, own, report), ...Object.fromEntries(jobs) };
}

/** Checks the `defaults` of `signalbox.yml`. */
export function readDefaults(written: unknown, shared: Shared, report: ReportProblem): Written {
  if (written !== undefined && !isMapping(written)) report([], "It must be a mapping of keys to values.");
  const { tasks, ...own } = mappingOf(written);
  return {
    ...soundKeys(pipelineDefaults, fillKeys(own, shared, report), report),
    tasks: readTaskDefaults(tasks, shared, within(report, "tasks")),
  };
}

function withoutNulls(written: Written): Written {
  return Object.fromEntries(Object.entries(written).filter(([, value]) => value !== null));
}

/** The pipeline as it is in this environment, with its defaults and with `vars` in the keys that need them now. */
export function expand(place: LocatedSource, shared: Shared, report: ReportProblem): LocatedSource {
  const { source } = place;
  if (jsonProblem(source.spec)) return place;
  const listed = shared.environments.filter(Boolean);
  for (const name of Object.keys(mappingOf(source.spec.environments)).filter(
    (each) => !listed.includes(each),
  )) {
    const hint = didYouMean(name, listed) || ` Add it there: environments: { ${name}: {} }.`;
    report(["environments", name], `signalbox.yml has no environment "${name}".${hint}`);
  }
  const { value, origin } = overlay(source.spec, shared.environment, report);
  const here: ReportProblem = (path, ...rest) => report(origin(path), ...rest);
  const { defaults, tasks, ...own } = fillKeys(value, shared, here);
  const { tasks: forAllTasks, ...forPipelines } = shared.defaults;
  const forTasks = withoutNulls(
    mergeOver(mappingOf(forAllTasks), readTaskDefaults(defaults, shared, within(here, "defaults"))),
  );
  const expandTask = (task: unknown, name: string): unknown => {
    if (!isMapping(task)) return task;
    // A job's defaults are for the tasks that have that job.
    const fitting = Object.entries(forTasks).filter(
      ([key]) => !shared.jobTypes.has(key) || isMapping(task[key]),
    );
    const merged = mergeOver(
      Object.fromEntries(fitting),
      fillTask(task, shared, within(here, "tasks", name)),
    );
    // And for a job that another wraps, such as a wait's query.
    return mapValues(merged, (settings, key) => {
      const { wraps = [] } = shared.jobTypes.get(key) ?? {};
      const inner = wraps.find((type) => forTasks[type.name] && isMapping(mappingOf(settings)[type.name]));
      return inner ? mergeOver({ [inner.name]: forTasks[inner.name] }, mappingOf(settings)) : settings;
    });
  };
  const spec = {
    ...mergeOver(withoutNulls(forPipelines), own, ["schedule"]),
    // Tags add up, or a pipeline's own would take it out of what people follow and pause.
    ...(forPipelines.tags && own.tags ? { tags: [own.tags, forPipelines.tags].flat() } : {}),
    tasks: isMapping(tasks) ? mapValues(tasks, expandTask) : tasks,
  };
  return {
    ...place,
    source: { ...source, spec, vars: shared.vars },
    lineOf: (path) => place.lineOf(origin(path)),
  };
}
