import { HOUR, MINUTE } from "../model/clock.ts";
import type { Outlook, Step } from "./critical-path.ts";
import { ENOUGH_HISTORY } from "./durations.ts";

/** A near thing far ahead often comes right by itself, so the overrun must reach this share of the time left. */
const MARGIN = 0.25;

export interface Risk {
  atRisk: boolean;
  bottleneck: Step;
  /** Epoch milliseconds, as are the rest. Undefined with too little history, or while `fixBy` is set. */
  expectedAt: number | undefined;
  /** The last moment at which putting the stuck work right still meets the deadline. */
  fixBy: number | undefined;
  checkAt: number;
}

/** Judges one deadline: the run's own, or that of the named task. */
export function assessRisk(outlook: Outlook, task: string, dueAt: number, now: number): Risk {
  const { stuck, head, pause, evidence, doubt } = outlook;
  const finish = outlook.taskFinishes.get(task) ?? outlook.finish;
  const pausedPast = !!pause?.endsAt && pause.endsAt.getTime() >= dueAt;
  const margin = Math.min(doubt, MARGIN * (dueAt - now));
  // Parts with no history count as nothing, so a known bottleneck that ends too late is reason enough.
  const tooSlow = finish > dueAt + margin && head.history.work.length >= ENOUGH_HISTORY;
  const fixable = stuck && evidence > 0 && finish <= dueAt;
  const interval = Math.min(HOUR, (dueAt + margin - finish) / 4);
  const next = head.slot > now ? Math.min(head.slot, now + 6 * HOUR) : now + interval;
  return {
    atRisk: !!stuck || pausedPast || tooSlow,
    bottleneck: stuck?.step ?? head,
    expectedAt: (stuck ? evidence > 0 && !fixable : tooSlow || evidence >= ENOUGH_HISTORY)
      ? finish
      : undefined,
    fixBy: fixable ? dueAt - stuck.afterFix + (outlook.finish - finish) : undefined,
    // Whole minutes, so that deadlines share their checks.
    checkAt: Math.min(dueAt, Math.ceil(Math.max(next, now + 1) / MINUTE) * MINUTE),
  };
}
