import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import type { Run } from "../src/model/run.ts";
import type { Fault } from "./faults.ts";
import type { Load } from "./load.ts";
import type { Span } from "./lock-watch.ts";
import type { RemoteJob } from "./platform.ts";
import type { Beginning, Entry } from "./project/journal.ts";
import { namesOf, outputOf, SHAPES } from "./project/shapes.ts";

/** One execution of a task, as the task itself told it. */
export interface Execution extends Beginning {
  ended?: number;
  threw?: boolean;
  /** When it asked for each checkpoint that was accepted. */
  saves: number[];
  /** The last sign of life from code that never stops. */
  alive?: number;
}

export type StoredRun = Pick<
  Run,
  "id" | "pipeline" | "partition" | "slot" | "state" | "generation" | "reason"
>;

export interface StoredTask {
  state: string;
  attempts: number;
  startedAt: Date | null;
  output: unknown;
  error: string | null;
}

export interface Told {
  /** What Signalbox says, to be held against the rest. */
  runs: Map<number, StoredRun>;
  inIncident: Set<number>;
  /** The messages in the alert channel, as JSON. */
  alerts: string[];
}

/** Everything that the checks look at, as plain data. Times without a date are those of `moment`. */
export interface Evidence extends Told {
  load: Pick<Load, "accepted" | "regions" | "rerun" | "problems">;
  faults: Fault[];
  /** In the order they began. */
  executions: Execution[];
  /** The executions of each task in each generation, by attempt. See `taskKey`. */
  attempts: Map<string, Execution[]>;
  /** By run and name. */
  tasks: Map<string, StoredTask>;
  failures: { runId: number; task: string; attempt: number; error: string }[];
  jobs: RemoteJob[];
  trips: { city: string; stored: number; expected: number }[];
  lockHolds: Span[];
  orphans: number[];
  badEnds: string[];
  secrets: Record<string, string>;
  /** Where no secret may be. */
  places: Record<string, string | Buffer>;
  firstMinute: Date;
  firstDay: Date;
  /** Slots up to here must have run. */
  cutoff: Date;
  /** By then, all that was asked for had ended. */
  restedAt: number;
  /** Added to a moment, it gives the time of day. */
  epoch: number;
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

export function indexed(executions: Execution[]): Pick<Evidence, "executions" | "attempts"> {
  const attempts = grouped(executions, (execution) => taskKey(execution, execution.task));
  for (const list of attempts.values()) list.sort((a, b) => a.attempt - b.attempt);
  return { executions, attempts };
}

/** In the run's last generation. */
export function executionsOf(
  { attempts }: Evidence,
  { id, generation }: StoredRun,
  task: string,
): Execution[] {
  return attempts.get(taskKey({ run: id, generation }, task)) ?? [];
}

/** What a task's output must be, going by the last executions of its code. */
export function outputFor(
  { attempts }: Evidence,
  run: Pick<Execution, "run" | "generation" | "pipeline">,
  task: string,
): unknown {
  const shape = SHAPES[run.pipeline]!.tasks[task]!;
  const outputs = namesOf(task, shape).map((name) =>
    outputOf(shape, attempts.get(taskKey(run, name))?.at(-1)?.id ?? "nobody's"),
  );
  return shape.flow?.forEach ? outputs : (outputs[0] ?? null);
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
      fault.pid === execution.pid && fault.from <= until && execution.began <= fault.to + lasts(fault),
  );
}
