import { parseDate } from "../model/calendar/typed-dates.ts";
import { isDate } from "../model/calendar/dates.ts";
import { messageOf, Refusal } from "../model/errors.ts";
import {
  copyJson,
  ExactNumber,
  type Json,
  type JsonObject,
  numberFrom,
  parseJson,
  stringifyJson,
} from "../model/json.ts";
import { LIMITS } from "../model/limits.ts";
import type { Param, Pipeline } from "../model/pipeline.ts";
import type { Project } from "./project.ts";
import { SECOND } from "../model/clock.ts";
import { callWithin } from "./restraint.ts";
import { didYouMean } from "../model/text/suggest.ts";
import { isUnstorableText } from "../model/text/words.ts";
import { parseFlag } from "./schemas/fields.ts";
import { jsonProblem, isMapping } from "./source.ts";

export interface ResolvedParams {
  /** Safe to store and show. An optional one that was left out is absent. */
  params: JsonObject;
  secrets: Record<string, string>;
}

/** Checks given values against the declared ones, and fills in defaults. With `today`, a date may be `yesterday` or `5 Mar`. */
export function resolveParams(
  pipeline: Pick<Pipeline, "name" | "params">,
  given: Readonly<Record<string, unknown>> = {},
  today?: string,
): ResolvedParams {
  refuseOversized(given);
  const names = Object.keys(pipeline.params);
  const problems = new Map<string, string>();
  const values = new Map<string, unknown>();
  for (const [key, value] of Object.entries(given)) {
    const name = findIgnoringCase(names, key);
    if (name !== undefined && values.has(name)) problems.set(name, "It is given twice.");
    else if (name !== undefined) values.set(name, value);
    else if (problems.size < 20) problems.set(key.slice(0, 100), unknownParam(pipeline.name, key, names));
  }

  const resolved: ResolvedParams = { params: {}, secrets: {} };
  for (const [name, param] of Object.entries(pipeline.params)) {
    const value = values.get(name);
    const blank = value === undefined || value === null || (typeof value === "string" && value.trim() === "");
    try {
      if (!blank && param.type === "secret") resolved.secrets[name] = readParam(param, value) as string;
      else if (!blank) resolved.params[name] = readParam(param, value, today);
      else if (param.default !== undefined) resolved.params[name] = param.default;
      else if (param.required) problems.set(name, "It is required.");
    } catch (error) {
      problems.set(name, messageOf(error));
    }
  }
  refuseAny([...problems]);
  return resolved;
}

/** The server waits for a check, and so does every other request. */
const LONGEST_CHECK = 2 * SECOND;

/** Applies the pipeline's own `check`, which knows more of its parameters than their types. */
export function checkParams(
  { checks, settings }: Pick<Project, "checks" | "settings">,
  pipeline: string,
  { params, secrets }: ResolvedParams,
): void {
  for (const check of checks.get(pipeline) ?? []) {
    const values = copyJson<JsonObject>({ ...params, ...secrets });
    let found: ReturnType<typeof check>;
    try {
      found = callWithin(LONGEST_CHECK, () => check(values, { settings })) ?? {};
    } catch (error) {
      if ((error as { code?: string } | undefined)?.code !== "ERR_SCRIPT_EXECUTION_TIMEOUT") throw error;
      throw new Refusal(
        "invalid",
        `The check of ${pipeline} took more than ${LONGEST_CHECK / SECOND} s, and was ended.`,
      );
    }
    if (found instanceof Promise) {
      found.catch(() => {});
      throw new Refusal("invalid", `The check of ${pipeline} cannot be async.`);
    }
    refuseAny(Object.entries(found).filter((entry): entry is [string, string] => !!entry[1]));
  }
}

function findIgnoringCase(known: string[], typed: string): string | undefined {
  return known.includes(typed) ? typed : known.find((each) => each.toLowerCase() === typed.toLowerCase());
}

function refuseAny(problems: [name: string, problem: string][]): void {
  if (problems.length === 0) return;
  const message = problems.map(([name, problem]) => `${name}: ${problem}`).join("\n");
  throw new Refusal("invalid", message, Object.fromEntries(problems));
}

