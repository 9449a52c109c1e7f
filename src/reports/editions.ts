// When a digest or report is owed. An edition is named by its local date, which a clock change cannot repeat or skip.
import { firstDateOf } from "../model/calendar/dates.ts";
import { dateIn, instantAt } from "../model/calendar/zones.ts";
import { HOUR } from "../model/clock.ts";
import type { ReportPeriod } from "./report.ts";

export type EditionKind = "digest" | ReportPeriod;

export interface Edition {
  date: string;
  dueAt: Date;
}

/** Yesterday's digest may be this late. After that it is left to today's, which then covers both days. */
const LATEST_AFTER_MIDNIGHT = 3 * HOUR;

/** The newest edition whose time has come, and the one after it. */
export function editionsAround(
  kind: EditionKind,
  at: string,
  zone: string,
  now: Date,
): { latest: Edition; next: Edition } {
  const today = dateIn(now, zone);
  const edition = (steps: number): Edition => {
    const date = firstDateOf(kind === "digest" ? "day" : kind, today, steps);
    return { date, dueAt: instantAt(date, at, zone) };
  };
  // A time that the clocks skip late in the evening is moved into the next day.
  const steps = [0, -1, -2].find((step) => edition(step).dueAt <= now)!;
  return { latest: edition(steps), next: edition(steps + 1) };
}

export function isTooLate(kind: EditionKind, { date, dueAt }: Edition, zone: string, now: Date): boolean {
  return kind === "digest" && dateIn(now, zone) > date && +now - +dueAt > LATEST_AFTER_MIDNIGHT;
}
