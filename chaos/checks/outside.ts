import { SECOND } from "../../src/model/clock.ts";
import type { Evidence, Told } from "../evidence.ts";

/** The promise is 5 s. The rest is for a busy machine. */
const LONGEST_HOLD = 8 * SECOND;
/** After Postgres is back, the others have yet to connect and look. */
const RECONNECTING = 3 * SECOND;

export function* noOrphans({ orphans }: Evidence): Generator<string> {
  for (const pid of orphans) yield `process ${pid} outlived its task or its worker`;
}

export function noCrashes({ badEnds }: Evidence): string[] {
  return badEnds;
}

export function* locksAreFreed({ lockHolds, faults }: Evidence): Generator<string> {
  const outages = faults.filter(({ name, pid }) => name.startsWith("Postgres") && pid === undefined);
  for (const { began, ended } of lockHolds) {
    const excused = outages
      .map(({ from, to }) => Math.max(0, Math.min(ended, to + RECONNECTING) - Math.max(began, from)))
      .reduce((sum, overlap) => sum + overlap, 0);
    if (ended - began - excused > LONGEST_HOLD)
      yield `a silent process held the scheduler's lock for ${((ended - began) / SECOND).toFixed(0)} s`;
  }
}

/** By what stands in the sandbox's alert channel. Failures of one pipeline may share a message. */
export function* everythingIsTold({ runs, alerts, inIncident }: Told): Generator<string> {
  const told = (pipeline: string, words: RegExp): boolean =>
    alerts.some((text) => new RegExp(`\\b${pipeline}\\b`).test(text) && words.test(text));
  for (const { id, pipeline, state } of runs.values()) {
    if (state === "failed" && !(told(pipeline, /failed|recovered/) && inIncident.has(id))) {
      yield `Slack was not told that ${pipeline} (run ${id}) failed`;
    }
    if (pipeline.startsWith("late") && !told(pipeline, /missed/)) {
      yield `Slack was not told that ${pipeline} (run ${id}) missed its deadline`;
    }
  }
}

export function* noSecretShows({ secrets, places }: Evidence): Generator<string> {
  for (const [name, value] of Object.entries(secrets)) {
    for (const [place, content] of Object.entries(places))
      if (content.includes(value)) yield `${name} is in ${place}`;
  }
}

export function* tripsAreStoredOnce({ trips }: Evidence): Generator<string> {
  for (const { city, stored, expected } of trips)
    if (stored !== expected) yield `${city} holds ${stored} trips, and the operator has ${expected}`;
}
