export const CAUSES = [
  "code",
  "data",
  "infrastructure",
  "credentials",
  "timeout",
  "capacity",
  "upstream",
  "paused",
  "unknown",
] as const;
export type IncidentCause = (typeof CAUSES)[number];

export const CAUSE_LABELS: Record<IncidentCause, string> = {
  code: "Code or configuration",
  data: "Bad or missing data",
  infrastructure: "Infrastructure",
  credentials: "Credentials or permissions",
  timeout: "Too slow",
  capacity: "Capacity or rate limit",
  upstream: "Outside service",
  paused: "Paused or stopped by a person",
  unknown: "Not sorted",
};

/** One root cause, with everything it holds up. */
export interface Incident {
  id: number;
  /** `late`: nothing failed, but a deadline is at risk or missed. */
  kind: "failure" | "late";
  /** What failed, or the bottleneck. */
  pipeline: string;
  team: string | null;
  /** Empty when no one task is to blame. */
  task: string;
  /** Redacted. The first line is the cause; for `late`, what the bottleneck is doing. */
  error: string;
  attempts: number;
  /** The job's page on its own platform. */
  link: string | null;
  cause: IncidentCause;
  /** The `actorKey` of whoever corrected the cause. */
  causeSetBy: string | null;
  note: string | null;
  openedAt: Date;
  acknowledgedAt: Date | null;
  acknowledgedBy: string | null;
  resolvedAt: Date | null;
  /** Set when a person closed it without a recovery. */
  resolvedBy: string | null;
}

/** An incident with enough of its runs for one line in a list. */
export interface IncidentSummary extends Incident {
  /** How many runs failed, or were the bottleneck. */
  runs: number;
  /** Their partitions, without the empty one. */
  partitions: string[];
  heldPipelines: string[];
}
