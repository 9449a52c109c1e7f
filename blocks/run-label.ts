import { type LabelledRun, runDetail } from "../src/calendar/labels.ts";
import type { Run } from "../src/model/run.ts";
import { bold, firstLine, md, type Mrkdwn } from "./text.ts";

/** For showing beside the run's state, which a stored reason may repeat. */
export function reasonOf({ reason }: Pick<Run, "reason">, max: number): string {
  return firstLine(reason?.replace(/^(Blocked|Cancelled): /, "") ?? "", max);
}

export function runName(run: LabelledRun): Mrkdwn {
  return md`${bold(run.pipeline)} (${runDetail(run)})`;
}
