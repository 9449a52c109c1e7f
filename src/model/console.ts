// What the console's pages are sent. The browser code imports these types too. Times are epoch milliseconds.
import type { RunState } from "./run.ts";
import type { Progress, TaskState } from "./task.ts";

export const FLAGS = ["failed", "blocked", "late", "at_risk", "stale", "paused"] as const;
export type Flag = (typeof FLAGS)[number];

/** Some runs by state, without the zeros. `stale`, `late` and `paused` come on top of a state. */
export type Counts = Partial<Record<RunState | Flag, number>>;

const MOST_TELLING_FIRST = [
  "failed",
  "blocked",
  "running",
  "queued",
  "waiting",
  "cancelled",
  "succeeded",
  "paused",
  "skipped",
  "scheduled",
] as const;

export type ShownState = (typeof MOST_TELLING_FIRST)[number] | "none";

/** The one state that stands for several runs. */
export function stateOf(counts: Counts): ShownState {
  return MOST_TELLING_FIRST.find((state) => counts[state]) ?? "none";
}

/** Long lists are sent in blocks of this many rows. */
export const BLOCK = 50;

export type Filters = Partial<Record<"q" | "team" | "tag" | "project" | "partition" | "show", string>>;

export interface Session {
  name: string;
  /** Whether a preview can be sent to them, which takes a person in Slack. */
  inSlack: boolean;
  now: number;
  environment: string | null;
  partitionWord: string;
  extensions: { name: string; title: string }[];
}

/** What someone who is not signed in is told. */
export interface SignInHelp {
  command: string;
  /** In `demo` and `dev`, a button signs in. */
  oneClick: boolean;
}

export interface Listed {
  name: string;
  team: string | null;
  flags: Flag[];
}

export interface ShownIncident {
  id: number;
  kind: string;
  name: string;
  /** Null for an outside alert. */
  pipeline: string | null;
  link: string | null;
  text: string;
  openedAt: number;
  acknowledged: boolean;
  holdsUp: string[];
}

export interface ShownRun {
  id: number;
  pipeline: string;
  /** Such as "5 Mar 23:00, eu", in the run's own zone. */
  label: string;
  state: RunState;
  stale: boolean;
  late: boolean;
  generation: number;
  reason: string | null;
  /** Its slot, or when it was asked for. */
  at: number;
  startedAt: number | null;
  finishedAt: number | null;
  deadline: number | null;
}

export type Stretch = [from: number, until: number];

export interface Bar extends ShownRun {
  /** Null once it has ended, while it is stuck, and with no history to go by. */
  forecast: Stretch | null;
}

export interface Bucket {
  at: number;
  counts: Counts;
}

export interface Lane {
  /** When each slot's work is usually done. */
  expected: Stretch[];
  bars: Bar[];
  /** Half hours, in place of bars where there are too many runs to draw. */
  buckets: Bucket[];
}

export interface ShownTask {
  name: string;
  label: string;
  state: TaskState;
  needs: string[];
  attempts: number;
  warned: boolean;
  startedAt: number | null;
  finishedAt: number | null;
  error: string | null;
  link: string | null;
  /** The start of its JSON. */
  output: string | null;
  progress: Progress | null;
  waitingFor: string | null;
  items: Partial<Record<TaskState, number>> | null;
}

export interface ShownAttempt {
  task: string;
  attempt: number;
  error: string;
  startedAt: number | null;
  finishedAt: number;
}

export interface Cause {
  text: string;
  runId: number | null;
  until: number | null;
  causes: Cause[];
}

export interface RunPage {
  /** In the generation that was asked for. */
  run: ShownRun;
  date: string;
  generations: { generation: number; state: RunState }[];
  origin: string;
  startedBy: string | null;
  params: [name: string, json: string][];
  why: Cause[];
  tasks: ShownTask[];
  failedAttempts: ShownAttempt[];
}

export interface PipelinePage {
  name: string;
  description: string | null;
  team: string | null;
  tags: string[];
  owners: string[];
  runbook: string | null;
  /** The browser puts `cron` into words, and `schedule` follows it. */
  cron: string | null;
  schedule: string;
  timezone: string | null;
  deadline: string | null;
  project: string;
  release: { id: number; at: number; by: string } | null;
  pauses: { by: string; reason: string | null; until: number | null }[];
  reads: { name: string; how: string }[];
  feeds: string[];
  tasks: { name: string; label: string; type: string; needs: string[] }[];
  /** Newest first. */
  runs: ShownRun[];
  next: ShownRun | null;
  usualDuration: number | null;
}

export const LOG_BLOCK = 200;

export type LogAsked = { run: number; task: string; generation?: number; attempt?: number };

export interface ShownLog extends Record<
  "generation" | "attempt" | "attempts" | "bytes" | "lineCount",
  number
> {
  task: string;
  item: string | null;
  running: boolean;
  error: string | null;
}

export interface Matches {
  lines: number[];
  more: boolean;
}

type Day = Filters & { date: string; zone: string };

/** Each view by its name: what it is asked, and what it answers. An extension adds its own. */
export interface Views {
  choices: [object, Record<"team" | "tag" | "project" | "partition", string[]>];
  overview: [
    Filters,
    { today: string; total: number; all: number; flags: Record<Flag, number>; incidents: ShownIncident[] },
  ];
  grid: [Filters & { to: string; days: number; from: number }, (Listed & { cells: Counts[] })[]];
  day: [
    { pipeline: string; date: string; partition?: string; hour?: number },
    { zone: string; hours: Bucket[]; runs: ShownRun[]; more: boolean },
  ];
  today: [Day, { day: Stretch; total: number; counts: Counts; toCome: number; pressing: number | null }];
  lanes: [Day & { from: number }, (Listed & Lane)[]];
  path: [{ run: number }, Bar[]];
  lineage: [object, { revision: number; nodes: { name: string; team: string | null; needs: string[] }[] }];
  /** In the order of that revision's nodes. */
  states: [{ date: string }, { revision: number; states: ShownState[] }];
  pipeline: [{ name: string; partition?: string; limit: number }, PipelinePage];
  run: [{ id: number; generation?: number }, RunPage];
  log: [LogAsked, ShownLog];
  lines: [LogAsked & { from: number }, string[]];
  items: [{ run: number; task: string; from: number; state?: string }, ShownTask[]];
}
