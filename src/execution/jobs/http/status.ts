import type { Json } from "../../../model/json.ts";
import { asText } from "../../../definitions/connections.ts";
import type { StatusRule } from "./settings.ts";

const SUCCESS = ["succeeded", "success", "successful", "completed", "complete", "done", "finished"];
const FAILURE = ["failed", "failure", "error", "errored", "cancelled", "canceled", "killed", "aborted"];

export type Verdict =
  | { state: "succeeded" }
  | { state: "failed"; error: string }
  | { state: "open"; status: string };

export function fieldOf(body: Json | undefined, path: string): Json | undefined {
  let value = body;
  for (const name of path.split(".")) {
    const holds = typeof value === "object" && value !== null && Object.hasOwn(value, name);
    value = holds ? (value as Record<string, Json>)[name] : undefined;
  }
  return value;
}

/** The server's own words for what went wrong, where it uses one of the usual fields. */
export function causeIn(body: Json | undefined, field?: string): string | undefined {
  const fields = field ? [field] : ["error.message", "error", "message", "detail"];
  const cause = fields.map((name) => fieldOf(body, name)).find(Boolean);
  return cause ? asText(cause) : undefined;
}

export function verdictOn(body: Json | undefined, rule: StatusRule): Verdict {
  const { field = "status", success = SUCCESS, failure = FAILURE, error } = rule;
  const value = fieldOf(body, field);
  if (value === undefined) return { state: "open", status: `the reply has no "${field}"` };
  const status = asText(value);
  const isOneOf = (words: typeof success): boolean =>
    [words].flat().some((word) => String(word).toLowerCase() === status.toLowerCase());
  if (isOneOf(success)) return { state: "succeeded" };
  if (!isOneOf(failure)) return { state: "open", status: `${field} is ${status}` };
  return { state: "failed", error: causeIn(body, error) ?? `The job ended with ${field} ${status}` };
}
