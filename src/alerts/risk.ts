import { HOUR, MINUTE, SECOND } from "../model/clock.ts";
import type { Outlook, Step } from "./critical-path.ts";
import { chanceAfter, likeliest, type Draws } from "./draws.ts";
import { ENOUGH_HISTORY } from "./durations.ts";

/** The least time to act in that a warning should leave. */
const NOTICE = 15 * MINUTE;
/** The last look that can give that notice, since a message takes a moment. */
const LAST_CALL = NOTICE + 30 * SECOND;
/**
 * How likely a miss must be for a warning. Before the last call, much still comes right by itself. After it, the miss
 * will speak for itself before anyone can act.
 */
const CHANCE_NEEDED = { atLastCall: 0.5, otherwise: 0.92 };

export interface Risk {
  atRisk: boolean;
  bottleneck: Step;
  /** Epoch milliseconds, as are the rest. Undefined with too little history, or while `fixBy` is set. */
  expectedAt: number | undefined;
  /** The last moment at which putting the stuck work right still meets the deadline. */
  fixBy: number | undefined;
  checkAt: number;
}

function isLikely(finishes: Draws, dueAt: number, atLastCall: boolean): boolean {
  return chanceAfter(finishes, dueAt) >= CHANCE_NEEDED[atLastCall ? "atLastCall" : "otherwise"];
}

/** Sooner as the slack runs out, and always at the last call. */
function nextCheck(begins: number, slack: number, actBy: number, now: number): number {
  const interval = Math.min(HOUR, Math.max(slack / 4, (actBy - now) / 30, 1));
  const next = begins > now ? Math.min(begins, now + 6 * HOUR) : now + interval;
  // A Date drops fractions, and a check that fell back on this moment would be repeated at once.
  const lastCall = Math.ceil(actBy - LAST_CALL);
  // Whole minutes, so that deadlines share their checks.
  return Math.min(Math.ceil(next / MINUTE) * MINUTE, lastCall > now ? lastCall : Infinity);
}

/** Judges one deadline of the step: its run's own, or that of the named task. */
export function assessRisk(step: Step, outlook: Outlook, task: string, dueAt: number, now: number): Risk {
  const { stuck, repaired, head, pause, evidence } = outlook;
  const finishes = outlook.taskFinishes.get(task) ?? outlook.finishes;
  const finish = likeliest(finishes);
  const pausedPast = !!pause?.endsAt && pause.endsAt.getTime() >= dueAt;
  const atLastCall = dueAt - now > NOTICE && dueAt - now <= LAST_CALL;
  // Parts with no history count as nothing, so a known bottleneck that ends too late is reason enough.
  const tooSlow = head.history.work.length >= ENOUGH_HISTORY && isLikely(finishes, dueAt, atLastCall);

  const toDeadline = (ends: Draws): Draws =>
    ends.map((end, future) => end - outlook.finishes[future]! + finishes[future]!);
  const fixBy =
    stuck && evidence > 0 && finish <= dueAt ? dueAt - likeliest(toDeadline(stuck.afterFix)) : undefined;
  // The run's own failure gets no benefit of the doubt. No message marks `fixBy`, so its last call lasts until then.
  const mendedInTime =
    stuck?.step !== step &&
    evidence >= ENOUGH_HISTORY &&
    fixBy !== undefined &&
    repaired !== undefined &&
    !isLikely(toDeadline(repaired), dueAt, fixBy - now <= LAST_CALL);

  const actBy = fixBy ?? dueAt;
  const forecastHolds = stuck ? evidence > 0 && fixBy === undefined : tooSlow || evidence >= ENOUGH_HISTORY;
  return {
    atRisk: (!!stuck && !mendedInTime) || pausedPast || tooSlow,
    bottleneck: stuck?.step ?? head,
    expectedAt: forecastHolds ? finish : undefined,
    fixBy,
    checkAt: Math.min(dueAt, nextCheck(outlook.begins, Math.min(dueAt - finish, actBy - now), actBy, now)),
  };
}
