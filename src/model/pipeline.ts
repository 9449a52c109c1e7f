import type { Json, JsonObject } from "./json.ts";
import { idleTargetsOf } from "./runs/wait.ts";
import type { EscalationStep } from "./escalation.ts";
import type { EnvVar } from "./settings.ts";
import type { OpenDays } from "./calendar/open-days.ts";

// The one definition that YAML and TypeScript both compile to. It is plain JSON, and all durations are milliseconds.

export const PRIORITIES = ["critical", "high", "normal", "low"] as const;
export type Priority = (typeof PRIORITIES)[number];

export interface Pipeline {
  name: string;
  /** A hash of everything else here, the source of code tasks included. */
  version: string;
  /** Absent for `main`; read it with `projectOf`. */
  project?: string | undefined;
  /** Its earlier names. In the catalog, also those that its file no longer lists. */
  formerly?: string[];
  description?: string;
  team?: string;
  tags?: string[];
  owners: string[];
  runbook?: string;
  schedule?: Schedule;
  /** The days of the schedule's calendar. They are here because the scheduler sees only definitions. */
  openDays?: OpenDays;
  period?: "hour" | "day" | "week" | "month" | "quarter" | "year";
  timezone?: string;
  /** As written: a date, or a date and time, read in the pipeline's zone unless it has an offset. */
  start?: string;
  /** Written like `start`. The last time, or the last day, that has slots. */
  end?: string;
  catchup: "all" | "latest" | "none";
  /** The name of the partition set. */
  partitions?: string;
  after: Dependency[];
  /** Names of events that each start an ad hoc run. */
  on: string[];
  sla?: Sla;
  /** For a whole run, from its start. */
  timeout?: number;
  priority: Priority;
  /** Absent: 1 if slotted, 16 if ad hoc. */
  maxActiveRuns?: number;
  /** Whether a slot waits or is skipped while earlier runs fill `maxActiveRuns`. Absent: `wait`. */
  onOverlap?: "wait" | "skip" | "warn";
  /** The task whose output is kept for later runs. */
  cursor?: string;
  /** Absent: `daily`, for each task. */
  warnings?: "daily" | "each";
  onUpstreamRerun: "auto" | "ask" | "stale";
  alerts: AlertRouting;
  /** A template: what an ad hoc run is about, and so which later success recovers its failure. Absent: all its parameters. */
  subject?: string;
  /** A channel that gets a progress message for every run. */
  progress?: string;
  params: Record<string, Param>;
  /** The project's variables that it reads. */
  vars?: JsonObject;
  varsFromEnv?: Record<string, EnvVar>;
  /** Only in the catalog, where these keys have ids for names, and what the team adds. */
  asWritten?: Pick<Pipeline, "owners" | "alerts" | "progress">;
  /** Parents come before their dependants. */
  tasks: TaskDefinition[];
}

/** `calendar` is a name in `signalbox.yml`, and `value` names the times of day in each partition's values. */
export type Schedule = { calendar?: string } & (
  | { cron: string }
  | { businessDay: number; at?: string }
  | { every: number; at?: string }
  | { value: string; before: number }
);

export interface Dependency {
  pipeline: string;
  /** The name in the file, if the parent has been renamed since. */
  writtenAs?: string;
  offset: number;
  last: number;
  fresh?: number;
  /** The window runs from the child's previous slot to its own, whatever the periods. */
  since?: "previous";
  /** Only this task of each parent run is needed. */
  task?: string;
  /** Only this key of the parent is needed. */
  partition?: string;
  /** Only this run of the window is needed. */
  only?: "first" | "last";
  /** How long a run may wait for it. */
  timeout?: number;
  /** What becomes of a run that it would block. Absent: `block`. */
  onFailure?: "block" | "fail";
}

export type Sla = { at: string } | { within: number };

export interface AlertRouting {
  channel?: string;
  email: string[];
  escalate: EscalationStep[];
}

export interface Param {
  /** `json` takes any JSON value. A `secret` is stored encrypted, apart from the other parameters. */
  type: "string" | "number" | "integer" | "boolean" | "date" | "choice" | "secret" | "json";
  required: boolean;
  default?: Json;
  choices?: string[];
  /** A regular expression, which may match anywhere in the text. */
  pattern?: string;
  label?: string;
  description?: string;
}

