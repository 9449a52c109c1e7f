import { parseCron } from "../../../model/calendar/cron.ts";
import { findZone, toWall } from "../../../model/calendar/zones.ts";
import { DAY, HOUR, MINUTE, SECOND } from "../../../model/clock.ts";
import type { Dag } from "./read.ts";

interface Timing {
  /** As they are written in a pipeline. */
  keys: { schedule?: string | { every: string }; timezone?: string; start?: string };
  notes: string[];
}

export const NEEDS_TRIGGER =
  "So this pipeline runs only when it is triggered, and then follows the DAG's next run.";

/** As Airflow 3 sums a timetable up, where a timedelta is written as Python prints it. */
function summaryOf({ timetable_summary: summary, schedule_interval: interval }: Dag): string | undefined {
  if (interval?.__type === "TimeDelta") return `${interval.days ?? 0} days, 0:00:${interval.seconds ?? 0}`;
  return summary ?? interval?.value ?? interval?.__type;
}

function intervalOf(summary: string): number | undefined {
  const match = /^(?:(\d+) days?, )?(\d+):(\d+):(\d+)$/.exec(summary);
  return match
    ? [DAY, HOUR, MINUTE, SECOND].reduce((sum, unit, index) => sum + unit * Number(match[index + 1] ?? 0), 0)
    : undefined;
}

function isCron(text: string): boolean {
  try {
    return !!parseCron(text);
  } catch {
    return false;
  }
}

function cronTiming(cron: string, dag: Dag, next: number | undefined): Timing {
  const written = /'(.+)'/.exec(dag.timezone ?? "")?.[1] ?? dag.timezone ?? "UTC";
  const zone = findZone(written);
  const keys = { schedule: cron, timezone: zone === "UTC" ? undefined : zone };
  if (!zone)
    return {
      keys,
      notes: [`Its zone, ${written}, is not a region. Set "timezone", which is UTC until then.`],
    };
  if (next === undefined) return { keys, notes: [] };
  // A timetable may have a zone of its own, which the API does not give.
  const wall = toWall(next, zone);
  const { times, firesOn } = parseCron(cron);
  if (times.includes(wall % DAY) && firesOn(Math.floor(wall / DAY))) return { keys, notes: [] };
  const note = `Airflow runs it next at ${new Date(next).toISOString()}, which is not on this schedule in ${zone}. If its timetable has its own zone, set "timezone" to that.`;
  return { keys, notes: [note] };
}

/** A timedelta is real time, so it is counted in UTC, in step with Airflow's next run. */
function intervalTiming(every: number, next: number | undefined, now: number): Timing {
  const anchor = Math.floor((next ?? now) / MINUTE) * MINUTE;
  const first = anchor + Math.max(0, Math.ceil((now - anchor) / every)) * every;
  const [unit, letter] = every % DAY === 0 ? [DAY, "d"] : every % HOUR === 0 ? [HOUR, "h"] : [MINUTE, "m"];
  return {
    keys: {
      schedule: { every: `${every / unit}${letter}` },
      start: new Date(first).toISOString().slice(0, 16),
    },
    notes: next === undefined ? ['Airflow gives no next run for it. Set "start" to the time of one.'] : [],
  };
}

/** Nothing for a DAG that only assets trigger, whose `after` says when it runs. */
export function timingOf(dag: Dag, now: Date): Timing {
  const summary = summaryOf(dag);
  if (summary === "Asset" || summary === "Dataset") return { keys: {}, notes: [] };
  if (!summary) return { keys: {}, notes: [`It has no schedule in Airflow. ${NEEDS_TRIGGER}`] };
  const timetable = summary.replace(/^(Asset|Dataset) or /, "");
  const nextRun = dag.next_dagrun_run_after ?? dag.next_dagrun_create_after;
  const next = nextRun ? Date.parse(nextRun) : undefined;
  const every = intervalOf(timetable);
  const timing =
    every && every % MINUTE === 0 && every <= 366 * DAY
      ? intervalTiming(every, next, now.getTime())
      : isCron(timetable) && cronTiming(timetable, dag, next);
  if (!timing)
    return { keys: {}, notes: [`Its schedule, "${summary}", has no equivalent here. ${NEEDS_TRIGGER}`] };
  if (timetable !== summary)
    timing.notes.push("Assets trigger it too. Only its scheduled runs are followed.");
  if (dag.end_date) timing.notes.push(`Its schedule ends at ${dag.end_date}. Give it an "end".`);
  return timing;
}
