import { dateIn } from "../src/model/calendar/zones.ts";
import type { Context } from "./toolkit/feature.ts";

type Reader = Pick<Context, "services" | "timezone">;

/** The person's own date. */
export function todayOf({ services, timezone }: Reader): string {
  return dateIn(services.clock.now(), timezone);
}
