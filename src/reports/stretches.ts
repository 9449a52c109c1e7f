import { HOUR } from "../model/clock.ts";
import type { Sql } from "../platform/storage/database.ts";
import { IN_SPAN, spanValues } from "./counts.ts";
import type { Span } from "./expected.ts";
import { IN_SCOPE, type ReportScope, scopeValues } from "./scope.ts";

/** One bar of the digest's chart. */
export interface Stretch {
  from: Date;
  succeeded: number;
  failed: number;
  blocked: number;
  /** Cancelled, skipped or not finished. */
  other: number;
}

/** Slack's charts take 20 points. */
const MOST_STRETCHES = 20;

export async function stretchesOf(
  sql: Sql,
  scope: ReportScope,
  span: Span,
  start: Date,
  end: Date,
): Promise<Stretch[]> {
  const halfHours = await sql.search<Stretch>(
    `select half_hour as "from", sum(succeeded) as succeeded, sum(failed) as failed, sum(blocked) as blocked,
       sum(cancelled + skipped + waiting + queued + running) as other
     from half_hour_counts where ${IN_SCOPE} and ${IN_SPAN} and scheduled = 0 group by 1`,
    [...scopeValues(scope), ...spanValues(span)],
  );
  // Runs dated one day in other zones lie outside that day in this one.
  const times = halfHours.map(({ from }) => +from);
  const [first, last] = [Math.min(+start, ...times), Math.max(+end - 1, ...times)];
  const width = Math.ceil((last + 1 - first) / MOST_STRETCHES / HOUR) * HOUR;
  const indexOf = (time: number): number => Math.floor((time - first) / width);
  const stretches = Array.from({ length: indexOf(last) + 1 }, (_, index) => {
    return { from: new Date(first + index * width), succeeded: 0, failed: 0, blocked: 0, other: 0 };
  });
  for (const halfHour of halfHours) {
    const stretch = stretches[indexOf(+halfHour.from)]!;
    for (const outcome of ["succeeded", "failed", "blocked", "other"] as const)
      stretch[outcome] += halfHour[outcome];
  }
  return stretches;
}
