// Scores the at-risk forecast on simulated months: npx tsx bench/forecast.ts [first seed] [months]
// The forecast was tuned on seeds 1 to 20 only.
import { outlooks, type Step } from "../src/alerts/critical-path.ts";
import { usual, type History } from "../src/alerts/durations.ts";
import { HISTORY_RUNS } from "../src/alerts/history.ts";
import { assessRisk } from "../src/alerts/risk.ts";
import type { TaskStatus } from "../src/alerts/task-path.ts";
import { MINUTE } from "../src/model/clock.ts";
import { simulateMonth, WARM_UP_DAYS, type SimulatedRun, type SimulatedTask } from "./forecast-month.ts";

const NOTICE = 15 * MINUTE;
const NOISE = { steady: 0.1, noisy: 0.2, "very noisy": 0.35 };

interface Verdict {
  run: SimulatedRun;
  flaggedAt?: number;
  /** A failure raised it, so it was a line in that failure's message rather than an alarm of its own. */
  byFailure?: boolean;
}

function historyOf(past: SimulatedRun[]): History {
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
    dueAt: null,
    progress: null,
  });
  if (now >= finishedAt) return seen("succeeded");
  if (now >= restartedAt) return seen("running", restartedAt);
  if (now >= failedAt) return seen("failed");
  if (now >= startedAt) return seen("running", startedAt);
  return seen(now >= readyAt ? "queued" : "pending");
}

function stepsAt(runs: SimulatedRun[], histories: History[], now: number): Map<SimulatedRun, Step> {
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
      run: { id, state, startedAt: statuses ? new Date(run.startedAt) : null },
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

/** Lives through one day a minute at a time, looking at each deadline only when the product would. */
function watchDay(runs: SimulatedRun[], histories: History[]): Verdict[] {
  const watched = runs.map((run): Verdict & { checkAt: number } => ({ run, checkAt: 0 }));
  const failures = runs.flatMap((run) => run.tasks.flatMap((task) => task.failedAt ?? []));
  const end = Math.max(...runs.map((run) => run.deadline));
  for (let now = Math.min(...runs.map((run) => run.slot)); now < end; now += MINUTE) {
    const justFailed = failures.some((at) => at <= now && at > now - MINUTE);
    const due = watched.filter(
      ({ run, flaggedAt, checkAt }) =>
        flaggedAt === undefined &&
        (justFailed || checkAt <= now) &&
        now < Math.min(run.deadline, run.finishedAt),
    );
    if (due.length === 0) continue;
    const steps = stepsAt(runs, histories, now);
    const results = outlooks([...steps.values()], now);
    for (const verdict of due) {
      const outlook = results.get(steps.get(verdict.run)!)!;
      const { atRisk, checkAt } = assessRisk(outlook, "", verdict.run.deadline, now);
      Object.assign(verdict, atRisk ? { flaggedAt: now, byFailure: !!outlook.stuck } : { checkAt });
    }
  }
  return watched;
}

function watchMonth(seed: number, noise: number): Verdict[] {
  const days = simulateMonth(seed, noise);
  return days.slice(WARM_UP_DAYS).flatMap((runs, day) => {
    const past = days.slice(0, WARM_UP_DAYS + day);
    return watchDay(
      runs,
      runs.map((_, index) => historyOf(past.map((earlier) => earlier[index]!))),
    );
  });
}

function score(verdicts: Verdict[]): Record<string, number | string> {
  const missed = ({ run }: Verdict): boolean => run.finishedAt > run.deadline;
  const lead = ({ run, flaggedAt = Infinity }: Verdict): number => run.deadline - flaggedAt;
  const share = (all: Verdict[], holds: (verdict: Verdict) => boolean): string =>
    `${((100 * all.filter(holds).length) / all.length).toFixed(1)}%`;
  const misses = verdicts.filter(missed);
  const foreseeable = misses.filter(({ run }) => run.delay.began < run.deadline - NOTICE);
  const flagged = verdicts.filter(({ flaggedAt }) => flaggedAt !== undefined);
  const leads = flagged
    .filter(missed)
    .map(lead)
    .sort((a, b) => a - b);
  return {
    deadlines: verdicts.length,
    misses: misses.length,
    "delay began 15 min before": foreseeable.length,
    "recall, 15 min ahead": share(foreseeable, (verdict) => lead(verdict) >= NOTICE),
    "recall, any notice": share(misses, (verdict) => lead(verdict) > 0),
    "precision of alarms": share(
      flagged.filter(({ byFailure }) => !byFailure),
      missed,
    ),
    "precision with failures": share(flagged, missed),
    "median lead, min": Math.round(usual(leads) / MINUTE),
  };
}

const [firstSeed = 1001, months = 20] = process.argv.slice(2).map(Number);
const seeds = Array.from({ length: months }, (_, index) => firstSeed + index);
console.log(`${months} months from seed ${firstSeed}`);
for (const [name, noise] of Object.entries(NOISE)) {
  console.log(`${name} (sigma ${noise})`, score(seeds.flatMap((seed) => watchMonth(seed, noise))));
}
