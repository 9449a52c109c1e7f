import type { Run } from "../src/model/run.ts";
import { bold, md, type Mrkdwn } from "./text.ts";
import { day, wallTime } from "./times.ts";

export type LabelledRun = Pick<Run, "pipeline" | "partition" | "date" | "slot" | "cadence" | "zone">;

/** The run's date, with its time where the pipeline runs more than once a day. Both are in the run's own zone. */
export function runWhen(run: Omit<LabelledRun, "pipeline" | "partition">): string {
  return run.slot && run.cadence === "intraday"
    ? `${day(run.date)} ${wallTime(run.slot, run.zone)}`
    : day(run.date);
}

export function runDetail(run: Omit<LabelledRun, "pipeline">): string {
  return run.partition ? `${runWhen(run)}, ${run.partition}` : runWhen(run);
}

export function runLabel(run: LabelledRun): string {
  return `${run.pipeline} (${runDetail(run)})`;
}

export function runName(run: LabelledRun): Mrkdwn {
  return md`${bold(run.pipeline)} (${runDetail(run)})`;
}
