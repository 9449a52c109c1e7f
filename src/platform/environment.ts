import { parseDuration } from "../model/calendar/typed-dates.ts";
import { SECOND } from "../model/clock.ts";
import { Refusal } from "../model/errors.ts";

export const DEFAULT_PORT = 3000;

export type Environment = Readonly<Record<string, string | undefined>>;

export interface Tuning {
  /** A dead worker's tasks are taken over within this many milliseconds. */
  lease: number;
  /** How long attempts in flight may go on after SIGTERM. */
  drain: number;
  concurrency: number;
  /** The MiB that each process for a project's code may use. */
  codeMemory: number;
  queues: string[];
}

function duration(env: Environment, name: string, fallback: number, least: number): number {
  const text = env[name];
  const value = text ? parseDuration(text) : fallback;
  if (value !== undefined && value >= least) return value;
  throw new Refusal(
    "invalid",
    `${name} must be a duration of at least ${least / SECOND}s, such as 30s or 5m; it is "${text}".`,
  );
}

function wholeNumber(env: Environment, name: string, fallback: number, least: number): number {
  const value = Number(env[name] || fallback);
  if (Number.isInteger(value) && value >= least) return value;
  throw new Refusal("invalid", `${name} must be a whole number from ${least}; it is "${env[name]}".`);
}

export function tuningOf(env: Environment, embedded: boolean): Tuning {
  return {
    lease: duration(env, "SIGNALBOX_LEASE", 30 * SECOND, 2 * SECOND),
    drain: duration(env, "SIGNALBOX_DRAIN", embedded ? 2 * SECOND : Infinity, 0),
    concurrency: wholeNumber(env, "SIGNALBOX_CONCURRENCY", 64, 1),
    codeMemory: wholeNumber(env, "SIGNALBOX_CODE_MEMORY", 2048, 256),
    queues: (env.SIGNALBOX_QUEUES || (embedded ? "*" : "default")).split(/[\s,]+/).filter(Boolean),
  };
}

export function required(env: Environment, name: string, example: string): string {
  const value = env[name];
  if (value) return value;
  throw new Refusal(
    "invalid",
    `${name} is not set. It looks like ${example}. To try Signalbox without servers, run "signalbox dev".`,
  );
}
