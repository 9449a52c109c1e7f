import type { CodeLocation } from "../../definitions/code-location.ts";
import { messageOf, PermanentError, Refusal } from "../../model/errors.ts";
import { ExactNumber } from "../../model/json.ts";
import { markMissing, missingIn } from "../../model/missing.ts";

// What a worker and its child say to each other. Messages travel in lists, as structured clones.

export type JobMethod = "describe" | "start" | "check" | "cancel" | "nameOf";

export type Work =
  | { kind: "task"; pipeline: string; task: string }
  | { kind: "job"; type: string; method: JobMethod };

/** What the worker needs to know of a job type that it has not imported. */
export interface JobTraits {
  adopts: boolean;
  methods: JobMethod[];
}

/** `at` is what the worker's clock said at the machine's monotonic time `taken`. */
export interface ClockReading {
  at: number;
  taken: number;
  standing: boolean;
}

export interface CallMessage {
  kind: "call";
  id: number;
  work: Work;
  /** The definition file, whose texts an earlier message brought. */
  file: string | undefined;
  /** The context's plain fields, and a job's handle and template scope. */
  values: Packed;
  /** The context's functions that the worker carries out, as paths such as `secrets.get`. A task has the common ones. */
  functions: string[] | undefined;
  /** For a job type, which can ask for text to be redacted. */
  secrets: readonly string[] | undefined;
}

export type ToChild =
  /** `patience` is how long the worker may be silent, in milliseconds, before its leases must have run out. */
  | {
      kind: "serve";
      location: Omit<CodeLocation, "module">;
      embedded: boolean;
      name: string;
      patience: number;
    }
  | { kind: "alive" }
  | { kind: "module"; module: NonNullable<CodeLocation["module"]> }
  /** What is the same in every task's context. */
  | { kind: "common"; settings: Packed; functions: string[] }
  | { kind: "clock"; reading: ClockReading }
  | CallMessage
  | { kind: "abort"; id: number; reason: string }
  /** The call loses its database connections, and gets no more. */
  | { kind: "fence"; id: number }
  | { kind: "answer"; question: number; value?: Packed; error?: SentError; secrets?: readonly string[] };

export interface IdleState {
  /** Timers, sockets or processes are still at work, which another pipeline must not meet. */
  leftovers: boolean;
  residentBytes: number;
}

export type FromChild =
  | { kind: "ready" }
  | { kind: "connected" }
  /** Its last word, once its patience is over. */
  | { kind: "forsaken" }
  | { kind: "done"; id: number; json?: string; error?: SentError; idle?: IdleState }
  /** A function of the context or, without an id, of the embedded database. With a `question`, it wants an answer. */
  | { kind: "invoke"; id?: number; name: string; args: Packed; question?: number }
  | { kind: "output"; id: number | undefined; text: string }
  /** An exception that nothing caught, or `process.exit`. */
  | { kind: "stray"; id: number | undefined; error: SentError };

export const monotonicNow = (): number => Number(process.hrtime.bigint() / 1000n) / 1000;

export function timeBy({ at, taken, standing }: ClockReading): number {
  return standing ? at : at + monotonicNow() - taken;
}

/** A clone keeps Dates but forgets classes, so the places of long numbers and of missing values go along. */
export interface Packed {
  value: unknown;
  exact: string[][];
  missing: [path: string[], key: string, reason: string][];
}

export function pack(value: unknown): Packed {
  const exact: string[][] = [];
  const missing: Packed["missing"] = [];
  const path: string[] = [];
  function visit(item: unknown): void {
    if (typeof item !== "object" || item === null || ArrayBuffer.isView(item)) return;
    if (item instanceof ExactNumber) return void exact.push([...path]);
    for (const each of missingIn(item)) missing.push([[...path], ...each]);
    for (const key of Object.keys(item)) {
      path.push(key);
      visit(item[key as keyof typeof item]);
      path.pop();
    }
  }
  visit(value);
  return { value, exact, missing };
}

export function unpack<Value>(packed: Packed): Value {
  type Node = Record<string, unknown>;
  for (const path of packed.exact) {
    const keys = ["value", ...path];
    const last = keys.pop()!;
    const parent = keys.reduce((node, key) => node[key] as Node, packed as unknown as Node);
    parent[last] = new ExactNumber((parent[last] as ExactNumber).value);
  }
  for (const [path, key, reason] of packed.missing)
    markMissing(
      path.reduce((node, step) => node[step] as Node, packed.value as Node),
      key,
      reason,
    );
  return packed.value as Value;
}

const LONGEST_TEXT = 8 * 1024 * 1024;

/** Far more is left than a log or an error keeps, so a secret that is cut in two here is never shown. */
export function clipped(text: string): string {
  if (text.length <= LONGEST_TEXT) return text;
  return `${text.slice(0, LONGEST_TEXT / 2)}\n…\n${text.slice(-LONGEST_TEXT / 2)}`;
}

export interface SentError {
  type: "permanent" | "refusal" | "other";
  message: string;
  stack: string | undefined;
  /** Such as `code`. */
  details: Record<string, string | number>;
}

export function sendable(error: unknown): SentError {
  const own = error instanceof Error ? Object.entries(error) : [];
  const details = own.filter(([, value]) => typeof value === "string" || typeof value === "number");
  return {
    type: error instanceof PermanentError ? "permanent" : error instanceof Refusal ? "refusal" : "other",
    message: clipped(messageOf(error)),
    stack: error instanceof Error && typeof error.stack === "string" ? clipped(error.stack) : undefined,
    details: Object.fromEntries(
      details.filter(([key, value]) => key !== "message" && `${value}`.length < 10_000),
    ),
  };
}

export function received({ type, message, stack, details }: SentError): Error {
  const error =
    type === "refusal"
      ? new Refusal("invalid", message)
      : new (type === "permanent" ? PermanentError : Error)(message);
  return Object.assign(error, details, { stack });
}
