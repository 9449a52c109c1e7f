import { MINUTE } from "../../src/model/clock.ts";
import { spreadOf } from "../harness/statistics.ts";
import type { SimulatedRun } from "./month.ts";

const TARGET = { notice: 15 * MINUTE, recall: 0.9, precision: 0.8 };

export interface Verdict {
  run: SimulatedRun;
  /** When its deadline was first called at risk, for any reason. Every such call counts as an alarm. */
  flaggedAt?: number | undefined;
}

const missed = ({ run }: Verdict): boolean => run.finishedAt > run.deadline;
const lead = ({ run, flaggedAt = Infinity }: Verdict): number => run.deadline - flaggedAt;
const flagged = (verdict: Verdict): boolean => lead(verdict) > 0;
const share = (all: Verdict[], holds: (verdict: Verdict) => boolean): number =>
  all.filter(holds).length / all.length;

/** Of the misses whose delay began at least this long before the deadline, the share that were flagged by then. */
function recall(verdicts: Verdict[], notice: number): number {
  const foreseeable = verdicts.filter(
    (one) => missed(one) && one.run.delay.began < one.run.deadline - notice,
  );
  return share(foreseeable, (verdict) => lead(verdict) >= notice);
}

const precision = (verdicts: Verdict[]): number => share(verdicts.filter(flagged), missed);

export const COLUMNS = [
  "Misses",
  "Recall",
  "Precision",
  "Precision of timely alarms",
  "Median lead",
  "Recall at 16 min",
  "Recall at 30 min",
  "Months on target",
];

export function score(months: Verdict[][]): string[] {
  const all = months.flat();
  const percent = (value: number): string => `${(100 * value).toFixed(1)}%`;
  const leads = all.filter((verdict) => missed(verdict) && flagged(verdict)).map(lead);
  const onTarget = months.filter(
    (month) => recall(month, TARGET.notice) >= TARGET.recall && precision(month) >= TARGET.precision,
  );
  return [
    String(all.filter(missed).length),
    percent(recall(all, TARGET.notice)),
    percent(precision(all)),
    percent(precision(all.filter((verdict) => lead(verdict) >= TARGET.notice))),
    `${Math.round(spreadOf(leads).median / MINUTE)} min`,
    percent(recall(all, 16 * MINUTE)),
    percent(recall(all, 30 * MINUTE)),
    `${onTarget.length} of ${months.length}`,
  ];
}
