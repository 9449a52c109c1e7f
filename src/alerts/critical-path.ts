import type { Pause } from "../model/pause.ts";
import type { TaskDefinition } from "../model/pipeline.ts";
import type { Run } from "../model/run.ts";
import { remaining, usual, type History } from "./durations.ts";
import { leftByProgress, taskEnds, type TaskStatus } from "./task-path.ts";

/** Work that is still to be done: a run that has not succeeded, or a slot whose run does not exist yet. */
export interface Step {
  run: Pick<Run, "id" | "state" | "startedAt"> | undefined;
  pipeline: string;
  partition: string;
  /** Epoch milliseconds; zero for an ad hoc run. */
  slot: number;
  parents: Step[];
  maxActiveRuns: number;
  history: History;
  /** Absent where the run is timed as a whole. */
  tasks?: { definitions: Pick<TaskDefinition, "name" | "needs" | "if">[]; statuses: TaskStatus[] };
  pauseAt(time: number): Pause | undefined;
}

export interface Outlook {
  /** When it ends if whatever is stuck is put right now. Work with no history counts as taking no time. */
  finish: number;
  /** How much sooner it could end if everything on the critical path matched its best time. */
  doubt: number;
  /** The finish of each task, where the step has them. */
  taskFinishes: Map<string, number>;
  /** The start of the critical path: what it is really waiting for. */
  head: Step;
  /** Upstream work that goes nowhere until a person acts, and how long the rest takes after that. */
  stuck: { step: Step; afterFix: number } | undefined;
  /** The pause that puts off the critical path. */
  pause: Pause | undefined;
  /** The fewest past runs that any part of the estimate rests on. */
  evidence: number;
}

function hasStopped({ run, tasks }: Step): boolean {
  if (tasks?.statuses.some((task) => task.state === "failed")) return true;
  return run?.state === "failed" || run?.state === "cancelled" || run?.state === "skipped";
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

function ownWork(step: Step, now: number): { length: number; ends: Map<string, number>; evidence: number } {
  const { run, tasks, history } = step;
  const ends = tasks
    ? taskEnds(tasks.definitions, tasks.statuses, history.tasks, now)
    : new Map<string, number>();
  const reportsProgress = tasks?.statuses.some((task) => leftByProgress(task, now) !== undefined) ?? false;
  const evidence = Math.max(history.work.length, Number(reportsProgress));
  if (tasks?.statuses.length && (history.tasks.size > 0 || reportsProgress)) {
    return { length: Math.max(0, ...ends.values()), ends, evidence };
  }
  const running = run?.state === "running" && run.startedAt;
  const length = running ? remaining(history.work, now - running.getTime()) : usual(history.work);
  return { length, ends, evidence };
}

/** Forecasts every step, along its parents and behind the earlier runs of its own pipeline. */
export function outlooks(steps: Step[], now: number): Map<Step, Outlook> {
  const results = new Map<Step, Outlook>();
  const lanes = new Map<string, Outlook[]>();
  for (const step of inOrder(steps)) {
    const running = step.run?.state === "running";
    const { length, ends, evidence } = ownWork(step, now);
    const parents = step.parents.flatMap((parent) => results.get(parent) ?? []);
    const outlook: Outlook = {
      finish: 0,
      doubt: 0,
      taskFinishes: new Map(),
      head: step,
      stuck: undefined,
      pause: undefined,
      evidence,
    };
    let start = running ? now : Math.max(now, step.slot);
    const follow = (earlier: Outlook): void => {
      if (earlier.finish < start) return;
      start = earlier.finish;
      outlook.doubt = earlier.doubt;
      outlook.head = earlier.head;
      outlook.pause = earlier.pause;
    };

    for (const parent of parents) {
      follow(parent);
      outlook.evidence = Math.min(outlook.evidence, parent.evidence);
      if (parent.stuck && parent.stuck.afterFix + length > (outlook.stuck?.afterFix ?? -1)) {
        outlook.stuck = { step: parent.stuck.step, afterFix: parent.stuck.afterFix + length };
      }
    }
    if (hasStopped(step)) outlook.stuck = { step, afterFix: length };

    const key = `${step.pipeline}\n${step.partition}`;
    const lane = lanes.get(key) ?? [];
    lanes.set(key, lane);
    if (!running && !outlook.stuck && lane.length >= step.maxActiveRuns) follow(lane.shift()!);

    const pause = step.pauseAt(start);
    if (pause?.endsAt) {
      start = pause.endsAt.getTime();
      Object.assign(outlook, { head: step, pause, doubt: 0 });
    } else if (pause && start <= now) {
      // An open-ended pause may well be lifted in time, so it counts only once it holds something up.
      outlook.stuck ??= { step, afterFix: length };
    }
    // A slot with no run has no edges either, so its own parents show only in how late it usually ends.
    if (!step.run) start = Math.max(start, step.slot + usual(step.history.lags) - length);

    const best = (step.history.work[0] ?? 0) - (running ? now - step.run!.startedAt!.getTime() : 0);
    outlook.doubt += Math.max(0, length - Math.max(0, best));
    outlook.finish = start + length;
    for (const [name, end] of ends) outlook.taskFinishes.set(name, start + end);
    if (!outlook.stuck)
      lane.splice(lane.findLastIndex(({ finish }) => finish <= outlook.finish) + 1, 0, outlook);
    results.set(step, outlook);
  }
  return results;
}