function unknownParam(pipeline: string, key: string, names: string[]): string {
  if (names.length === 0) return `${pipeline} takes no parameters.`;
  return `${pipeline} has no such parameter.${didYouMean(key, names) || ` It takes ${names.join(", ")}.`}`;
}

function refuseOversized(given: unknown): void {
  if (!isMapping(given)) throw new Refusal("invalid", "The parameters must be a mapping of names to values.");
  const problem = jsonProblem(given);
  if (problem) throw new Refusal("invalid", `${String(problem.path[0])}: ${problem.message}`);
  if (Buffer.byteLength(stringifyJson(given)) > LIMITS.paramsBytes) {
    throw new Refusal("too_large", `The parameters are larger than ${LIMITS.paramsBytes / 1024} KiB.`);
  }
}

const LONGEST_QUOTED = 60;

export const TEXT_RULE = "It must be valid Unicode, without the null character (NUL).";

/** The value as its declared type. What it throws quotes a value whole or not at all, so that it can be masked. */
export function readParam(param: Param, value: unknown, today?: string): Json {
  if (param.type === "json") return typeof value === "string" ? readJson(value) : (value as Json);
  if (typeof value === "object" && !(value instanceof ExactNumber))
    throw new Error(`It must be one ${param.type} value, not a list or mapping.`);
  const text = String(value as string | number | boolean);
  if (isUnstorableText(text)) fail(TEXT_RULE);
  const typed = text.trim();
  const shown = typed.length > LONGEST_QUOTED ? `A text of ${typed.length} characters` : `"${typed}"`;
  switch (param.type) {
    case "string":
      return matches(param, text) ? text : fail(`${shown} does not match the pattern ${param.pattern}.`);
    case "secret":
      return matches(param, typed) ? typed : fail(`It does not match the pattern ${param.pattern}.`);
    case "integer":
      if (/^[+-]?\d+(\.0*)?$/.test(typed)) return numberFrom(String(BigInt(typed.replace(/\..*/, ""))));
      throw new Error(`${shown} is not a whole number. Write it like 1500, with no separators.`);
    case "number":
      if (/^[+-]?(\d+(\.\d*)?|\.\d+)(e[+-]?\d+)?$/i.test(typed) && Number.isFinite(Number(typed)))
        return numberFrom(asJsonNumber(typed));
      throw new Error(`${shown} is not a number. Write it like 1500 or 2.5, with no separators.`);
    case "boolean":
      return parseFlag(typed) ?? fail(`${shown} is neither true nor false.`);
    case "date":
      if (isDate(typed)) return typed;
      return (today && parseDate(typed, today)) ?? fail(`${shown} is not a date. Write it like 2027-03-05.`);
    case "choice": {
      const choices = param.choices ?? [];
      return (
        findIgnoringCase(choices, typed) ??
        fail(`${shown} is not one of ${choices.slice(0, 20).join(", ")}.${didYouMean(typed, choices)}`)
      );
    }
  }
}

/** Some patterns take hours over a short text, and the server waits for the answer. */
const LONGEST_MATCH = 250;

function matches({ pattern }: Param, text: string): boolean {
  if (pattern === undefined) return true;
  try {
    return callWithin(LONGEST_MATCH, () => new RegExp(pattern, "u").test(text));
  } catch {
    return fail(`It takes too long to match against the pattern ${pattern}.`);
  }
}

/** A typed number, such as `+007.` or `.5`, in the form that JSON allows. */
function asJsonNumber(typed: string): string {
  return typed
    .replace(/^\+?(-?)0*(\d*)/, (_, sign: string, whole: string) => sign + (whole || "0"))
    .replace(/\.(?!\d)/, "");
}

function fail(message: string): never {
  throw new Error(message);
}

/** Forms and commands can only give text, so text that opens like a list or mapping is read as one. */
function readJson(text: string): Json {
  if (!/^\s*[[{]/.test(text)) return text;
  let value: Json;
  try {
    value = parseJson(text);
  } catch (error) {
    // The parser's message goes on to quote a few characters from around the fault.
    return fail(`It is not valid JSON: ${messageOf(error).replace(/, (\.\.\.)?".*/s, "")}.`);
  }
  refuseOversized({ value });
  return value;
}
