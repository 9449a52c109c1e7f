import type { JsonObject } from "./json.ts";
import type { Cadence, Slot } from "./slot.ts";
import type { Rows } from "./rows.ts";

export const OPEN_RUN_STATES = ["scheduled", "waiting", "blocked", "queued", "running"] as const;
export const FINAL_RUN_STATES = ["succeeded", "failed", "cancelled", "skipped"] as const;
export type RunState = (typeof OPEN_RUN_STATES)[number] | (typeof FINAL_RUN_STATES)[number];

export function isFinalRun(state: RunState): boolean {
  return (FINAL_RUN_STATES as readonly RunState[]).includes(state);
}

export function isUnstarted(state: RunState): boolean {
  return state !== "running" && !isFinalRun(state);
}

/** What started the run's current generation. */
export type Origin = "schedule" | "manual" | "event" | "parent" | "rerun" | "backfill";

/**
 * `replaced`: by `catchup: latest`. `missed` and `paused`: by `catchup: none` or `onOverlap`. `marked`: by a person.
 * `before-start`: every parent slot lies before that parent's start. `retired`: its partition or pipeline is gone.
 * `nothing-to-do`: a condition said so, in this run or in all its parents.
 */
export type SkipKind =
  | "replaced"
  | "missed"
  | "paused"
  | "marked"
  | "before-start"
  | "retired"
  | "nothing-to-do";

/** A row of `runs`. The fields named here are only narrowed or explained; `rows.ts` has the rest. */
export interface Run extends Omit<Rows["runs"], "stalePending"> {
  /** Empty when the pipeline is not partitioned. */
  partition: string;
  /** The definition it started with; the newest until then. */
  version: string;
  /** The deployed release whose files it started with. Null before that, and where its files are the folder given to `start`. */
  release: number | null;
  /** Null for an ad hoc run, as are `slotKey`, `cadence`, `periodStart` and `periodEnd`. */
  slot: Date | null;
  cadence: Cadence | null;
  /** The slot's date in `zone`; for an ad hoc run, the date it was triggered. */
  date: string;
  state: RunState;
  /** An index into `PRIORITIES`, after inheritance: lower goes first. */
  priority: number;
  origin: Origin;
  /** The `actorKey` of whoever asked for this generation. */
  startedBy: string | null;
  params: JsonObject;
  /** Runs of one rerun, backfill or batch share a group, and so one progress message. */
  groupId: string | null;
  /** Someone follows its progress, so its task changes are recorded too. */
  watched: boolean;
  /** A parent or an event that it read has changed since. */
  stale: boolean;
  /** Someone left it out of a rerun before it had started. It stays blocked until someone releases it. */
  held: boolean;
  /** It ran without some parent slots, which lay before their start or were waived. */
  partial: boolean;
  /** One line on why it waits, or why it ended as it did. */
  reason: string | null;
  skip: SkipKind | null;
  /** For a `replaced` run: the run that took its place, which a later one may have replaced in turn. */
  replacedBy: number | null;
  /** The key of the limit or pause that a queued run waits for. */
  parkedOn: string | null;
  /** One parent that it still waits for. Only that parent's success wakes it, which keeps a large join cheap. */
  awaits: string | null;
  /** How it will end once the work in flight has really stopped. */
  stopping: "cancelled" | "skipped" | "succeeded" | "failed" | "rerun" | null;
  /** While it stops for a rerun: the task to rerun from; `*` for all, null for those that did not succeed. */
  rerunFrom: string | null;
  /** Tasks that are queued, retrying or at work, as opposed to waiting for something outside. */
  busyTasks: number;
  /** It runs, but only waits for events or people, so it has given up its place under `maxActiveRuns`. */
  resting: boolean;
  /** While it runs: when its `timeout` stops it. Before that: when it gives up on a parent. */
  timeoutAt: Date | null;
  /** The SLA's deadline. */
  deadline: Date | null;
  /** When it first succeeded, in any generation: a later rerun neither meets nor misses the deadline again. */
  succeededAt: Date | null;
  /** When this generation had its slot and parents, and joined the queue. Until then, when a timed wait for them began. */
  readyAt: Date | null;
}

export type PipelinePartition = Pick<Run, "pipeline" | "partition">;

type EdgeRow = Rows["edges"];

/** One run's dependency on another. Scheduling, `why`, reruns, staleness and forecasts all walk these. */
export interface Edge extends EdgeRow {
  /** Null until the parent run exists; for a `fresh` edge, until one has satisfied it. */
  parentId: number | null;
  /** The parent's generation that the child read. */
  readGeneration: number | null;
}

export function idsOf(rows: { id: number }[]): number[] {
  return rows.map((row) => row.id);
}

/** The pipelines of some runs or the like, each once, in order. */
export function pipelinesOf(items: { pipeline: string }[]): string[] {
  return [...new Set(items.map(({ pipeline }) => pipeline))];
}

/** The slot that a run stands for; undefined if it is ad hoc. */
export function slotOf(run: Run): Slot | undefined {
  const { slot: at, slotKey: key, cadence, periodStart: start, periodEnd: end, date, zone } = run;
  if (!at || !key || !cadence || !start || !end) return undefined;
  const periodDate = cadence === "intraday" || cadence === "day" ? date : key.slice(1).padEnd(10, "-01");
  return { at, key, date, zone, cadence, period: { date: periodDate, start, end } };
}

export const OVERLAPPED = "Skipped: an earlier run was still going";
export const TIMED_OUT = "The run timed out";
/** As `rerunFrom`: every task runs again. */
export const WHOLE_RUN = "*";

export const UNSTARTABLE = "It could not start:";

/** It failed at once over invalid parameters, and so has only the defaults. */
export function lacksParams(run: Run): boolean {
  return run.state === "failed" && run.reason !== null && run.reason.startsWith(UNSTARTABLE);
}

const GAVE_UP = /^(It needs .+, which did not succeed|Timed out after .+ waiting for .+)\.$/;

/** Whether a run's reason says that it failed, without starting, by the `timeout` or `onFailure` of an `after`. */
export function gaveUpOnParent(reason: string | null): boolean {
  return GAVE_UP.test(reason ?? "");
}
