import { addDays } from "./calendar/dates.ts";
import { parseTime } from "./calendar/typed-dates.ts";
import { dateIn, instantAt, timeIn } from "./calendar/zones.ts";

/** Times of day. `to` is not included, and is before `from` when they span midnight. */
export interface Hours {
  from: string;
  to: string;
}

export interface EscalationStep {
  /** From the incident's opening. */
  after: number;
  /** User ids, group ids, webhook URLs and connections' addresses. */
  to: string[];
  hours?: Hours | undefined;
  timezone?: string | undefined;
}

export function parseHours(typed: string): Hours | undefined {
  const times = typed.split(/[-–—]| to /).map((time) => parseTime(time.trim().replace(/^24:00$/, "00:00")));
  const [from, to] = times;
  return times.length === 2 && from && to && from !== to ? { from, to } : undefined;
}

/** The first instant from `time` on that lies within the hours. */
export function nextWithin({ from, to }: Hours, zone: string, time: Date): Date {
  const local = timeIn(time, zone);
  if (from < to ? from <= local && local < to : from <= local || local < to) return time;
  const date = dateIn(time, zone);
  const today = instantAt(date, from, zone);
  return today > time ? today : instantAt(addDays(date, 1), from, zone);
}

const CONNECTION = "connection:";

/** How `{ connection: name }` stands among a step's targets. */
export const connectionAddress = (name: string): string => CONNECTION + name;

export function connectionAt(address: string): string | undefined {
  return address.startsWith(CONNECTION) ? address.slice(CONNECTION.length) : undefined;
}

/** What an incident has sent through one connection. */
export interface Page {
  /** Whose connection it is; absent for the installation's. */
  project?: string | undefined;
  /** PagerDuty never wakes anyone again for an alert that is acknowledged or resolved, so that takes a new one. */
  round: number;
  action?: "trigger" | "acknowledge" | "resolve";
}

/** An alert's `dedup_key`. */
export function pageKey(installation: string, incidentId: number, round: number): string {
  return `signalbox-${installation}-${incidentId}-${round}`;
}

/** The last key in a text. */
export function pageIn(
  text: string,
): { installation: string; incidentId: number; round: number } | undefined {
  const found = [...text.matchAll(/signalbox-(\w+)-(\d{1,15})-(\d{1,9})/g)].at(-1);
  return found && { installation: found[1]!, incidentId: Number(found[2]), round: Number(found[3]) };
}
