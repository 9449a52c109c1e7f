import { dateIn } from "../src/calendar/zones.ts";
import type { Context } from "../src/slack/feature.ts";

type Reader = Pick<Context, "services" | "timezone">;

/** The person's own date. */
export function todayOf({ services, timezone }: Reader): string {
  return dateIn(services.clock.now(), timezone);
}
