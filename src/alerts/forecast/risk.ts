import { HOUR, MINUTE, SECOND } from "../../model/clock.ts";
import type { Outlook, Step } from "./critical-path.ts";
import { chanceAfter, likeliest, type Draws } from "./draws.ts";
import { ENOUGH_HISTORY } from "./history.ts";

/** The "last call" is the latest check whose warning still leaves a quarter of an hour to act, once it is delivered. */
const LAST_CALL = 15 * MINUTE + 30 * SECOND;
/**
 * How likely a miss must be for a warning. Before the last call, many late runs still catch up. After it, a
 * warning leaves too little time to act. So both need near certainty.
 */
const CHANCE_NEEDED = { atLastCall: 0.5, otherwise: 0.92 };

export interface Watch {
  /** Empty for the run's own deadline. */
  task: string;
  dueAt: number;
  /** When this check was due. */
  checkAt: number;
}

export interface Risk {
  atRisk: boolean;
  bottleneck: Step;
  /** Epoch milliseconds, as are the rest. Undefined with too little history, or while `fixBy` is set. */
  expectedAt: number | undefined;
  /** The last whole minute at which putting the stuck work right still meets the deadline. */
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
  const lastCall = actBy - LAST_CALL;
  // Whole minutes, so that deadlines share their checks.
  return Math.min(Math.ceil(next / MINUTE) * MINUTE, lastCall > now ? lastCall : Infinity);
}

/** Judges one of the step's deadlines. */
export function assessRisk(step: Step, outlook: Outlook, { task, dueAt, checkAt }: Watch, now: number): Risk {
  const { stuck, repaired, head, pause, evidence } = outlook;
  const finishes = outlook.taskFinishes.get(task) ?? outlook.finishes;
  const finish = likeliest(finishes);
  const pausedPast = !!pause?.endsAt && pause.endsAt.getTime() >= dueAt;
  // A check that comes late, as after a restart, is still the last call.
  const atLastCall = checkAt <= dueAt - LAST_CALL && dueAt - LAST_CALL <= now;
  // Parts with no history count as nothing, so a known bottleneck that ends too late is reason enough.
  const tooSlow = head.history.work.length >= ENOUGH_HISTORY && isLikely(finishes, dueAt, atLastCall);

  const toDeadline = (ends: Draws): Draws =>
    ends.map((end, future) => end - outlook.finishes[future]! + finishes[future]!);
  const fixBy =
    stuck && evidence > 0 && finish <= dueAt
      ? Math.floor((dueAt - likeliest(toDeadline(stuck.afterFix))) / MINUTE) * MINUTE
      : undefined;
  // Only a parent's failure may be expected to be repaired in time. Nothing is sent when `fixBy` passes, so every
  // check in the quarter of an hour before it is a last call.
  const repairedInTime =
    stuck?.step !== step &&
    evidence >= ENOUGH_HISTORY &&
    fixBy !== undefined &&
    repaired !== undefined &&
    !isLikely(toDeadline(repaired), dueAt, fixBy - now <= LAST_CALL);

  const actBy = fixBy ?? dueAt;
  const forecastHolds = stuck ? evidence > 0 && fixBy === undefined : tooSlow || evidence >= ENOUGH_HISTORY;
  return {
    atRisk: (!!stuck && !repairedInTime) || pausedPast || tooSlow,
    bottleneck: stuck?.step ?? head,
    expectedAt: forecastHolds ? finish : undefined,
    fixBy,
    checkAt: Math.min(dueAt, nextCheck(outlook.begins, Math.min(dueAt - finish, actBy - now), actBy, now)),
  };
}
