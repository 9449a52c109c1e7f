import type { ZodObject, ZodType, z } from "zod";
import { messageOf, Refusal } from "../../model/errors.ts";
import { parseJson } from "../../model/json.ts";
import { LIMITS } from "../../model/limits.ts";
import { didYouMean } from "../../model/text/suggest.ts";
import { isUnstorableText } from "../../model/text/words.ts";

const MOST_PROBLEMS_TOLD = 5;

/** These are stored as JSON, which can hold any text. */
const ANY_TEXT = ["params", "payload"];

export function parseBody(schema: ZodType, text: string | undefined): unknown {
  const body = text ? readJson(text) : {};
  checkShape(body, 0);
  return parse(schema, body, "field");
}

function readJson(text: string): unknown {
  let position: string | undefined;
  try {
    if (/^\s*[[{]/.test(text)) return parseJson(text);
  } catch (error) {
    if (error instanceof RangeError) throw tooDeep();
    // The parser's own message quotes the body, which may hold a secret.
    position = /at position \d+/.exec(messageOf(error))?.[0];
  }
  throw new Refusal("invalid", `The body is not a valid JSON object${position ? ` (${position})` : ""}.`);
}

function tooDeep(): Refusal {
  return new Refusal("too_large", `The body is nested more than ${LIMITS.nestingDepth} levels deep.`);
}

/** An empty value, as in `?pipeline=&state=failed`, is no filter. */
export function parseQuery(schema: ZodObject, query: object): Record<string, unknown> {
  checkShape(query, 0);
  const filled = Object.entries(query).filter(([, value]) => value !== "");
  return parse(schema, Object.fromEntries(filled), "parameter");
}

function parse<Output>(schema: ZodType<Output>, input: unknown, noun: string): Output {
  const result = schema.safeParse(input, { reportInput: true });
  if (result.success) return result.data;
  const known = Object.keys((schema as Partial<ZodObject>).shape ?? {});
  const problems = result.error.issues
    .slice(0, MOST_PROBLEMS_TOLD)
    .map((issue) => describe(issue, known, noun));
  throw new Refusal("invalid", problems.join(" "));
}

function describe(issue: z.core.$ZodIssue, known: string[], noun: string): string {
  const place = issue.path.join(".");
  if (issue.code === "unrecognized_keys") {
    const key = issue.keys[0]!.slice(0, 100);
    if (place) return `"${place}" has no ${noun} "${key}".`;
    return `Unknown ${noun} "${key}".${didYouMean(key, known) || ` This call takes: ${known.join(", ") || "none"}.`}`;
  }
  if (issue.input === undefined) return `"${place}" is required.`;
  return `${place ? `"${place}"` : "The body"}: ${issue.message.replace(/^Invalid input: /, "")}.`;
}

/** Refuses what would overflow the stack of whatever walks it later, and what Postgres cannot store. */
function checkShape(value: unknown, depth: number, anyText = false): void {
  if (!anyText && isUnstorableText(value)) {
    throw new Refusal("invalid", "Text must be valid Unicode, without the NUL character.");
  }
  if (typeof value !== "object" || value === null) return;
  if (depth > LIMITS.nestingDepth) throw tooDeep();
  for (const [key, item] of Object.entries(value)) {
    checkShape(key, depth + 1, anyText);
    checkShape(item, depth + 1, anyText || (depth === 0 && ANY_TEXT.includes(key)));
  }
}
