import type { Rows } from "./rows.ts";
import type { Catalog } from "./catalog.ts";
import { matchesPattern } from "./text/pattern.ts";
import type { PipelinePartition } from "./run.ts";
import type { Pipeline } from "./pipeline.ts";
import { isLabelKind, LABEL_KINDS, labelsOf } from "./labels.ts";

export const PAUSE_KINDS = ["pipeline", ...LABEL_KINDS, "partition", "pool"] as const;
export type PauseKind = (typeof PAUSE_KINDS)[number];

/** A new pause names at most this many of the deadlines that it threatens. */
export const MOST_THREATS = 100;

/** What a pause holds. */
export interface PauseScope {
  kind: PauseKind;
  /** A pipeline pattern, a team, a tag, a partition key or a pool. */
  target: string;
  /** For a partition: its set, since two sets may have the same key. */
  set?: string | null | undefined;
}

/** Pauses are independent: each has its own window, and work is held while any of them covers it. */
export interface Pause extends PauseScope, Omit<Rows["pauses"], "set"> {
  /** Resuming sets this too: past pauses stay, since they explain missed slots and deadlines. */
  endsAt: Date | null;
}

export interface PauseSubject extends PipelinePartition {
  pool?: string | undefined;
}

type Paused = Pick<Catalog, "pipelines" | "pauses">;

/** As people type it: `ingest-*`, `team:ml` or `region:eu`. */
export function pauseName({ kind, target, set }: PauseScope): string {
  if (kind === "pipeline") return target;
  if (set && PAUSE_KINDS.some((word) => word === set)) return `partition:${set}/${target}`;
  return `${set ?? kind}:${target}`;
}

function pauseCovers({ pipelines }: Paused, scope: PauseScope, subject: PauseSubject): boolean {
  const { kind, target, set } = scope;
  if (kind === "pipeline") return matchesPattern(target, subject.pipeline);
  if (kind === "pool") return subject.pool === target;
  const pipeline = pipelines.get(subject.pipeline);
  if (isLabelKind(kind)) return labelsOf(pipeline ?? {}, kind).includes(target);
  return subject.partition === target && pipeline?.partitions === set;
}

/** Whether it holds the run, or one of its tasks. */
export function pauseTouches(
  catalog: Paused,
  scope: PauseScope,
  { pipeline, partition }: PauseSubject,
): boolean {
  if (scope.kind !== "pool") return pauseCovers(catalog, scope, { pipeline, partition });
  return catalog.pipelines.get(pipeline)?.tasks.some(({ pool }) => pool === scope.target) ?? false;
}

export function pipelinesUnder(catalog: Catalog, scope: PauseScope): Pipeline[] {
  return [...catalog.pipelines.values()].filter(({ name }) =>
    pauseTouches(catalog, scope, { pipeline: name, partition: scope.target }),
  );
}

export function isInForce({ startsAt, endsAt }: Pause, time: Date): boolean {
  return startsAt <= time && (!endsAt || time < endsAt);
}

/** In force, or still to come. */
export function openPauses({ pauses }: Paused, now: Date): Pause[] {
  return pauses.filter(({ startsAt, endsAt }) => !endsAt || (endsAt > now && endsAt > startsAt));
}

/** Every pause that holds the subject at that time. */
export function pausesAt(catalog: Paused, subject: PauseSubject, time: Date): Pause[] {
  return catalog.pauses.filter((pause) => isInForce(pause, time) && pauseCovers(catalog, pause, subject));
}

/** The first of those. */
export function pauseAt(catalog: Paused, subject: PauseSubject, time: Date): Pause | undefined {
  return pausesAt(catalog, subject, time)[0];
}

/** The pauses that hold any of these runs now, or will have begun to by `until`. */
export function pausesOver(catalog: Paused, runs: PauseSubject[], now: Date, until = now): Pause[] {
  return openPauses(catalog, now).filter(
    (pause) => pause.startsAt <= until && runs.some((run) => pauseTouches(catalog, pause, run)),
  );
}

/** The first pause that holds a run, or one of its tasks, at that time. */
export function pauseOf(catalog: Paused, run: PauseSubject, time: Date): Pause | undefined {
  return catalog.pauses.find((pause) => isInForce(pause, time) && pauseTouches(catalog, pause, run));
}
