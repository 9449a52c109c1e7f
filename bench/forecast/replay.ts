// Shows a simulated month to the forecast's rules, as the database would, but without one.
import type { Step } from "../../src/alerts/forecast/critical-path.ts";
import { outlooks } from "./outlooks.ts";
import { HISTORY_RUNS, type DurationHistory } from "../../src/scheduler/tables/runs/timings.ts";
import { assessRisk } from "../../src/alerts/forecast/risk.ts";
import type { TaskStatus } from "../../src/scheduler/tables/tasks/load.ts";
import { type SimulatedRun, type SimulatedTask, WARM_UP_DAYS } from "./month.ts";
import type { Verdict } from "./score.ts";

function historyOf(past: SimulatedRun[]): DurationHistory {
  const runs = past.filter((run) => run.tasks.every((task) => !task.failedAt)).slice(-HISTORY_RUNS);
  const sorted = (length: (run: SimulatedRun) => number): number[] => runs.map(length).sort((a, b) => a - b);
  return {
    work: sorted((run) => run.finishedAt - run.startedAt),
    lags: sorted((run) => run.finishedAt - run.slot),
    tasks: new Map(
      past[0]!.tasks.map(({ name }, index) => [
        name,
        {
          work: sorted(({ tasks }) => tasks[index]!.finishedAt - tasks[index]!.startedAt),
          waits: sorted(({ tasks }) => tasks[index]!.startedAt - tasks[index]!.readyAt),
        },
      ]),
    ),
  };
}

/** Only what the database would show at that moment. No task reports progress. */
function statusAt(task: SimulatedTask, now: number): TaskStatus {
  const { name, readyAt, startedAt, failedAt = Infinity, restartedAt = Infinity, finishedAt } = task;
  const seen = (state: TaskStatus["state"], start?: number): TaskStatus => ({
    name,
    state,
    readyAt: state === "pending" ? null : new Date(readyAt),
    startedAt: start === undefined ? null : new Date(start),
    finishedAt: state === "failed" ? new Date(failedAt) : null,
    dueAt: null,
    progress: null,
  });
  if (now >= finishedAt) return seen("succeeded");
  if (now >= restartedAt) return seen("running", restartedAt);
  if (now >= failedAt) return seen("failed");
  if (now >= startedAt) return seen("running", startedAt);
  return seen(now >= readyAt ? "queued" : "pending");
}

function stepsAt(
  runs: SimulatedRun[],
  histories: DurationHistory[],
  repairs: number[],
  now: number,
): Map<SimulatedRun, Step> {
  const steps = new Map<SimulatedRun, Step>();
  for (const [id, run] of runs.entries()) {
    if (now >= run.finishedAt) continue;
    const statuses = now >= run.startedAt ? run.tasks.map((task) => statusAt(task, now)) : undefined;
    const state = statuses?.some((task) => task.state === "failed")
      ? "failed"
      : statuses
        ? "running"
        : "waiting";
    steps.set(run, {
      run: { id, state, startedAt: statuses ? new Date(run.startedAt) : null, finishedAt: null },
      repairs,
      pipeline: run.pipeline,
      partition: "",
      slot: run.slot,
      parents: run.parents.flatMap((parent) => steps.get(parent) ?? []),
      maxActiveRuns: 1,
      history: histories[id]!,
      tasks: statuses && {
        statuses,
        definitions: run.tasks.map(({ name, needs }) => ({ name, needs, if: "success" })),
      },
      pauseAt: () => undefined,
    });
  }
  return steps;
}

/** How long the latest failures that held up other runs waited for their rerun. */
function repairsIn(past: SimulatedRun[][]): number[] {
  return past
    .flatMap((runs) => runs.filter((run) => runs.some(({ parents }) => parents.includes(run))))
    .flatMap((run) =>
      run.tasks.flatMap(({ failedAt, restartedAt }) => (failedAt ? [restartedAt! - failedAt] : [])),
    )
    .slice(-HISTORY_RUNS)
    .sort((a, b) => a - b);
}

const needs = (run: SimulatedRun, other: SimulatedRun): boolean =>
  run === other || run.parents.some((parent) => needs(parent, other));

/** Looks at each deadline only when the product would: when it asked to, and when something above it fails. */
function watchDay(runs: SimulatedRun[], past: SimulatedRun[][]): Verdict[] {
  const histories = runs.map((_, index) => historyOf(past.map((earlier) => earlier[index]!)));
  const repairs = repairsIn(past);
  const midnight = Math.min(...runs.map((run) => run.slot));
  const watched = runs.map((run): Verdict & { checkAt: number } => ({ run, checkAt: midnight }));
  const failures = runs.flatMap((run) =>
    run.tasks.flatMap(({ failedAt }) => (failedAt ? [{ run, failedAt }] : [])),
  );
  for (;;) {
    const open = watched.filter(
      ({ run, flaggedAt, checkAt }) =>
        flaggedAt === undefined && checkAt < Math.min(run.deadline, run.finishedAt),
    );
    if (open.length === 0) return watched;
    const now = Math.min(...open.map(({ checkAt }) => checkAt));
    const due = open.filter(({ checkAt }) => checkAt === now);
    const steps = stepsAt(runs, histories, repairs, now);
    const results = outlooks(
      due.map(({ run }) => steps.get(run)!),
      now,
    );
    for (const verdict of due) {
      const step = steps.get(verdict.run)!;
      const { atRisk, checkAt } = assessRisk(
        step,
        results.get(step)!,
        { task: "", dueAt: verdict.run.deadline, checkAt: now },
        now,
      );
      if (atRisk) verdict.flaggedAt = now;
      const above = failures.filter(({ run, failedAt }) => failedAt > now && needs(verdict.run, run));
      verdict.checkAt = Math.min(checkAt, ...above.map(({ failedAt }) => failedAt));
    }
  }
}

export function replay(days: SimulatedRun[][]): Verdict[] {
  return days.flatMap((runs, day) => (day < WARM_UP_DAYS ? [] : watchDay(runs, days.slice(0, day))));
}
