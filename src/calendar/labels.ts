import type { Run } from "../model/run.ts";
import { timeIn } from "./zones.ts";

const MONTHS = ["Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec"];

export type LabelledRun = Pick<Run, "pipeline" | "partition" | "date" | "slot" | "cadence" | "zone">;

/** "5 Mar". A calendar date is printed as it is, so that no zone can shift it. */
export function day(date: string): string {
  return `${Number(date.slice(8))} ${MONTHS[Number(date.slice(5, 7)) - 1]}`;
}

/** The run's date, with its time where the pipeline runs more than once a day. Both are in the run's own zone. */
export function runWhen(run: Omit<LabelledRun, "pipeline" | "partition">): string {
  return run.slot && run.cadence === "intraday"
    ? `${day(run.date)} ${timeIn(run.slot, run.zone)}`
    : day(run.date);
}

export function runDetail(run: Omit<LabelledRun, "pipeline">): string {
  return run.partition ? `${runWhen(run)}, ${run.partition}` : runWhen(run);
}

export function runLabel(run: LabelledRun): string {
  return `${run.pipeline} (${runDetail(run)})`;
}
