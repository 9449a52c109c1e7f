import type { JsonObject } from "./json.ts";

/** Periods of whole months, by their length. Each year begins one of each. */
export const MONTHS_IN = { month: 1, "two-month": 2, quarter: 3, "four-month": 4, "half-year": 6, year: 12 };

export type Cadence = "intraday" | "day" | "week" | keyof typeof MONTHS_IN;

export interface Period {
  /** The local date on which it starts. */
  date: string;
  start: Date;
  end: Date;
}

export interface Slot {
  at: Date;
  /** Names the period: one run for each key. `D2027-03-05`, `W2027-03-01`, `M2027-03`, `Q2027-04`, or an intraday slot's ISO instant. */
  key: string;
  /** The slot's date in `zone`. */
  date: string;
  zone: string;
  cadence: Cadence;
  period: Period;
}

/** When slots fall. Plain JSON that only `calendar/` looks into; equal rules serialise equally. */
export type Rule = JsonObject & {
  zone: string;
  cadence: Cadence;
  /** Epoch milliseconds. It has no slots from then on. */
  until?: number;
};

/** The schedule of one pipeline and partition, past and present, so that past slots keep the rule that was in force. */
export interface Timetable {
  /** No slot before this runs unless someone asks for it. */
  start: Date;
  /** Oldest first; `from` is epoch milliseconds. The first also covers all earlier time. A null rule has no slots. */
  eras: { from: number; rule: Rule | null }[];
}

/** One parent run that a run needs. The parent may not exist yet. */
export interface PlannedEdge {
  pipeline: string;
  /** Empty when the parent is not partitioned. */
  partition: string;
  /** The parent's slot key, or `FRESH`. */
  key: string;
  /** The parent's slot. For `FRESH`: the oldest slot that will do. */
  slot: Date;
  /** Before the parent's start: needed only if such a run exists. */
  optional: boolean;
  /** Only these tasks of it are needed. */
  tasks?: string[];
}

export const FRESH = "fresh";
