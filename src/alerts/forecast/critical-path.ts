import type { Pause } from "../../model/pause.ts";
import type { Run } from "../../model/run.ts";
import type { DurationHistory } from "../../scheduler/tables/runs/timings.ts";
import { certain, lastOf, latest, likeliest, shuffled, sum, type Draws } from "./draws.ts";
import { ENOUGH_REPAIRS } from "./history.ts";
import { remaining } from "./lengths.ts";
import { leftByProgress, taskEnds, type RunTasks } from "./task-path.ts";
import { tasksAbove } from "../../model/runs/dependencies.ts";

/** Work that is still to be done: a run that has not succeeded, or a slot whose run does not exist yet. */
export interface Step {
  run: Pick<Run, "id" | "state" | "startedAt" | "finishedAt"> | undefined;
  pipeline: string;
  partition: string;
  /** Epoch milliseconds; zero for an ad hoc run. */
  slot: number;
  parents: Step[];
  /** The parents of which it needs only some tasks. */
  needsOnly?: Map<Step, string[]>;
  /** Its own tasks that other steps need in that way. */
  awaited?: string[] | undefined;
  maxActiveRuns: number;
  history: DurationHistory;
  /** Absent where the run is timed as a whole. */
  tasks?: RunTasks;
  /** If it has failed: how long its team took to rerun earlier failures, shortest first. */
  repairs?: number[];
  pauseAt(time: number): Pause | undefined;
  /** The incident of an outside alert whose hold stops it, or will once it is ready. */
  heldBy?: number | undefined;
}

/** Work that goes nowhere until a person acts. */
export interface Stuck {
  step: Step;
  /** From then until the end of the step whose outlook this is. */
  afterFix: Draws;
}

export interface Outlook {
  /** When it ends if whatever is stuck is put right now. Work with no history counts as taking no time. */
  finishes: Draws;
  /** The middle one of those. */
  finish: number;
  /** The same for each task that has a deadline or is waited for. */
  taskFinishes: Map<string, Draws>;
  /** The start of the critical path: what it is really waiting for. */
  head: Step;
  /** The earliest slot of the work that it starts with. */
  begins: number;
  /** Of the stuck work upstream, what has the longest way to go. */
  stuck: Stuck | undefined;
  /** When it ends if each failure is rerun as soon as usual. Undefined if there is no telling for some stuck work. */
  repaired: Draws | undefined;
  /** The pause that puts off the critical path. */
  pause: Pause | undefined;
  /** The fewest past runs that any part of the estimate rests on. */
  evidence: number;
}

/** When the step failed, which for a run with other branches is before it ends. */
export function failedAt({ run, tasks }: Step): Date | undefined {
  const task = tasks?.statuses.find(({ state }) => state === "failed");
  return task?.finishedAt ?? (run?.state === "failed" ? run.finishedAt! : undefined);
}

/** When someone will rerun the step, if it has failed and the past can say. */
function repairOf(step: Step, now: number): Draws | undefined {
  const { pipeline, repairs = [] } = step;
  const since = failedAt(step);
  if (!since || repairs.length < ENOUGH_REPAIRS) return undefined;
  return sum(certain(now), shuffled(remaining(repairs, now - since.getTime()), pipeline));
}

/** Parents first, and otherwise in the order the engine would start them. Not recursive: a backfill's chain is long. */
function inOrder(steps: Step[]): Step[] {
  const waits = (step: Step): number => (step.run?.state === "running" ? 0 : 1);
  const stack = steps
    .toSorted((a, b) => waits(b) - waits(a) || b.slot - a.slot || (b.run?.id ?? 0) - (a.run?.id ?? 0))
    .map((step) => ({ step, next: 0 }));
  const entered = new Set<Step>();
  const ordered: Step[] = [];
  for (let top = stack.at(-1); top; top = stack.at(-1)) {
    if (top.next === 0 && entered.has(top.step)) {
      stack.pop();
      continue;
    }
    entered.add(top.step);
    const parent = top.step.parents[top.next++];
    if (parent) stack.push({ step: parent, next: 0 });
    else ordered.push(stack.pop()!.step);
  }
  return ordered;
}

function ownWork(
  step: Step,
  now: number,
  begins: number,
): { length: Draws; ends: Map<string, Draws>; evidence: number } {
  const { run, tasks, history } = step;
  const name = `${step.pipeline}\n${step.partition}\n${step.slot || run?.id}`;
  const ends = tasks ? taskEnds(name, tasks, history.tasks, now, begins) : new Map<string, Draws>();
  const reportsProgress = tasks?.statuses.some((task) => leftByProgress(task, now) !== undefined) ?? false;
  const evidence = Math.max(history.work.length, Number(reportsProgress));
  if (tasks?.timers?.size || (tasks?.statuses.length && (history.tasks.size > 0 || reportsProgress))) {
    return { length: lastOf([...ends.values()]), ends, evidence };
  }
  const elapsed = run?.state === "running" && run.startedAt ? now - run.startedAt.getTime() : 0;
  return { length: shuffled(remaining(history.work, elapsed), name), ends, evidence };
}

