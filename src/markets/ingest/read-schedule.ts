import { HOUR, MINUTE } from "../../model/clock.ts";

/** `open` is the hour still running. `no_service` lies before the feed's first hour, or in a regular closure. */
export type HourState = "complete" | "open" | "gap" | "no_service";

/** Why an hour could not be had. `failed` is a server error, no answer, or an answer that is not MDS. */
export type GapKind = "not_ready" | "not_found" | "refused" | "wrong_hour" | "failed";

/** Until an hour is this old, its absence is the operator's usual publication lag rather than a gap. */
export const PUBLICATION_LAG = 6 * HOUR;

/** Late records are most likely soon after the hour, so it is read at every sync until then, and at the ages below. */
const EVERY_SYNC_UNTIL = 3 * HOUR;
const RE_READ_AGES = [4, 6, 12, 24, 48].map((hours) => hours * HOUR);
export const TRAILING_WINDOW = Math.max(...RE_READ_AGES);

const GAP_RETRY_DELAYS = [15 * MINUTE, HOUR, 4 * HOUR, 12 * HOUR, 24 * HOUR, 72 * HOUR];

export interface NextRead {
  /** Failed reads that count towards giving a gap up. */
  tries: number;
  nextReadAt: Date | null;
}

/** When to ask for an hour again, after a read at `now` that left it in `state`. */
export function nextRead(hour: number, state: HourState, triesBefore: number, now: Date): NextRead {
  const end = hour + HOUR;
  const age = now.getTime() - end;
  if (state === "open") return { tries: 0, nextReadAt: new Date(end) };
  if (age < (state === "complete" ? EVERY_SYNC_UNTIL : PUBLICATION_LAG)) return { tries: 0, nextReadAt: now };
  if (state === "complete") {
    const nextAge = RE_READ_AGES.find((candidate) => candidate > age);
    return { tries: 0, nextReadAt: nextAge === undefined ? null : new Date(end + nextAge) };
  }
  const delay = GAP_RETRY_DELAYS[triesBefore];
  return { tries: triesBefore + 1, nextReadAt: delay === undefined ? null : new Date(now.getTime() + delay) };
}
