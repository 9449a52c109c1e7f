import { figure } from "../harness/statistics.ts";
import { type Contender, CONTENDERS } from "./contenders.ts";
import { type Measure, MEASURES, type Outcome } from "./measure.ts";

export interface Verdict {
  target: string;
  measured: string;
  met: boolean;
}

/** How many times as good as the best peer that dispatches tasks Signalbox should be, on each of these. */
const LEAD = 2;
const TARGETED: Measure[] = ["chain", "fan", "burst", "cross", "sustained"];

interface Rival {
  label: string;
  median: number;
  /** Signalbox's: 3 is three times as good, and 1/4 is four times worse. */
  lead: number;
}

interface Standing {
  measure: Measure;
  ours: number;
  /** Best first. */
  dispatching: Rival[];
  steps: Rival[];
}

function standingsOf(outcomes: Record<string, Outcome>): Standing[] {
  return (Object.keys(MEASURES) as Measure[]).flatMap((measure) => {
    const ours = outcomes.signalbox?.measures[measure]?.median;
    if (ours === undefined) return [];
    const rivals = (peer: Contender["peer"]): Rival[] =>
      Object.entries(outcomes)
        .flatMap(([name, { label, measures }]) => {
          const median = measures[measure]?.median;
          if (CONTENDERS[name]?.peer !== peer || median === undefined) return [];
          return {
            label,
            median,
            lead: MEASURES[measure].better === "higher" ? ours / median : median / ours,
          };
        })
        .sort((a, b) => a.lead - b.lead);
    return { measure, ours, dispatching: rivals("dispatches"), steps: rivals("steps") };
  });
}

function describeLead({ lead }: Rival): string {
  // An idle system may use no CPU that can be measured.
  if (lead === 0 || !Number.isFinite(lead)) return "";
  return lead >= 1 ? `${figure(lead)}× ahead` : `${figure(1 / lead)}× behind`;
}

/** Judges the medians against each target that this run has the figures for. */
export function verdictsOn(outcomes: Record<string, Outcome>): Verdict[] {
  return standingsOf(outcomes).flatMap(({ measure, dispatching }) => {
    const [best] = dispatching;
    if (!best || !TARGETED.includes(measure)) return [];
    return {
      target: `${MEASURES[measure].title}: ${LEAD}× the best peer that dispatches tasks`,
      measured: `${describeLead(best)}: ${best.label}, the best of ${dispatching.length}`,
      met: best.lead >= LEAD,
    };
  });
}

/** A row for each measure, with the best peer of each kind, whoever wins. */
export function bestPeers(outcomes: Record<string, Outcome>): Record<string, Record<string, string>> {
  const cell = ([best]: Rival[]): string => (best ? `${figure(best.median)} (${best.label})` : "");
  const rows = standingsOf(outcomes).map(({ measure, ours, dispatching, steps }) => [
    `${MEASURES[measure].title}, ${MEASURES[measure].unit}`,
    {
      Signalbox: figure(ours),
      "Best peer that dispatches": cell(dispatching),
      "Signalbox is": dispatching[0] ? describeLead(dispatching[0]) : "",
      "Best with in-process steps": cell(steps),
    },
  ]);
  return Object.fromEntries(rows) as Record<string, Record<string, string>>;
}