function furthest(stuck: Stuck[]): Stuck | undefined {
  return stuck.length < 2
    ? stuck[0]
    : stuck.reduce((a, b) => (likeliest(b.afterFix) > likeliest(a.afterFix) ? b : a));
}

/** A parent's outlook for a child that needs only these of its tasks. A failure in another branch is nothing to it. */
function narrowed(parent: Step, whole: Outlook, needed: string[] | undefined): Outlook {
  if (!needed || !parent.tasks) return whole;
  const ends = needed.map((name) => whole.taskFinishes.get(name) ?? whole.finishes);
  const finishes = ends.reduce(latest);
  const above = tasksAbove(parent.tasks.definitions, needed);
  const failed = parent.tasks.statuses.filter(({ state }) => state === "failed");
  const spared =
    parent.run?.state === "running" && failed.length > 0 && !failed.some(({ name }) => above.has(name));
  return {
    ...whole,
    finishes,
    finish: likeliest(finishes),
    ...(spared && { stuck: undefined, repaired: undefined }),
  };
}

/** Forecasts every step, along its parents and behind the earlier runs of its own pipeline. It yields after each. */
export function* forecasting(steps: Step[], now: number): Generator<void, Map<Step, Outlook>> {
  const results = new Map<Step, Outlook>();
  const lanes = new Map<string, Outlook[]>();
  for (const step of inOrder(steps)) {
    const state = step.run?.state;
    const parents = step.parents.flatMap((parent) => {
      const whole = results.get(parent);
      return whole ? narrowed(parent, whole, step.needsOnly?.get(parent)) : [];
    });
    let start = state === "running" ? now : Math.max(now, step.slot);
    const begins = parents.reduce((last, { finish }) => Math.max(last, finish), start);
    const { length, ends, evidence } = ownWork(step, now, begins);
    let starts = certain(start);
    const outlook: Outlook = {
      finishes: starts,
      finish: start,
      taskFinishes: new Map(),
      head: step,
      begins: parents.length > 0 ? Infinity : step.slot,
      stuck: undefined,
      repaired: undefined,
      pause: undefined,
      evidence,
    };
    const follow = (earlier: Outlook): void => {
      starts = latest(starts, earlier.finishes);
      outlook.begins = Math.min(outlook.begins, earlier.begins);
      if (earlier.finish < start) return;
      start = earlier.finish;
      outlook.head = earlier.head;
      outlook.pause = earlier.pause;
    };

    for (const parent of parents) {
      follow(parent);
      outlook.evidence = Math.min(outlook.evidence, parent.evidence);
    }
    const stopped = state === "cancelled" || state === "skipped" || failedAt(step) !== undefined;
    const stuckAbove = parents.filter(({ stuck }) => stuck);

    // Stuck runs take no place under `maxActiveRuns` now, but will queue behind each other once they are put right.
    const key = `${step.pipeline}\n${step.partition}\n${stopped || stuckAbove.length > 0}`;
    const lane = lanes.get(key) ?? [];
    lanes.set(key, lane);
    const ahead = state !== "running" && lane.length >= step.maxActiveRuns ? lane.shift() : undefined;
    if (ahead) follow(ahead);

    const blocker = stopped ? step : furthest(stuckAbove.map(({ stuck }) => stuck!))?.step;
    if (blocker) {
      if (ahead?.stuck) stuckAbove.push(ahead);
      const afterFix = sum(lastOf(stuckAbove.map(({ stuck }) => stuck!.afterFix)), length);
      outlook.stuck = { step: blocker, afterFix };
    }
    const repairs = stuckAbove.map(({ repaired }) => repaired);
    if (stopped) repairs.push(repairOf(step, now));

    const pause = step.pauseAt(start);
    if (pause?.endsAt) {
      starts = latest(starts, certain(pause.endsAt.getTime()));
      Object.assign(outlook, { head: step, pause });
    } else if ((pause || step.heldBy) && start <= now) {
      // A hold or an open-ended pause may well be lifted in time, so it counts only once it holds something up.
      outlook.stuck ??= { step, afterFix: length };
      repairs.push(undefined);
    }

    outlook.finishes = sum(starts, length);
    if (outlook.stuck && repairs.every((repair) => repair !== undefined))
      outlook.repaired = sum(repairs.reduce(latest, starts), length);
    // A slot with no run has no edges either, so its own parents show only in how late it usually ends.
    if (!step.run)
      outlook.finishes = latest(outlook.finishes, sum(certain(step.slot), remaining(step.history.lags)));
    outlook.finish = likeliest(outlook.finishes);
    for (const { name, sla } of step.tasks?.definitions ?? [])
      if (sla || (step.awaited?.includes(name) && step.history.tasks.size > 0))
        outlook.taskFinishes.set(name, sum(starts, ends.get(name)!));
    lane.splice(lane.findLastIndex(({ finish }) => finish <= outlook.finish) + 1, 0, outlook);
    results.set(step, outlook);
    yield;
  }
  return results;
}
