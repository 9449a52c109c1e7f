import { plural } from "../../model/text/words.ts";
import { HOUR } from "../../model/clock.ts";
import { type Deviation, DEVIATION_WORDS, type DeviationCounts } from "../mds/hour-records.ts";
import type { RecordKind } from "../mds/versions.ts";
import { type GapKind, PUBLICATION_LAG } from "./read-schedule.ts";

/** Consecutive hours that are missing for the same reason. */
export interface GapRange {
  from: Date;
  to: Date;
  kinds: RecordKind[];
  reason: GapKind;
  /** Null once it has been given up. */
  nextTryAt: Date | null;
}

export interface DataTotals {
  trips: number;
  events: number;
  rejected: number;
  /** Hours that lack trips or events, not counting those too recent to be expected. */
  gapHours: number;
}

export interface DataReport extends DataTotals {
  deviations: DeviationCounts;
  /** The newest hundred at most. */
  gaps: GapRange[];
}

/** Hours that start before this should have been published. */
export const expectedBefore = (now: Date): Date => new Date(now.getTime() - PUBLICATION_LAG - HOUR);

export function describeDeviations(deviations: DeviationCounts): string[] {
  return Object.entries(deviations).map(
    ([kind, records]) => `${plural(records, "record")} ${DEVIATION_WORDS[kind as Deviation]}`,
  );
}

export const UNCHECKED_POSITIONS = "Latitude and longitude could not be checked for a swap.";

export const GAP_WORDS: Record<GapKind, string> = {
  not_ready: "not published yet",
  not_found: "not found (404)",
  refused: "refused by the feed",
  wrong_hour: "answered with another day",
  failed: "the feed failed",
};
