import { parseDuration } from "../model/calendar/typed-dates.ts";
import { SECOND } from "../model/clock.ts";
import { Refusal } from "../model/errors.ts";

export type Environment = Readonly<Record<string, string | undefined>>;

export interface Tuning {
  /** A dead worker's tasks are taken over within this many milliseconds. */
  lease: number;
  /** How long attempts in flight may go on after SIGTERM. */
  drain: number;
  concurrency: number;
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

export function tuningOf(env: Environment, embedded: boolean): Tuning {
  const concurrency = Number(env.SIGNALBOX_CONCURRENCY || 64);
  if (!Number.isInteger(concurrency) || concurrency < 1) {
    throw new Refusal(
      "invalid",
      `SIGNALBOX_CONCURRENCY must be a whole number from 1; it is "${env.SIGNALBOX_CONCURRENCY}".`,
    );
  }
  return {
    lease: duration(env, "SIGNALBOX_LEASE", 30 * SECOND, 2 * SECOND),
    drain: duration(env, "SIGNALBOX_DRAIN", embedded ? 2 * SECOND : Infinity, 0),
    concurrency,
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