export interface TaskDefinition {
  name: string;
  label?: string;
  needs: string[];
  /** Input name to the task whose output it carries. Each is also in `needs`. */
  inputs: Record<string, string>;
  /** A code task has the type `function`. Settings may hold templates. */
  job: { type: string; settings: Json };
  env: JsonObject;
  if: "success" | "always" | "failure";
  /** A template. False, null, zero or empty skips the task. */
  when?: string | boolean;
  /** `skip-run`: if `when` does not hold, the run has nothing to do. */
  otherwise?: "skip-task" | "skip-run";
  /** A list, or a template that gives one. Each item runs as a task of its own. */
  forEach?: string | Json[];
  /** A map, also in `needs`, whose items it takes one by one as they end. Its own `forEach` is then an empty list. */
  follows?: string;
  /** The set-ups that it undoes. Each is also in `needs`. */
  cleansUp?: string[];
  onFailure?: "fail" | "warn";
  onRetry?: "ignore" | "warn";
  onPrint?: "ignore" | "warn";
  /** As written, here and in the catalog. Read these two with `ownershipOf`. */
  owners?: string[];
  alerts?: { channel?: string; email?: string[] };
  retries: number;
  /** The first back-off. */
  retryDelay: number;
  maxRetryDelay?: number;
  /** Absent: `exponential`. */
  retryBackoff?: "exponential" | "linear" | "fixed";
  /** Absent: `some`. */
  retryJitter?: "some" | "none" | "full";
  timeout?: number;
  idempotent: boolean;
  concurrency?: number;
  /** A template over the run (never over task outputs). It keys both `concurrency` and `rate`. */
  concurrencyKey?: string;
  pool?: string;
  /** How many of the pool's places the task takes. */
  poolSlots: number;
  rate?: { starts: number; per: number };
  queue: string;
  sla?: Sla;
}

/** A definition indexed so that no transition has to walk all its tasks. */
export interface Graph {
  pipeline: Pipeline;
  tasks: Map<string, TaskDefinition>;
  /** A task's needs. Besides, work waits for its set-up and a clean-up for that work, however far apart they are. */
  waitsFor: Map<string, Set<string>>;
  /** The same, the other way round. */
  dependants: Map<string, string[]>;
  /** By map, the maps that follow it item by item. */
  followers: Map<string, string[]>;
  setUps: Map<string, SetUp>;
  /** By `idle` wait, the tasks below it. A turn ends with its run, so a rerun of any of them waits for a new one. */
  turns: Map<string, string[]>;
  hasSla: boolean;
}

/** A task that others clean up after. Its `users` lie between it and one of those. */
interface SetUp {
  cleanUps: string[];
  users: string[];
}

function addCleanUp({ pipeline, waitsFor, setUps }: Graph, cleanUp: TaskDefinition): void {
  const above = new Set(cleanUp.needs);
  for (const { name, needs } of pipeline.tasks.toReversed())
    if (above.has(name)) for (const need of needs) above.add(need);
  for (const name of cleanUp.cleansUp!) {
    const below = withDescendants(pipeline, (other) => other === name);
    const users = [...below].filter((user) => user !== name && above.has(user));
    const known = setUps.get(name) ?? { cleanUps: [], users: [] };
    setUps.set(name, { cleanUps: [...known.cleanUps, cleanUp.name], users: [...known.users, ...users] });
    for (const user of users) {
      waitsFor.get(user)!.add(name);
      waitsFor.get(cleanUp.name)!.add(user);
    }
  }
}

function addTurn({ pipeline, waitsFor, turns }: Graph, name: string): void {
  const below = [...withDescendants(pipeline, (other) => other === name)].filter((other) => other !== name);
  turns.set(name, below);
  for (const other of below) waitsFor.get(other)!.add(name);
}

const graphs = new WeakMap<Pipeline, Graph>();

export function graphOf(pipeline: Pipeline): Graph {
  const known = graphs.get(pipeline);
  if (known) return known;
  const graph: Graph = {
    pipeline,
    tasks: new Map(),
    waitsFor: new Map(),
    dependants: new Map(),
    followers: new Map(),
    setUps: new Map(),
    turns: new Map(),
    hasSla: pipeline.sla !== undefined,
  };
  for (const task of pipeline.tasks) {
    graph.tasks.set(task.name, task);
    graph.dependants.set(task.name, []);
    graph.waitsFor.set(task.name, new Set(task.needs));
    if (task.cleansUp) addCleanUp(graph, task);
    if (task.follows)
      graph.followers.set(task.follows, [...(graph.followers.get(task.follows) ?? []), task.name]);
    graph.hasSla ||= task.sla !== undefined;
  }
  for (const task of pipeline.tasks) if (idleTargetsOf(task).length > 0) addTurn(graph, task.name);
  for (const [name, needs] of graph.waitsFor)
    for (const need of needs) graph.dependants.get(need)?.push(name);
  graphs.set(pipeline, graph);
  return graph;
}

/** The tasks that pass the test, and every task below them. */
export function withDescendants(pipeline: Pipeline, test: (name: string) => boolean): Set<string> {
  const found = new Set<string>();
  for (const { name, needs } of pipeline.tasks) {
    if (test(name) || needs.some((need) => found.has(need))) found.add(name);
  }
  return found;
}
