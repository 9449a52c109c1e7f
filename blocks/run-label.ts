import { day, type LabelledRun, runDetail } from "../src/model/calendar/labels.ts";
import { timeIn } from "../src/model/calendar/zones.ts";
import { stringifyJson } from "../src/model/json.ts";
import type { Run } from "../src/model/run.ts";
import { bold, md, type Mrkdwn } from "./text.ts";
import { clip, firstLine } from "../src/model/text/words.ts";

/** For showing beside the run's state, which a stored reason may repeat. */
export function reasonOf({ reason }: Pick<Run, "reason">, max: number): string {
  return firstLine(reason?.replace(/^(Blocked: |Skipped: |Cancelled:? )/, "") ?? "", max);
}

export function runName(run: LabelledRun): Mrkdwn {
  return md`${bold(run.pipeline)} (${runDetail(run)})`;
}

export function paramsText({ params }: Pick<Run, "params">, max: number): string {
  const pairs = Object.entries(params).map(
    ([name, value]) => `${name}=${firstLine(typeof value === "string" ? value : stringifyJson(value), 60)}`,
  );
  return clip(pairs.join(", "), max);
}

/** With the time, for a run that has no slot: a date may have many of those. */
export function runMoment(run: Run): string {
  if (run.slot) return runDetail(run);
  return [`${day(run.date)} ${timeIn(run.createdAt, run.zone)}`, run.partition].filter(Boolean).join(", ");
}
