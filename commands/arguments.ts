import { clip } from "../blocks/text.ts";
import { type DateRange, parseDateRange } from "../src/calendar/typed-dates.ts";
import { dateIn } from "../src/calendar/zones.ts";
import { Refusal } from "../src/model/errors.ts";
import type { Context } from "../src/slack/feature.ts";

type Reader = Pick<Context, "services" | "timezone">;

/** The person's own date. */
export function todayOf({ services, timezone }: Reader): string {
  return dateIn(services.clock.now(), timezone);
}

export function typedDates(context: Reader, text: string): DateRange {
  const range = parseDateRange(text, todayOf(context));
  if (range) return range;
  throw new Refusal(
    "invalid",
    `"${clip(text, 60)}" is not a date. Try today, yesterday, mon, 5 Mar, 2027-03-05 or 1 Mar to 5 Mar.`,
  );
}
