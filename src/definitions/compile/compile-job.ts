import type { Json } from "../../model/json.ts";
import type { TaskDefinition } from "../../model/pipeline.ts";
import { didYouMean } from "../../model/text/suggest.ts";
import type { JobType } from "../job-type.ts";
import { check } from "../schemas/issues.ts";
import { taskSchema } from "../schemas/pipeline-schema.ts";
import { isMapping, type Path, type ReportProblem, within } from "../source.ts";
import { peerHint } from "../schemas/peer-keys.ts";

type Job = TaskDefinition["job"];
export type JobTypes = ReadonlyMap<string, JobType>;

/** The job type of a task that is a TypeScript function. No registered type may have this name. */
export const CODE_JOB = "function";

/** Finds a task's one job, and checks its settings as far as can be done before templates are filled in. */
export function compileJob(
  spec: Record<string, unknown>,
  { hasCode, observe }: { hasCode: boolean; observe: boolean | undefined },
  jobTypes: JobTypes,
  report: ReportProblem,
): Job | undefined {
  const others = Object.keys(spec).filter(
    (key) => !Object.hasOwn(taskSchema.shape, key) && spec[key] !== undefined,
  );
  const jobs = others.flatMap((key) => jobTypes.get(key) ?? []);
  const [type] = jobs;
  const typeNames = [...jobTypes.keys()].join(", ");
  const unknown = others.filter((key) => !jobs.some(({ name }) => name === key));
  for (const key of unknown.slice(0, 50)) {
    const known = [...Object.keys(taskSchema.shape), ...jobTypes.keys()];
    const hint =
      peerHint(key) || didYouMean(key, known) || (type || hasCode ? "" : ` The job types are ${typeNames}.`);
    report([key], `Unknown key "${key}".${hint}`);
  }

  const names = [...(hasCode ? ["a function"] : []), ...jobs.map(({ name }) => name)];
  if (names.length > 1)
    report([], `A task has one job, but this has ${names.join(" and ")}. Make it two tasks.`);
  if (hasCode) return { type: CODE_JOB, settings: null };
  if (!type) {
    if (unknown.length === 0) report([], `It has no job. Give it one of ${typeNames}.`);
    return undefined;
  }

  const written = spec[type.name] as Json;
  if (observe && !isMapping(written)) report(["observe"], `A ${type.name} job cannot be observed.`);
  const job = {
    type: type.name,
    settings: observe && isMapping(written) ? { ...written, observe } : written,
  };
  const templated = templatedSettings(job, jobTypes);
  check(type.schema, job.settings, (path, message) => {
    // A template stands for a value of any type, which is checked again once it is known.
    const pending = !message.startsWith("Unknown key") && holdsTemplate(templated, path);
    if (!pending) within(report, type.name)(path, message);
  });
  return job;
}

/** The part of a job's settings in which templates are filled in. */
export function templatedSettings(job: Job, jobTypes: JobTypes): Json {
  const { type, settings } = job;
  const literal = jobTypes.get(type)?.literal ?? [];
  if (literal === true) return null;
  if (!isMapping(settings)) return settings;
  const own = Object.fromEntries(Object.entries(settings).filter(([key]) => !literal.includes(key)));
  const inner = innerJob(job, jobTypes);
  return inner === job ? own : { ...own, [inner.type]: templatedSettings(inner, jobTypes) };
}

/** The job that this one wraps, such as a wait's query, or else itself. */
export function innerJob(job: Job, jobTypes: JobTypes): Job {
  const { type, settings } = job;
  if (!isMapping(settings)) return job;
  const wrapped = jobTypes.get(type)?.wraps?.find(({ name }) => settings[name] !== undefined);
  return wrapped ? { type: wrapped.name, settings: settings[wrapped.name]! } : job;
}

function holdsTemplate(settings: unknown, path: Path): boolean {
  const value = path.reduce(
    (parent, key) => (parent as Record<PropertyKey, unknown> | undefined)?.[key],
    settings,
  );
  return typeof value === "string" && value.includes("{{");
}
