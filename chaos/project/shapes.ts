// The load as plain data. The pipelines are built from it, and the checker reads the rules from it, not from Signalbox.

export interface TaskShape {
  needs?: string[];
  /** Milliseconds. It ignores its abort signal, as careless code does. */
  sleep?: number;
  does?: "fail-once" | "fail" | "checkpoint" | "leak";
  /** Neither idempotent nor retried, so it must never begin twice. */
  once?: boolean;
  limits?: { pool?: string; concurrency?: number; concurrencyKey?: string; rate?: string };
}

export interface Shape {
  options?: {
    maxActiveRuns?: number;
    sla?: string;
    schedule?: string;
    partitions?: string;
    after?: string[];
  };
  tasks: Record<string, TaskShape>;
}

export const POOLS = { warehouse: 3, cluster: 3 };
export const RATE = { starts: 5, window: 2000 };
/** Of pipelines that fail, and of those that miss a deadline. Each runs once, so that each needs a message of its own. */
export const SINGLE_USE = 40;
export const PAST_DAYS = 4;

function numbered<Value>(
  prefix: string,
  count: number,
  make: (index: number) => Value,
): Record<string, Value> {
  return Object.fromEntries(Array.from({ length: count }, (_, index) => [`${prefix}${index}`, make(index)]));
}

function line(count: number, task: TaskShape = {}): Shape["tasks"] {
  return numbered("step", count, (index) => ({ ...task, needs: index > 0 ? [`step${index - 1}`] : [] }));
}

function fan(count: number, task: TaskShape = {}): Shape["tasks"] {
  const middle = numbered("part", count, () => ({ ...task, needs: ["split"] }));
  return { split: {}, ...middle, gather: { needs: Object.keys(middle) } };
}

const roomy = { maxActiveRuns: 64 };
const daily = { schedule: "0 0 * * *", partitions: "region" };

export const SHAPES: Record<string, Shape> = {
  chain: { options: roomy, tasks: line(10) },
  fan: { options: roomy, tasks: fan(48) },
  pooled: { options: roomy, tasks: fan(6, { sleep: 40, limits: { pool: "warehouse" } }) },
  keyed: {
    options: roomy,
    tasks: line(1, { sleep: 60, limits: { concurrency: 1, concurrencyKey: "{{ params.customer }}" } }),
  },
  rated: { options: roomy, tasks: line(1, { limits: { rate: `${RATE.starts}/${RATE.window / 1000}s` } }) },
  serial: { options: { maxActiveRuns: 2 }, tasks: line(3, { sleep: 30 }) },
  flaky: { options: roomy, tasks: line(2, { does: "fail-once" }) },
  slow: { options: roomy, tasks: { work: { does: "checkpoint" }, use: { needs: ["work"] } } },
  fragile: { options: roomy, tasks: line(1, { sleep: 500, once: true }) },
  secretive: { options: roomy, tasks: line(1, { does: "leak" }) },
  steady: { options: roomy, tasks: line(300, { sleep: 100 }) },
  ...numbered("doomed-", SINGLE_USE, () => ({ tasks: line(1, { does: "fail" }) })),
  ...numbered("late-", SINGLE_USE, () => ({ options: { sla: "1s" }, tasks: line(1, { sleep: 2500 }) })),
  left: { options: daily, tasks: line(2) },
  right: { options: daily, tasks: line(2) },
  join: { options: { partitions: "region", after: ["left", "right"] }, tasks: line(2, { sleep: 20 }) },
  report: { options: { partitions: "region", after: ["join"] }, tasks: line(2) },
  tick: { options: { schedule: "* * * * *" }, tasks: line(1) },
  tock: { options: { after: ["tick"] }, tasks: line(1) },
};
