import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import type { Run } from "../src/model/run.ts";
import type { Cluster } from "./cluster.ts";
import type { Fault } from "./faults.ts";
import type { Load } from "./load.ts";
import type { Beginning, Entry } from "./project/journal.ts";

/** One execution of a task, as the task itself told it. */
export interface Execution extends Beginning {
  ended?: number;
  threw?: boolean;
  /** When it asked for each checkpoint that was accepted. */
  saves: number[];
}

export type StoredRun = Pick<
  Run,
  "id" | "pipeline" | "partition" | "slot" | "state" | "generation" | "reason"
>;

export interface Evidence {
  cluster: Cluster;
  load: Load;
  faults: Fault[];
  /** In the order they began. */
  executions: Execution[];
  /** The executions of each task in each generation, by attempt. See `taskKey`. */
  attempts: Map<string, Execution[]>;
  /** What Signalbox says, to be held against the rest. */
  runs: Map<number, StoredRun>;
  /** Slots up to here must have run. */
  cutoff: Date;
}

export function taskKey({ run, generation }: Pick<Execution, "run" | "generation">, task: string): string {
  return `run ${run} generation ${generation} ${task}`;
}

export function grouped<Item>(
  items: Iterable<Item>,
  keyOf: (item: Item) => string | undefined,
): Map<string, Item[]> {
  const groups = new Map<string, Item[]>();
  for (const item of items) {
    const key = keyOf(item);
    if (key !== undefined && !groups.get(key)?.push(item)) groups.set(key, [item]);
  }
  return groups;
}

export function readJournal(dir: string): Execution[] {
  const executions = new Map<string, Execution>();
  for (const file of readdirSync(dir).filter((name) => name.endsWith(".jsonl"))) {
    for (const line of readFileSync(join(dir, file), "utf8").split("\n").slice(0, -1)) {
      const entry: Entry = JSON.parse(line);
      if ("began" in entry) executions.set(entry.id, { ...entry, saves: [] });
      else if ("saved" in entry) executions.get(entry.id)!.saves.push(entry.saved);
      else Object.assign(executions.get(entry.id)!, entry);
    }
  }
  return [...executions.values()].sort((a, b) => a.began - b.began);
}

export async function gatherEvidence(
  cluster: Cluster,
  load: Load,
  faults: Fault[],
  cutoff: Date,
): Promise<Evidence> {
  const runs = await cluster.sql.query<StoredRun>(
    "select id, pipeline, partition, slot, state, generation, reason from runs",
  );
  const executions = readJournal(cluster.journal);
  const attempts = grouped(executions, (execution) => taskKey(execution, execution.task));
  for (const list of attempts.values()) list.sort((a, b) => a.attempt - b.attempt);
  return {
    cluster,
    load,
    faults,
    executions,
    attempts,
    runs: new Map(runs.map((run) => [run.id, run])),
    cutoff,
  };
}

/**
 * The fault, if any, that took this execution's worker away from Postgres. Only such a fault may cost an attempt its
 * lease, and from then on the attempt no longer counts towards limits.
 */
export function displacement(
  { faults }: Evidence,
  execution: Execution,
  next?: Execution,
): Fault | undefined {
  // A task claimed just before a freeze begins just after it.
  const LATE_START = 2000;
  // A silent connection is a fault until its owner gives up on it.
  const SILENCE = 30_000;
  const lasts = (fault: Fault): number =>
    fault.name === "Postgres connections silent" ? SILENCE : LATE_START;
  const until = next?.began ?? Infinity;
  return faults.find(
    (fault) =>
      fault.pid === execution.pid &&
      fault.name !== "Redis connections silent" &&
      fault.from <= until &&
      execution.began <= fault.to + lasts(fault),
  );
}
