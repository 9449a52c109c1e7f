import type { Knex } from "knex";
import type { Json, JsonObject } from "../model/json.ts";
import type { PartitionEdit, Partition } from "../model/partition.ts";
import type { Settings } from "../model/settings.ts";
import type { Progress, TaskOutcome, TaskState } from "../model/task.ts";
import type { Database } from "../platform/storage/database.ts";
import type { RunScope } from "../model/runs/scope.ts";

/** What a task is handed for one attempt. */
export interface TaskContext<Inputs = Record<string, Json>, Params = JsonObject> extends Omit<
  RunScope,
  "params"
> {
  run: { id: number; pipeline: string; generation: number; startedBy: string | null };
  /** For an item of a map, as in `load[3]`. */
  task: string;
  /** With `forEach`: the item, and its place in the list from 0. */
  item?: Json;
  index?: number;
  /** With `follows`: how the same item of that map ended. */
  followed?: TaskOutcome;
  /** What the pipeline's `cursor` task gave in its last good run for this partition. Null until then. */
  cursor: Json;
  /** The state of another task of this run. It is final only for one that this task needs. */
  stateOf: (task: string | { name: string }) => Promise<TaskState>;
  /** False if the pipeline's next slot had come when this attempt began, as in a backfill. */
  isLatest: boolean;
  /** From 1, within the generation. */
  attempt: number;
  /** Secret parameters are here in clear text, and are redacted from everything the task writes. */
  params: Params;
  inputs: Inputs;
  /** For a run started by an ad hoc parent's success. */
  parent: { pipeline: string; params: JsonObject; tasks: Record<string, { output: Json }> } | null;
  log: (line: string) => void;
  /** Shown in the progress message; the last text stays as the task's summary. Cheap: only the newest is stored. */
  progress: (progress: Progress | string) => void;
  /** Survives retries and a rerun from the failed task. `save` rejects once the attempt has lost its lease. */
  checkpoint: { value: Json | undefined; save(value: Json): Promise<void> };
  /** Aborted on cancel, timeout or a lost lease. */
  signal: AbortSignal;
  secrets: TaskSecrets;
  partitions: TaskPartitions;
  /** Signalbox's own database, as a knex instance and as plain SQL. */
  db: Knex;
  sql: Database;
  settings: Settings;
  now: () => Date;
  /** Says that data of this run's pipeline and partition changed for [from, to): what read it becomes stale. */
  markStale: (window: { from: Date; to: Date }, reason: string) => Promise<void>;
}

export interface TaskSecrets {
  /** Read afresh, and redacted from then on. */
  get(name: string): Promise<string | undefined>;
  set(name: string, value: string): Promise<void>;
  /** Redacts a value obtained elsewhere, such as a short-lived token. */
  hide: (value: string) => void;
}

export interface TaskPartitions {
  get(set: string, key: string): Promise<Partition | undefined>;
  put(set: string, key: string, edit: PartitionEdit): Promise<Partition>;
}

export type TaskFunction<Inputs = Record<string, Json>, Params = JsonObject, Output = unknown> = (
  context: TaskContext<Inputs, Params>,
) => Output | Promise<Output>;
