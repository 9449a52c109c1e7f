import type { Rows } from "./rows.ts";
import type { LabelledRun } from "./calendar/labels.ts";
import type { RecentDeploy } from "./release.ts";
import type { PipelinePartition, Run } from "./run.ts";
import type { Mute } from "./subscription.ts";
import type { OutsideAlert } from "./outside-alert.ts";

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
export interface Incident extends Omit<Rows["incidents"], "signature" | "ledger" | "reviewAt" | "alert"> {
  /** Its source. `failure`: a run failed. `late`: nothing failed, but a deadline is at risk or missed. `outside`: a monitoring system said so. */
  kind: "failure" | "late" | "outside";
  /** What to call it: its pipeline's name, or its outside alert's. */
  name: string;
  /** What failed, or the bottleneck. Empty for an outside alert. */
  pipeline: string;
  alert: OutsideAlert | null;
  /** Empty when no one task is to blame. */
  task: string;
  /** Redacted. The first line is the cause; for `late`, what the bottleneck is doing. */
  error: string;
  /** The job's page on its own platform. */
  link: string | null;
  cause: IncidentCause;
  /** The `actorKey` of whoever corrected the cause. */
  causeSetBy: string | null;
  /** Set when a person closed it without a recovery. */
  resolvedBy: string | null;
}

/** What a source has found wrong. It opens an incident, or updates the open one that it belongs to. */
export interface Alert extends Pick<Incident, "error" | "attempts" | "link" | "cause"> {
  source: Incident["kind"];
  labels: Pick<Incident, "pipeline" | "task"> & { team: string | undefined };
  /** The same for every repeat of one problem under the same labels. */
  fingerprint: string;
  outside?: OutsideAlert;
}

export function incidentState({
  resolvedAt,
  acknowledgedAt,
}: Incident): "open" | "acknowledged" | "resolved" {
  return resolvedAt ? "resolved" : acknowledgedAt ? "acknowledged" : "open";
}

/** What its ad hoc runs were about, by their pipeline's `subject`. Empty without one. */
export interface IncidentSubjects {
  subjects: string[];
  unrecoveredSubjects: string[];
  /** The ids of those that are still failed, if every one of them failed at its first attempt. */
  failedOutright: number[];
}

/** An incident with enough of its runs for one line in a list. */
export interface IncidentSummary extends Incident, IncidentSubjects {
  /** How many runs failed, or were the bottleneck. */
  runs: number;
  /** Their partitions, without the empty one. */
  partitions: string[];
  heldPipelines: string[];
  /** While it is open: its runs that are on their way again, and those that could be. */
  rerunning: number;
  rerunnable: number;
  escalatedTo: string[];
}

export interface IncidentRights {
  /** Rerun or mark its runs. */
  mayRerun: boolean;
  /** Acknowledge, annotate or close it, or mute it for everyone. */
  mayHandle: boolean;
  mayUnmute: boolean;
}

/** An incident as one reader stands to it. Where many read along, as in a channel, no right is given and all are offered. */
export interface IncidentView extends Partial<IncidentRights> {
  interest?: "escalated" | "notified" | "affected" | undefined;
  mute?: Mute | undefined;
}

/** Whom a page or message is made for. */
export interface Reader {
  /** Every open incident, by id. */
  incidents: ReadonlyMap<number, IncidentView>;
  /** The ids of those that need the reader, most pressing first. */
  needed: number[];
  mayChange: (pipeline: string) => boolean;
}

type DeadlineRow = Pick<
  Rows["deadlines"],
  "runId" | "task" | "dueAt" | "finishedAt" | "expectedAt" | "fixBy"
>;

/** Stands for all of an incident's deadlines that share its pipeline, partition, task and fate. */
export interface IncidentDeadline extends LabelledRun, DeadlineRow {
  count: number;
  state: "open" | "met" | "missed";
  /** It has been called at risk, though it may be back on track. */
  raised: boolean;
  /** The work is not done, and nothing has taken its place. */
  pending: boolean;
}

/** An incident as its runs stand now. */
export interface IncidentDetail extends Omit<IncidentSummary, "heldPipelines" | "rerunning" | "rerunnable"> {
  owners: string[];
  tags?: string[] | undefined;
  runbook: string | undefined;
  /** The run to look at first. A bottleneck that was never planned has none. */
  run: Run | undefined;
  /** Partitions with no success since they failed. */
  unrecovered: string[];
  /** Runs that are still failed, runs on their way again, and the reruns that have failed in all. */
  failed: number;
  rerunning: number;
  failedReruns: number;
  /** Failed ad hoc runs that a later run has made good. Not in `failed`: a rerun would bring back their old parameters. */
  redone: number;
  lastFailedAt: Date;
  held: { pipeline: string; partition: string }[];
  /** For an outside alert: the work that failed under it and has not recovered, and the work that waits for its hold. */
  stopped?: { failed: PipelinePartition[]; waiting: PipelinePartition[]; waitingRuns: number };
  deadlines: IncidentDeadline[];
  /** This pipeline's incidents in the seven days up to this one, itself included. */
  timesThisWeek: number;
  mutedUntil: Date | undefined;
  recentDeploy?: RecentDeploy | undefined;
}

/** Missed and still not done, or expected to be missed. */
export function isThreatened({ state, pending, raised, expectedAt, dueAt }: IncidentDeadline): boolean {
  return pending && (state === "missed" || (raised && (!expectedAt || expectedAt > dueAt)));
}

/** Those worth showing. With no forecast, only the failure put a deadline at risk, so the risk ends with it. */
export function currentDeadlines({ deadlines, resolvedAt }: IncidentDetail): IncidentDeadline[] {
  return deadlines.filter(({ state, expectedAt }) => !resolvedAt || state !== "open" || expectedAt);
}

/** Something to say in an incident's thread. */
export type News =
  | { kind: "failed" | "failed-again" | "rerun-failed" | "resolved" | "reopened" | "unmuted" }
  | { kind: "fired-again" | "cleared" | "silent" }
  | { kind: "at-risk" | "missed"; deadlines: IncidentDeadline[] }
  | { kind: "escalated"; to: string[] };
