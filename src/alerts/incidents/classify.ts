import type { IncidentCause } from "../../model/incident.ts";
import type { Run } from "../../model/run.ts";
import { hashOf } from "../../platform/outbox/enqueue.ts";

const STATUS = String.raw`(?:http|status|answered|code|returned error)\D{0,12}`;

/** The first that matches wins. */
const SIGNS: [IncidentCause, RegExp][] = (
  [
    [
      "credentials",
      `${STATUS}40[13]|unauthori[sz]ed|forbidden|denied|authenticat|credential|password|(?:invalid|expired|missing|bad|the|api|access) token`,
    ],
    [
      "capacity",
      `${STATUS}429|rate.?limit|too many|throttl|quota|out of memory|\\boom\\b|no space|disk full|enospc`,
    ],
    [
      "infrastructure",
      "econn|enotfound|etimedout|eai_again|connection|unreachable|socket|dns|certificate|deadlock|outcome unknown",
    ],
    ["timeout", "timed? ?out|deadline exceeded"],
    ["upstream", `${STATUS}5\\d\\d|bad gateway|unavailable|internal server`],
    [
      "data",
      "violates|duplicate key|no (?:rows|data)|empty|malformed|invalid (?:input|json|value|date)|schema|check failed|assert",
    ],
    [
      "code",
      "(?:type|syntax|reference|name|key|attribute|import|index|value) ?error|undefined|not defined|does not exist|not found|no such|no module",
    ],
  ] as const
).map(([cause, source]) => [cause, new RegExp(source, "i")]);

function causeLine(error: string): string {
  return error.trimStart().split("\n", 1)[0]!.slice(0, 1000);
}

export function sortCause(error: string): IncidentCause {
  const line = causeLine(error);
  return SIGNS.find(([, sign]) => sign.test(line))?.[0] ?? "unknown";
}

/** A hash of the error's first line without what differs from run to run: its partition, parameters, ids, paths and numbers. */
export function fingerprintOf(
  error: string,
  run: Pick<Run, "partition" | "params">,
  values: unknown[] = [],
): string {
  const particulars = [run.partition, ...Object.values(run.params), ...values]
    .filter((value): value is string => typeof value === "string" && value.length >= 3)
    .sort((a, b) => b.length - a.length);
  let line = causeLine(error).toLowerCase();
  for (const particular of particulars) line = line.replaceAll(particular.toLowerCase(), "#");
  // With no message, the exit code is all that tells one failure from another.
  if (line.startsWith("the process failed without a message")) return hashOf(line);
  const kind = line
    .replace(/\/tmp\/tmp[^\s/'"]+/g, "/tmp/#")
    .replace(/(https?:\/\/[^\s/]+)\S*/g, "$1")
    .replace(/\b(?=[a-f-]*\d)[\da-f][\da-f-]{7,}\b/g, "#")
    .replace(
      new RegExp(`(${STATUS}[45]\\d\\d\\b)|\\d+(?:[.,]\\d+)*`, "g"),
      (_, status?: string) => status ?? "#",
    );
  return hashOf(kind);
}
