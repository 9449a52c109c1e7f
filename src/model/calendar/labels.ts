import { format } from "date-fns/format";
import { parseISO } from "date-fns/parseISO";
import type { Run } from "../run.ts";
import { timeIn } from "./zones.ts";

export type LabelledRun = Pick<Run, "pipeline" | "partition" | "date" | "slot" | "cadence" | "zone">;

/** "5 Mar". A calendar date is printed as it is, so that no zone can shift it. */
export function day(date: string): string {
  return format(parseISO(date), "d MMM");
}

/** "Friday 5 March". */
export function longDay(date: string): string {
  return format(parseISO(date), "EEEE d MMMM");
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
