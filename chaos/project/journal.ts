import { appendFileSync, openSync } from "node:fs";
import { join } from "node:path";

/** What a task says of itself as it begins. */
export interface Beginning {
  /** Names this one execution. It is also the task's output, so dependants can say whose result they were given. */
  id: string;
  /** The worker's. */
  pid: number;
  /** That of the process which runs the code. */
  child: number;
  pipeline: string;
  partition: string;
  slot: string | null;
  ticket: string | undefined;
  customer: string | undefined;
  run: number;
  generation: number;
  task: string;
  attempt: number;
  inputs: Record<string, unknown>;
  item: unknown;
  began: number;
}

export type Entry =
  | Beginning
  | { id: string; ended: number; threw: boolean }
  | { id: string; saved: number }
  | { id: string; alive: number };

/** Milliseconds on the machine's monotonic clock, which every process shares and no skew touches. */
export function moment(): number {
  return Number(process.hrtime.bigint() / 1000n) / 1000;
}

let file: number | undefined;

/** Straight to a file of this process's own, so that neither SIGKILL nor a fault in Signalbox can lose or alter it. */
export function record(entry: Entry): void {
  file ??= openSync(join(process.env.CHAOS_JOURNAL!, `${process.pid}.jsonl`), "a");
  appendFileSync(file, `${JSON.stringify(entry)}\n`);
}
