import { figure } from "../harness/statistics.ts";
import { type Measure, MEASURES, type Outcome } from "./measure.ts";

export interface Verdict {
  target: string;
  measured: string;
  met: boolean;
}

const QUEUED_PEERS = ["dbos", "temporal", "airflow"];

/** A lead of 3 is three times as good as the best of the rivals; 1/4 is four times worse. */
const LEADS: [target: string, measure: Measure, ours: string, rivals: string[], lead: number][] = [
  ["Chain 3× the best queued peer", "chain", "signalbox", QUEUED_PEERS, 3],
  ["Chain within 2.5× of the floor", "chain", "signalbox", ["floor"], 1 / 2.5],
  ["Fan 4× the best queued peer", "fan", "signalbox", QUEUED_PEERS, 4],
  ["Burst 4× the best queued peer", "burst", "signalbox", QUEUED_PEERS, 4],
  ["Burst within 4× of the floor", "burst", "signalbox", ["floor"], 1 / 4],
  ["Burst 2× DBOS's in-process steps", "burst", "signalbox", ["dbos-steps"], 2],
  ["Pipeline to pipeline 4× Temporal", "cross", "signalbox", ["temporal"], 4],
  ["Pipeline to pipeline 20× Airflow", "cross", "signalbox", ["airflow"], 20],
  ["Burst of python tasks 4× Airflow", "burst", "python", ["airflow"], 4],
  ["Half of Temporal's idle memory", "memory", "signalbox", ["temporal"], 2],
];
const CEILINGS: [Measure, number][] = [
  ["chain", 6],
  ["cross", 15],
  ["cpu", 1],
  ["start", 1],
];

/** Judges the medians against each target that this run has the figures for. */
export function verdictsOn(outcomes: Record<string, Outcome>): Verdict[] {
  const median = (name: string, measure: Measure): number | undefined =>
    outcomes[name]?.measures[measure]?.median;
  const leads = LEADS.flatMap(([target, measure, us, rivals, wanted]) => {
    const ours = median(us, measure);
    const [closest] = rivals
      .flatMap((rival) => {
        const theirs = median(rival, measure);
        if (ours === undefined || theirs === undefined) return [];
        return { rival, lead: MEASURES[measure].better === "higher" ? ours / theirs : theirs / ours };
      })
      .sort((a, b) => a.lead - b.lead);
    if (!closest) return [];
    const { rival, lead } = closest;
    const measured =
      lead >= 1 ? `${figure(lead)}× ahead of ${rival}` : `${figure(1 / lead)}× behind ${rival}`;
    return { target, measured, met: lead >= wanted };
  });
  const ceilings = CEILINGS.flatMap(([measure, most]) => {
    const ours = median("signalbox", measure);
    const { title, unit } = MEASURES[measure];
    return ours === undefined
      ? []
      : { target: `${title} under ${most} ${unit}`, measured: figure(ours), met: ours < most };
  });
  return [...leads, ...ceilings];
}
