import type { TurnResult } from "../../scheduler/index.ts";
import type { JobOutcome } from "../../definitions/job-type.ts";
import { SECOND } from "../../model/clock.ts";
import { messageOf, PermanentError } from "../../model/errors.ts";
import { findInJson, type Json, stringifyJson } from "../../model/json.ts";
import { LIMITS } from "../../model/limits.ts";
import { wellFormed } from "../../model/text/words.ts";
import type { Redactor } from "../../platform/secrets/redactor.ts";

const DEFAULT_CHECK = 10 * SECOND;
const LONGEST_DETAIL = 500;
const LONGEST_LINK = 2000;

/** Redacted, then cut to its head and tail, and fit for a Postgres text: no NUL, no half of a surrogate pair. */
function storable(redactor: Redactor, text: string, longest: number): string {
  const safe = redactor.text(text.replaceAll("\0", ""));
  const cut =
    safe.length > longest ? `${safe.slice(0, longest / 2)}\n…\n${safe.slice(3 - longest / 2)}` : safe;
  return wellFormed(cut);
}

/** A failure that no retry follows, unless `permanent` is false. */
export function failure(
  redactor: Redactor,
  error: string,
  permanent = true,
): TurnResult & { kind: "failed" } {
  return { kind: "failed", error: storable(redactor, error, LIMITS.errorCharacters), permanent };
}

export function thrownReport(redactor: Redactor, error: unknown): TurnResult {
  const message = messageOf(error) || "It failed without a message.";
  return failure(redactor, message, error instanceof PermanentError);
}

/** An output or a checkpoint as JSON. JSON.stringify would write NaN as null without a word. */
export function valueJson(value: unknown): string | undefined {
  const json = stringifyJson(value) as string | undefined;
  const isLost = (item: unknown): boolean => typeof item === "number" && !Number.isFinite(item);
  const lost = json?.includes("null") && findInJson(value, isLost);
  if (lost) throw new PermanentError(`${lost.path || "it"} is ${String(lost.item)}, which JSON cannot hold.`);
  return json;
}

/** Throws a `PermanentError` for an output that cannot be stored. */
export function outputJson(value: unknown): string | undefined {
  let json: string | undefined;
  try {
    json = valueJson(value);
  } catch (error) {
    throw new PermanentError(`Its output cannot be stored as JSON: ${messageOf(error)}`);
  }
  const bytes = Buffer.byteLength(json ?? "");
  if (bytes <= LIMITS.outputBytes) return json;
  const [size, limit] = [bytes, LIMITS.outputBytes].map((count) => Math.ceil(count / 1024));
  throw new PermanentError(
    `Its output takes ${size} KiB, and the limit is ${limit} KiB. Store the data elsewhere and return where.`,
  );
}

/** The output is not redacted here: the turn masks and encrypts its secrets as it stores it. */
function successReport(redactor: Redactor, value: unknown, link: string | undefined): TurnResult {
  try {
    return { kind: "succeeded", output: outputJson(value), link };
  } catch (error) {
    return thrownReport(redactor, error);
  }
}

/** What a job said, as the engine may store it. */
export function resultOf(redactor: Redactor, outcome: JobOutcome<unknown>): TurnResult {
  const link = outcome.link && storable(redactor, outcome.link, LONGEST_LINK);
  switch (outcome.state) {
    case "succeeded":
      return successReport(redactor, outcome.output, link);
    case "failed":
      return { ...failure(redactor, outcome.error, outcome.permanent ?? false), link };
    case "running":
    case "waiting":
      return {
        kind: "suspended",
        handle: (outcome.handle ?? {}) as Json,
        keepsPlaces: outcome.state === "running",
        checkIn: outcome.checkIn ?? (outcome.state === "running" ? DEFAULT_CHECK : undefined),
        detail: outcome.detail && storable(redactor, outcome.detail, LONGEST_DETAIL),
        wakeOn: outcome.wakeOn,
        link,
      };
    default:
      return failure(
        redactor,
        'Its job type must answer with a state of "succeeded", "failed", "running" or "waiting".',
      );
  }
}
