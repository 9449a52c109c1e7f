// What the scheduler, the forecast and the `wait` job all need to know of a wait.
import { deadlineAfter } from "../calendar/deadlines.ts";
import { parseDuration, parseInstant, parseTime } from "../calendar/typed-dates.ts";
import { later } from "../clock.ts";
import { splitTarget } from "../grammar/targets.ts";
import { isJsonObject, type JsonObject } from "../json.ts";
import type { Pipeline, TaskDefinition } from "../pipeline.ts";

export const WAIT_JOB = "wait";
export const ON_TIMEOUT = ["fail", "skip", "skip-run"] as const;

type HasJob = Pick<TaskDefinition, "job">;

/** The handle of a wait that checks something. */
export type Checks = {
  count: number;
  /** How many of the latest checks, in a row, got no answer. */
  errors: number;
  /** A hash of what the last one said. */
  said: string;
  /** How many are in the log. */
  logged: number;
};

function settingsOf({ job }: HasJob): JsonObject | undefined {
  if (job.type !== WAIT_JOB) return undefined;
  return isJsonObject(job.settings) ? job.settings : { until: job.settings };
}

/** Whether it waits for a script, a query, a URL or other pipelines. Each check is then work, which takes the task's places. */
export function makesChecks(task: HasJob): boolean {
  const settings = settingsOf(task);
  return settings !== undefined && settings.until === undefined;
}

export function onTimeoutOf(task: HasJob): (typeof ON_TIMEOUT)[number] {
  return ON_TIMEOUT.find((choice) => choice === settingsOf(task)?.onTimeout) ?? "fail";
}

/** The duration or time that it waits for, as written. */
export function timeOf(task: HasJob): string | undefined {
  const until = settingsOf(task)?.until;
  return typeof until === "string" ? until : undefined;
}

/** The pipelines and tags that its `idle` names. */
export function idleTargetsOf(task: HasJob): string[] {
  return [settingsOf(task)?.idle ?? []].flat().map(String);
}

/** Its `after`, as written. */
export function awaitedBy(task: HasJob): JsonObject | undefined {
  const after = settingsOf(task)?.after;
  return after === undefined || isJsonObject(after) ? after : { pipeline: after };
}

/** The pipelines that a name, a former name or `tag:name` stands for. */
export function pipelinesCalled(target: string, pipelines: Pipeline[]): Pipeline[] {
  const { prefix, name } = splitTarget(target);
  if (prefix === "tag") return pipelines.filter(({ tags }) => tags?.includes(name));
  const present = pipelines.filter((pipeline) => pipeline.name === target);
  return present.length > 0 ? present : pipelines.filter(({ formerly }) => formerly?.includes(target));
}

/** A duration counts from `start`. A time of day is the first from the run's slot on, so a late run does not wait a day. */
export function endOfWait(
  time: string,
  start: Date,
  { slot, zone }: { slot: Date | null; zone: string },
): Date | undefined {
  const [length, at] = [parseDuration(time), parseTime(time)];
  if (at) return deadlineAfter({ at }, later(slot ?? start, -1), zone);
  return length === undefined ? parseInstant(time, zone) : later(start, length);
}
