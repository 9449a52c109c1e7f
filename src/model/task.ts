import type { Json } from "./json.ts";
import type { Rows } from "./rows.ts";
import type { Run } from "./run.ts";
import type { ItemCounts } from "./runs/items.ts";

export const FINAL_TASK_STATES = ["succeeded", "failed", "upstream_failed", "cancelled", "skipped"] as const;
export type TaskState = "pending" | "queued" | "running" | "retrying" | (typeof FINAL_TASK_STATES)[number];

export function isFinalTask(state: TaskState): boolean {
  return (FINAL_TASK_STATES as readonly TaskState[]).includes(state);
}

export interface TaskRef {
  runId: number;
  name: string;
}

/** Pools, concurrency, rates, active runs and pauses all compile to this. */
export interface Limit {
  key: string;
  capacity: number;
  /** Places taken at once; 1 if absent. */
  weight?: number;
  /** For a rate: a place comes free this many milliseconds after the start, whenever the work ends. */
  window?: number;
  /** For a pause: when it ends by itself. */
  until?: Date;
}

export interface Progress {
  done?: number;
  total?: number;
  text?: string;
}

/** Columns that are large or that workers write by themselves. The scheduler's rules never see them. */
type NotLoaded =
  | "output"
  | "progress"
  | "checkpoint"
  | "item"
  | `sealed${"Output" | "Checkpoint" | "Handle" | "Item"}`
  | "leaseUntil";

/** A task's row exists once its run has started. It holds the current generation; `generations` holds earlier ones. */
export interface Task extends Omit<Rows["tasks"], NotLoaded | "holds"> {
  state: TaskState;
  /** Attempts begun in this generation. */
  attempts: number;
  /** Attempts that used up a retry. */
  failures: number;
  /** The real time of the attempt's start. It keeps the attempt's key unique when a restored database reuses run ids. */
  keySuffix: string;
  /** What the tasks that it needs have come to so far. Each of these values gives way to those after it. */
  upstream: "skipped" | "succeeded" | "nothing-to-do" | "failed";
  /** Its `when` has held. For a map that others follow: it has listed its items. */
  passed: boolean;
  /** It failed, and `onFailure: warn` lets the run go on. */
  warned: boolean;
  /** The key of the limit or pause that a queued task waits for. */
  parkedOn: string | null;
  holds: Limit[];
  /** Rises each time the task is offered to workers. A worker's writes carry it, and are refused once it is old. */
  turn: number;
  /** Real time. Set while the task is on offer and no worker has taken it. */
  offeredAt: Date | null;
  /** The next retry, remote check or timeout. */
  dueAt: Date | null;
  /** Why the work in flight must stop. */
  stop: "cancel" | "timeout" | null;
  /** What a remote job or a wait is checked by. */
  handle: Json;
  /** It waits for an event, a person or an observed job, and holds no place. */
  waits: boolean;
  /** What a running task without a worker waits for, in words. */
  waitingFor: string | null;
  /** A key that `nudge` wakes it by. */
  wakeOn: string | null;
  /** The job's page on its own platform. */
  link: string | null;
  /** Redacted. The first line is the cause. */
  error: string | null;
  /** Of the latest attempt. */
  startedAt: Date | null;
}

export function isBusy({ state, waits }: Task): boolean {
  return state === "queued" || state === "retrying" || (state === "running" && !waits);
}

/** A task with the larger values that transitions never load. */
export interface TaskDetail extends Task {
  output: Json;
  progress: Progress | null;
  /** For a map that has listed its items. */
  items?: ItemCounts | undefined;
}

/** What later tasks can read of one that has ended. */
export interface TaskOutcome<Output = Json> {
  state: TaskState;
  output: Output | null;
  error: string | null;
}

export interface ItemDetail extends TaskDetail {
  item: Json;
}

/** In a task's `waitingFor` while the platform refuses to stop its job. */
export const STOP_REFUSED = "It may still be running";

export const NOTHING_IN_FLIGHT = {
  parkedOn: null,
  offeredAt: null,
  worker: null,
  dueAt: null,
  timeoutAt: null,
  stop: null,
  handle: null,
  waits: false,
  waitingFor: null,
  wakeOn: null,
} satisfies Partial<Task>;

export function pendingTask(run: Run, name: string, queue: string, turn = 0): Task {
  return {
    runId: run.id,
    name,
    state: "pending",
    priority: run.priority,
    queue,
    attempts: 0,
    failures: 0,
    keySuffix: "",
    unmetNeeds: 0,
    upstream: "succeeded",
    passed: false,
    warned: false,
    holds: [],
    turn,
    ...NOTHING_IN_FLIGHT,
    link: null,
    error: null,
    readyAt: null,
    startedAt: null,
    finishedAt: null,
  };
}

export type Decision = "approved" | "rejected";
type ApprovalRow = Rows["approvals"];

/** One attempt's question to named people. */
export interface Approval extends ApprovalRow {
  /** The attempt's key. */
  key: string;
  /** Slack user and user-group ids. */
  approvers: string[];
  /** Where it was posted: a channel, or the approvers themselves. */
  recipients: string[];
  /** An `actorKey`. */
  decidedBy: string | null;
}

/** Begins a line that Signalbox adds to the log of a task which can print, so that it is not taken for the task's own. */
export const OWN_NOTE = "[signalbox] ";
