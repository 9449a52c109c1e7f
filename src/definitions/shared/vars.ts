import { messageOf } from "../../model/errors.ts";
import { mapValues } from "../../model/group-by.ts";
import { copyJson, type Json, type JsonObject } from "../../model/json.ts";
import type { Pipeline } from "../../model/pipeline.ts";
import type { EnvVar, Settings } from "../../model/settings.ts";
import type { Environment } from "../../platform/environment.ts";
import { isMapping, type ReportProblem, within } from "../source.ts";
import { checkTemplates, type Names } from "../templates/template-check.ts";
import { parseTemplate, render } from "../templates/templates.ts";
import { markMissing } from "../../model/missing.ts";

export type Vars = Settings["vars"];

function isFromEnv(value: unknown): value is EnvVar {
  return isMapping(value) && typeof value.env === "string";
}

function namesWithin(value: unknown): Names {
  if (!isMapping(value) || isFromEnv(value)) return true;
  return new Map([["size", true], ...Object.entries(mapValues(value, namesWithin))]);
}

/** What `{{ vars.… }}` may read. `early`: before any worker has the task, so without a worker's environment. */
export function varNames(vars: Vars, { early = false } = {}): Names {
  if (Object.keys(vars).length === 0) return 'signalbox.yml has no "vars".';
  const late = (name: string): string =>
    `"${name}" comes from a worker's environment, and this key is needed before any worker has a task. Give it a plain value, and vary that under "environments".`;
  return new Map(
    Object.entries(vars).map(([name, value]) => [
      name,
      early && isFromEnv(value) ? late(name) : namesWithin(value),
    ]),
  );
}

/** Every variable that the templates in a value read, as a path. A malformed template is reported where it is checked. */
function readsIn(value: unknown): string[][] {
  if (typeof value === "object" && value !== null) return Object.values(value).flatMap(readsIn);
  if (typeof value !== "string" || !value.includes("vars") || !value.includes("{{")) return [];
  try {
    return parseTemplate(value).flatMap((part) => (typeof part === "string" ? [] : part.reads));
  } catch {
    return [];
  }
}

/**
 * Fills in the templates that read only `vars`, for keys that must be known as soon as the definition is. One that
 * cannot be filled in is reported and left out; with `orLater` it stays, for the worker to fill in.
 */
export function fillVars(
  value: unknown,
  vars: Vars,
  report: ReportProblem,
  { orLater = false } = {},
): unknown {
  const fill = (member: unknown, key: PropertyKey): unknown =>
    fillVars(member, vars, within(report, key), { orLater });
  const reads = readsIn(value);
  if (!reads.some(([root]) => root === "vars")) return value;
  // A variable that holds a list stands for its items.
  if (Array.isArray(value))
    return value.flatMap((item, index) =>
      typeof item === "string" ? (fill(item, index) ?? []) : [fill(item, index)],
    );
  if (isMapping(value)) return mapValues(value, fill);
  if (reads.some(([root]) => root !== "vars")) return value;
  const problems: string[] = [];
  checkTemplates(value, new Map([["vars", varNames(vars, { early: true })]]), (_, message) =>
    problems.push(message),
  );
  try {
    if (problems.length === 0)
      return render(value as Json, { date: "", params: {}, vars: vars as JsonObject }) ?? undefined;
  } catch (error) {
    problems.push(messageOf(error));
  }
  if (orLater) return value;
  for (const problem of problems) report([], problem);
  return undefined;
}

/** Those that a definition carries: what its templates read, or all if it has code, which may read any. */
export function varsOf(
  definition: unknown,
  vars: Vars,
  hasCode: boolean,
): Pick<Pipeline, "vars" | "varsFromEnv"> {
  if (Object.keys(vars).length === 0) return {};
  const read = new Set(readsIn(definition).flatMap(([root, name = "*"]) => (root === "vars" ? name : [])));
  const carried = Object.entries(vars).filter(([name]) => hasCode || read.has("*") || read.has(name));
  const plain = carried.filter(([, value]) => !isFromEnv(value)) as [string, Json][];
  const fromEnv = carried.filter((entry): entry is [string, EnvVar] => isFromEnv(entry[1]));
  return {
    ...(plain.length > 0 && { vars: Object.fromEntries(plain) }),
    ...(fromEnv.length > 0 && { varsFromEnv: Object.fromEntries(fromEnv) }),
  };
}

/** What a task sees in `vars`. One whose environment variable is not set fails only the task that reads it. */
export function resolveVars(
  { vars, varsFromEnv = {} }: Pick<Pipeline, "vars" | "varsFromEnv">,
  env: Environment,
  given: JsonObject = {},
): JsonObject {
  const values = { ...(vars && (copyJson(vars) as JsonObject)), ...given };
  for (const [name, { env: variable, default: otherwise }] of Object.entries(varsFromEnv)) {
    const value = given[name] ?? (env[variable] || (otherwise ?? env[variable]));
    if (value !== undefined) values[name] = value;
    else
      markMissing(values, name, `vars.${name} needs the environment variable ${variable}, which is not set`);
  }
  return values;
}
