import { day } from "../src/model/calendar/labels.ts";
import { dateIn, timeIn } from "../src/model/calendar/zones.ts";
import { SECOND } from "../src/model/clock.ts";
import { durationText } from "../src/model/text/duration.ts";
import { md, type Mrkdwn } from "./text.ts";

export function relative(instant: Date, now: Date): string {
  const ahead = instant.getTime() - now.getTime();
  if (Math.abs(ahead) < SECOND) return "just now";
  return ahead > 0 ? `in ${durationText(ahead)}` : `${durationText(ahead)} ago`;
}

function inReadersZone(instant: Date, tokens: string, fallback: string): Mrkdwn {
  return md`<!date^${Math.floor(instant.getTime() / SECOND)}^${tokens}|${fallback}>`;
}

/** Shown in the reader's own zone; `zone` is for clients that cannot do that. */
export function time(instant: Date, zone = "UTC"): Mrkdwn {
  return inReadersZone(instant, "{time}", `${timeIn(instant, zone)} ${zone}`);
}

export function dateTime(instant: Date, zone = "UTC"): Mrkdwn {
  const fallback = `${day(dateIn(instant, zone))} ${timeIn(instant, zone)} ${zone}`;
  return inReadersZone(instant, "{date_short_pretty} {time}", fallback);
}
