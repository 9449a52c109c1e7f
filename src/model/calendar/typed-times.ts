import parse from "parse-duration";
import { DAY } from "../clock.ts";

// Each reader returns undefined for text that is not of its kind.

const UNIT = "ms|s|secs?|seconds?|m|mins?|minutes?|h|hrs?|hours?|d|days?|w|wks?|weeks?";
// parse-duration skips what it does not know, and takes a bare number for milliseconds.
const DURATION = new RegExp(`^(\\d+(\\.\\d+)? ?(${UNIT})(,? | and )?)+$`);
const LONGEST = 100 * 366 * DAY;

/** `90m`, `1h30m`, `2 days` or `an hour`, in milliseconds. */
export function parseDuration(typed: string): number | undefined {
  const text = typed.trim().toLowerCase().replace(/\s+/g, " ").replace(/^an? /, "1 ");
  if (text === "0") return 0;
  const milliseconds = text.length <= 60 && DURATION.test(text) ? parse(text) : null;
  return milliseconds === null || milliseconds > LONGEST ? undefined : Math.round(milliseconds);
}

const NAMED_TIMES = new Map([
  ["noon", "12:00"],
  ["midnight", "00:00"],
]);

/** `06:00`, `6:00`, `6am`, `6.30 pm` or `noon`, as `HH:MM`. */
export function parseTime(typed: string): string | undefined {
  const text = typed.trim().toLowerCase();
  const [, hours, separator, minutes = "00", half] =
    /^(\d\d?)(?:([:.])([0-5]\d)(?::00)?)?\s?(?:([ap])\.?m\.?)?$/.exec(text) ?? [];
  if (hours === undefined || (!half && separator !== ":")) return NAMED_TIMES.get(text);
  if (Number(hours) > (half ? 12 : 23)) return undefined;
  const hour = half ? (Number(hours) % 12) + (half === "p" ? 12 : 0) : Number(hours);
  return `${String(hour).padStart(2, "0")}:${minutes}`;
}
