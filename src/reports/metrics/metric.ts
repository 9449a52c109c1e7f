// Every metric we emit, without its `signalbox.` prefix. Times are in seconds.

const COUNTS = ["run.finished", "task.finished", "task.retries", "task.lost", "sla.results"] as const;

/** Each goes out as two gauges, `.avg` and `.max`: a distribution costs five custom metrics and cannot be resent. */
const TIMINGS = ["run.duration", "run.schedule_delay", "task.duration", "task.queue_wait"] as const;

export type Gauge =
  | "scheduler.heartbeat"
  | "scheduler.lag"
  | "definitions.problems"
  | "workers.alive"
  | "slack.connected"
  | "runs.open"
  | "queue.depth"
  | "queue.oldest_age"
  | "pipeline.since_success"
  | "pool.capacity"
  | "pool.used"
  | "pool.waiting"
  | "outbox.backlog"
  | "outbox.oldest_age"
  | "incidents.open";

export type Tags = Record<string, string | null | undefined>;

/** What was counted or timed under one name and set of tags. */
export interface Sample {
  name: (typeof COUNTS)[number] | (typeof TIMINGS)[number];
  tags: string[];
  count: number;
  sum: number;
  max: number;
}

export interface Series {
  metric: string;
  type: "count" | "gauge";
  interval?: number;
  points: [number, number][];
  tags: string[];
}

export const FLUSH_SECONDS = 10;

/** Spelt as Datadog would store them, since two spellings of one tag would overwrite each other's counts. */
export function tagList(tags: Tags): string[] {
  return Object.entries(tags)
    .filter(([, value]) => value)
    .map(([key, value]) =>
      `${key}:${value}`
        .toLowerCase()
        .replace(/[^\p{L}\p{N}:./-]+/gu, "_")
        .slice(0, 200)
        .replace(/[_:]+$/, ""),
    );
}

export function epochSeconds(time: Date): number {
  return Math.floor(time.getTime() / 1000);
}

export function gaugeSeries(name: string, tags: string[], value: number, at: Date): Series {
  return { metric: `signalbox.${name}`, type: "gauge", points: [[epochSeconds(at), value]], tags };
}

export function seriesOf({ name, tags, count, sum, max }: Sample, at: Date): Series[] {
  if ((TIMINGS as readonly string[]).includes(name)) {
    return [gaugeSeries(`${name}.avg`, tags, sum / count, at), gaugeSeries(`${name}.max`, tags, max, at)];
  }
  return [{ ...gaugeSeries(name, tags, count, at), type: "count", interval: FLUSH_SECONDS }];
}

/** The status with which Datadog refused a call; undefined if it never answered. */
export function statusOf(error: unknown): number | undefined {
  const { code } = error as { code?: unknown };
  return typeof code === "number" && code >= 100 ? code : undefined;
}
