import type { CodeLocation } from "../../definitions/code-location.ts";
import type { Stopper } from "../worker/stopper.ts";
import type { TaskFacts } from "../worker/task-context.ts";
import type { Turn } from "../worker/turn.ts";
import type { Work } from "./messages.ts";

/** One function of a project's code, to be run in a child. */
export interface Call {
  location: CodeLocation;
  work: Work;
  turn: Turn;
  /** As the code would get it in this process. */
  context: () => object;
  /** A task's function needs only these values at first, so its `context` is seldom made. */
  task?: { facts: TaskFacts; settings: unknown };
  /** What a job type's method needs besides. */
  job?: { handle: unknown; scope: object };
  /** Asks the code to stop. If it does not, its process is killed. */
  stopper: Stopper;
  /** With what it returned, as JSON. */
  resolve: (json: string | undefined) => void;
  reject: (error: unknown) => void;
}

/** The child makes these for itself. */
const MADE_THERE = new Set(["signal", "db", "sql", "now", "services", "redact", "log", "write"]);
/** These hold functions. */
const GROUPS = new Set(["secrets", "partitions", "checkpoint"]);

type Fields = Record<string, unknown>;

/** Parts a context into the data that is sent, and the paths of the functions that stay here. */
export function splitContext(context: object): { data: Fields; functions: string[] } {
  const functions: string[] = [];
  function dataOf(fields: object, prefix: string): Fields {
    const data: Fields = {};
    for (const [key, value] of Object.entries(fields) as [string, unknown][]) {
      if (MADE_THERE.has(prefix + key)) continue;
      if (typeof value === "function") functions.push(prefix + key);
      else data[key] = GROUPS.has(prefix + key) ? dataOf(value as object, `${key}.`) : value;
    }
    return data;
  }
  return { data: dataOf(context, ""), functions };
}

export function invoke(context: object, path: string, args: unknown[]): unknown {
  const found = path.split(".").reduce<unknown>((parent, key) => (parent as Fields)[key], context);
  return (found as (...args: unknown[]) => unknown)(...args);
}
