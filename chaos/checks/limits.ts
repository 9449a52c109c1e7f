import { displacement, type Evidence, type Execution, grouped, taskKey } from "../evidence.ts";
import type { Span } from "../lock-watch.ts";
import { POOLS, RATE, SHAPES, shapeOf } from "../project/shapes.ts";

function* over(name: string, capacity: number, spans: Span[]): Generator<string> {
  const steps = spans
    .filter(({ began, ended }) => ended > began)
    .flatMap(({ began, ended }) => [
      { at: began, step: 1 },
      { at: ended, step: -1 },
    ])
    .sort((a, b) => a.at - b.at || a.step - b.step);
  let held = 0;
  for (const { at, step } of steps) {
    held += step;
    if (step > 0 && held > capacity) yield `${name} allows ${capacity}, and had ${held} at ${at.toFixed(0)}`;
  }
}

/** Code on a frozen or cut-off machine cannot be stopped. Once its attempt is replaced it counts only up to the fault. */
function spanOf(evidence: Evidence, execution: Execution): Span {
  const { began, ended = Infinity, attempt, run, generation } = execution;
  const next = evidence.attempts
    .get(taskKey(execution, execution.task))!
    .find((other) => other.attempt > attempt);
  const stood = !next && execution.threw === false && evidence.runs.get(run)?.generation === generation;
  const fault = stood ? undefined : displacement(evidence, execution, next);
  return { began, ended: Math.min(ended, fault?.from ?? Infinity) };
}

export function* limitsHold(evidence: Evidence): Generator<string> {
  const { executions, jobs, tasks, epoch } = evidence;
  const limitsOf = (execution: Execution) => shapeOf(execution)!.limits ?? {};
  const spans = (list: Execution[]): Span[] => list.map((execution) => spanOf(evidence, execution));

  yield* over("The pool warehouse", POOLS.warehouse, spans(executions.filter((each) => limitsOf(each).pool)));
  yield* over("The pool cluster", POOLS.cluster, jobs);
  const limited = executions.filter((each) => limitsOf(each).concurrency);
  for (const [key, list] of grouped(limited, ({ pipeline, customer = "" }) =>
    `${pipeline} ${customer}`.trim(),
  )) {
    yield* over(`The concurrency of ${key}`, limitsOf(list[0]!).concurrency!, spans(list));
  }
  const serial = executions.filter(({ pipeline }) => pipeline === "serial");
  const runs = [...grouped(serial, ({ run }) => String(run)).values()].map((list) => {
    const counted = spans(list).filter(({ began, ended }) => ended > began);
    return {
      began: Math.min(...counted.map(({ began }) => began)),
      ended: Math.max(...counted.map(({ ended }) => ended)),
    };
  });
  yield* over("maxActiveRuns of serial", SHAPES.serial!.options!.maxActiveRuns!, runs);

  // The rate counts claims. A fault, or the start of a process for the code, may come between a claim and its task's
  // first line. Starts that were delayed by more than half a window are left out, and the rest are allowed that much.
  const prompt = ({ run, task, attempt, began }: Execution): boolean => {
    const stored = tasks.get(`${run} ${task}`);
    return stored?.attempts === attempt && epoch + began - Number(stored.startedAt) < RATE.window / 2 - 100;
  };
  const starts = executions.filter((each) => limitsOf(each).rate && prompt(each));
  yield* over(
    "The rate",
    RATE.starts,
    starts.map(({ began }) => ({ began, ended: began + RATE.window / 2 })),
  );
}
