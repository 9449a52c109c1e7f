import type { z } from "zod";
import { didYouMean } from "../../model/text/suggest.ts";
import { isMapping, type ReportProblem, within } from "../source.ts";
import { peerHint } from "./peer-keys.ts";

type Issue = z.core.$ZodIssue;

const KINDS: Record<string, string> = {
  string: "text",
  number: "a number",
  int: "a whole number",
  boolean: "true or false",
  array: "a list",
  object: "a mapping of keys to values",
  record: "a mapping of keys to values",
};

function unknownKey(key: string, known: string[]): string {
  // Only a pipeline's and a task's own keys have counterparts elsewhere.
  const peer = known.includes("sla") && peerHint(key);
  return `Unknown key "${key}".${peer || didYouMean(key, known) || ` The keys here are ${known.join(", ")}.`}`;
}

function wording(issue: z.core.$ZodRawIssue): string | undefined {
  if (issue.code === "unrecognized_keys") {
    const known = Object.keys((issue.inst as Partial<z.ZodObject> | undefined)?.shape ?? {});
    return JSON.stringify(issue.keys.slice(0, 50).map((key) => unknownKey(key, known)));
  }
  if (issue.code === "invalid_type") {
    if (issue.input === undefined) return "It is missing.";
    const wanted = KINDS[issue.expected] ?? issue.expected;
    return issue.input === null ? `It has no value. It must be ${wanted}.` : `It must be ${wanted}.`;
  }
  if (issue.code === "invalid_value") {
    const values = issue.values.map(String);
    const suggestion = typeof issue.input === "string" ? didYouMean(issue.input, values) : "";
    return `It must be ${values.length > 1 ? "one of " : ""}${values.join(", ")}.${suggestion}`;
  }
  if (issue.code !== "too_small" && issue.code !== "too_big") return undefined;
  const unit = { string: " characters", array: " items" }[issue.origin as string] ?? "";
  if (issue.code === "too_big")
    return `It must be ${issue.inclusive ? "at most" : "below"} ${issue.maximum}${unit}.`;
  if (unit && issue.minimum === 1) return "It is empty.";
  return `It must be ${issue.inclusive ? "at least" : "above"} ${issue.minimum}${unit}.`;
}

function isWrongKind(issue: Issue): boolean {
  if (issue.path.length > 0) return false;
  if (issue.code === "invalid_union")
    return issue.errors.length > 0 && issue.errors.every((form) => form.some(isWrongKind));
  return issue.code === "invalid_type" && issue.expected !== "int";
}

function reportIssues(issues: Issue[], report: ReportProblem): void {
  for (const issue of issues) {
    if (issue.code === "invalid_union" && issue.errors.length > 0) {
      // When no member of a union fits, report on the one that came closest.
      const tried = issue.errors
        .filter((form) => !form.some(isWrongKind))
        .sort((a, b) => a.length - b.length);
      reportIssues(tried[0] ?? issue.errors[0] ?? [], within(report, ...issue.path));
    } else if (issue.code === "invalid_key") {
      reportIssues(issue.issues, within(report, ...issue.path));
    } else if (issue.code === "unrecognized_keys" && issue.message.startsWith('["')) {
      const messages = JSON.parse(issue.message) as string[];
      messages.forEach((message, index) => report([...issue.path, issue.keys[index] ?? ""], message));
    } else {
      report(issue.path, /[.?]$/.test(issue.message) ? issue.message : `${issue.message}.`);
    }
  }
}

/** The parsed value; or undefined, with each issue reported in plain words. */
export function check<Value>(
  schema: z.ZodType<Value>,
  value: unknown,
  report: ReportProblem,
): Value | undefined {
  const result = schema.safeParse(value, { error: wording });
  if (!result.success) reportIssues(result.error.issues, report);
  return result.data;
}

/** Leaves out the keys that are wrong, so that the rest can still be checked. Every key must be optional. */
export function checkEachKey<Value>(schema: z.ZodType<Value>, value: unknown, report: ReportProblem): Value {
  const wrong = new Set<PropertyKey | undefined>();
  const parsed = check(schema, value, (path, message) => {
    wrong.add(path[0]);
    report(path, message);
  });
  if (parsed !== undefined) return parsed;
  const sound = Object.entries(isMapping(value) ? value : {}).filter(([key]) => !wrong.has(key));
  return schema.safeParse(Object.fromEntries(sound)).data ?? schema.parse({});
}
