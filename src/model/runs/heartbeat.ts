import { currentSlotOf, nextSlot, previousSlot } from "../calendar/timetable.ts";
import { toWall } from "../calendar/zones.ts";
import { HOUR, later, MINUTE } from "../clock.ts";
import type { Pipeline, TaskDefinition } from "../pipeline.ts";
import type { Slot, Timetable } from "../slot.ts";

export const HEARTBEAT_JOB = "heartbeat";
export const BEAT_STATUSES = ["started", "succeeded", "failed"] as const;

/** What a job that runs elsewhere says of itself. */
export interface Beat {
  status: (typeof BEAT_STATUSES)[number];
  partition?: string | undefined;
  /** Names one execution, so that its end finds its start and a repeat changes nothing. */
  id?: string | undefined;
  /** How long it has run, which tells its slot when its start was not heard. */
  seconds?: number | undefined;
  exitCode?: number | undefined;
  log?: string | undefined;
}

export function heartbeatTaskOf(pipeline: Pipeline | undefined): TaskDefinition | undefined {
  return pipeline?.tasks.find(({ job }) => job.type === HEARTBEAT_JOB);
}

/** How far the clock of the job's machine may be ahead. */
const MOST_EARLY = MINUTE;

/** The slot of a job that began at this time. */
export function slotOfBeat(timetable: Timetable | undefined, began: Date): Slot | undefined {
  if (!timetable || !currentSlotOf(timetable, began)) return undefined;
  const [last, next] = [previousSlot(timetable, later(began, 1)), nextSlot(timetable, began)];
  if (!next) return last;
  const ahead = +next.at - +began;
  if (ahead <= Math.min(MOST_EARLY, (+next.at - +(last?.at ?? 0)) / 10)) return next;
  // When the clocks skip 02:30, cron runs its job at 03:00, and the slot is at 03:30.
  const offset = (time: number): number => toWall(time, next.zone) - time;
  const before = Math.max(+next.at - HOUR, +(last?.at ?? 0));
  return ahead < HOUR && offset(+began + MOST_EARLY) > offset(before) ? next : last;
}
