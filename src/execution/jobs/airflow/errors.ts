import { PermanentError } from "../../../model/errors.ts";
import { tryParseJson } from "../../../model/json.ts";
import { isTransient, type Reply } from "../../../platform/http-client.ts";

/** Airflow's own words, which are a string, a list of problems or (with raw SQL, so not shown) an object. */
function detailOf(reply: Reply): string {
  const body = tryParseJson<{ detail?: unknown; title?: string; error?: string }>(reply.text);
  if (Array.isArray(body?.detail)) {
    const problems = body.detail as { loc?: string[]; msg?: string }[];
    return problems.map(({ loc = [], msg }) => `${loc.at(-1)}: ${msg}`).join("; ");
  }
  return typeof body?.detail === "string" ? body.detail : (body?.title ?? body?.error ?? "no reason given");
}

export function airflowError(reply: Reply, doing: string): Error {
  const message = `Airflow answered ${reply.status} when asked to ${doing}: ${detailOf(reply)}`;
  return isTransient(reply.status) ? new Error(message) : new PermanentError(message);
}
