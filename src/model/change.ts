import type { Origin, Run, RunState } from "./run.ts";
import type { TaskState } from "./task.ts";

// What a transition records of itself, in its own transaction. Times are epoch milliseconds.

interface ChangeBase extends Pick<Run, "pipeline" | "partition" | "generation" | "watched"> {
  at: number;
  runId: number;
}

/** A run was created or changed state. Within one transaction only the state it ended in is recorded. */
export interface RunChange extends ChangeBase {
  kind: "run";
  state: RunState;
  /** Null for a new run. */
  previous: RunState | null;
  origin: Origin;
  /** The run, or one of its tasks, has an SLA. */
  hasSla: boolean;
  /** On starting: how long after its slot or trigger. On finishing: how long it ran. */
  elapsed?: number;
}

/** A task started an attempt, was told to retry, or ended; or its progress, link or wait moved. */
export interface TaskChange extends ChangeBase {
  kind: "task";
  /** As it is defined, so an item's change has the name of its map. */
  task: string;
  /** Of an item. */
  index?: number | undefined;
  state: TaskState;
  what: "started" | "ended" | "progress";
  attempt: number;
  /** On `started`: the wait since it was ready. On `ended`: the attempt's length. */
  elapsed?: number;
  /** The attempt ended because its worker was lost. */
  lost?: boolean;
  /** The task has `onPrint: warn`. */
  tellsPrints?: true | undefined;
  hasSla: boolean;
}

export type Change = RunChange | TaskChange;

/** A reader of changes. It gets its own copy of those it wants, and claims them at its own pace. */
export interface ChangeReader {
  /** Also the name of the duty that reads them. */
  name: string;
  wants(change: Change): boolean;
  /** Wake the duty after the commit. False for one that comes by on its own timer. */
  urgent: boolean;
}

export function runIdsOf(changes: Change[], wanted: (change: Change) => boolean = () => true): number[] {
  return [...new Set(changes.filter(wanted).map(({ runId }) => runId))];
}
