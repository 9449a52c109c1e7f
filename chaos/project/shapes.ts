// The load as plain data. The pipelines are built from it, and the checker reads the rules from it, not from Signalbox.

/** What careless code does, and what its task's error must then say. */
export const MISDEEDS = {
  exits: /process\.exit\(3\)/,
  rejects: /Nobody awaits this/,
  crashes: /SIGKILL/,
  hoards: /MiB of memory/,
  blocks: /Timed out/,
  "ignores-signal": /Timed out/,
};

export type Misdeed = keyof typeof MISDEEDS;

type Parent = string | { pipeline: string; task?: string; fresh?: `${number}m` };

export interface TaskShape {
  needs?: string[];
  /** Milliseconds. It ignores its abort signal, as careless code does. */
  sleep?: number;
  does?: "fail-once" | "fail" | "checkpoint" | "leak" | "weigh" | "raise-flag" | "linger" | Misdeed;
  /** Its output, if that is not its execution's id. */
  gives?: "list" | "nothing";
  /** These name tasks. */
  flow?: { forEach?: string; when?: string; cleansUp?: string[]; if?: "always" };
  /** Its conditions never let it run. */
  skipped?: boolean;
  /** In place of code, it waits this many milliseconds, or for the flag of that task. */
  wait?: number | { flagOf: string };
  /** Milliseconds. */
  timeout?: number;
  /** The edition of the project that adds it. */
  since?: number;
  /** Neither idempotent nor retried, so it must never begin twice. */
  once?: boolean;
  limits?: { pool?: string; concurrency?: number; concurrencyKey?: string; rate?: string };
}

export interface Shape {
  options?: {
    maxActiveRuns?: number;
    priority?: string;
    sla?: string;
    timeout?: string;
    schedule?: string | { cron: string; calendar: string };
    partitions?: string;
    after?: Parent[];
  };
  /** Each of its runs must fail. */
  fails?: boolean;
  since?: number;
  tasks: Record<string, TaskShape>;
}

export const POOLS = { warehouse: 3, cluster: 3 };
export const RATE = { starts: 5, window: 2000 };
/** Of pipelines that fail, and of those that miss a deadline. Each runs once, so that each needs a message of its own. */
export const SINGLE_USE = 40;
export const PAST_DAYS = 4;
/** Counted from the first of the past days. */
export const CLOSED_DAYS = [1, 3];
const ITEMS = 12;
export const PADDING = 200_000;
/** MiB. */
export const CODE_MEMORY = 768;
export const LAST_EDITION = 20;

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

/** `after` shows when Signalbox took the misdeed to be over. */
function hostile(does: Misdeed, bystander: boolean, timeout?: number): Shape {
  const tasks: Shape["tasks"] = {
    misbehave: { does, sleep: 300, timeout },
    after: { needs: ["misbehave"], flow: { if: "always" } },
    ...(bystander && { bystander: { sleep: 1500 } }),
  };
  return { options: { maxActiveRuns: 1 }, fails: true, tasks };
}

function tidied(work: TaskShape): Shape["tasks"] {
  const destroy = { needs: ["work"], flow: { cleansUp: ["create"] } };
  return { create: {}, work: { ...work, needs: ["create"] }, destroy };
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
  slow: {
    options: roomy,
    tasks: { work: { does: "checkpoint", timeout: 2 * 3_600_000 }, use: { needs: ["work"] } },
  },
  fragile: { options: roomy, tasks: line(1, { sleep: 500, once: true }) },
  secretive: { options: roomy, tasks: line(1, { does: "leak" }) },
  steady: { options: roomy, tasks: line(300, { sleep: 100 }) },
  ...numbered("doomed-", SINGLE_USE, () => ({ fails: true, tasks: line(1, { does: "fail" }) })),
  ...numbered("late-", SINGLE_USE, () => ({ options: { sla: "1s" }, tasks: line(1, { sleep: 2500 }) })),
  heavy: { options: { ...roomy, priority: "critical" }, tasks: line(1, { does: "weigh" }) },
  // These two must spare even the task that shares their process.
  exits: hostile("exits", true),
  rejects: hostile("rejects", true),
  crashes: hostile("crashes", false),
  hoards: hostile("hoards", false),
  blocks: hostile("blocks", false, 3000),
  "ignores-signal": hostile("ignores-signal", false, 3000),
  growing: {
    options: roomy,
    tasks: numbered("step", LAST_EDITION + 1, (since) => ({ since, needs: since > 0 ? ["step0"] : [] })),
  },
  ...numbered("added-", LAST_EDITION + 1, (since) => ({ options: roomy, since, tasks: line(2) })),
  mapped: {
    options: roomy,
    tasks: {
      list: { gives: "list" },
      each: { needs: ["list"], flow: { forEach: "list" }, sleep: 20, limits: { concurrency: 4 } },
      again: { needs: ["list"], flow: { forEach: "list" }, does: "fail-once" },
      gather: { needs: ["each", "again"] },
    },
  },
  branching: {
    options: roomy,
    tasks: {
      yes: {},
      no: { gives: "nothing" },
      taken: { needs: ["yes"], flow: { when: "yes" } },
      untaken: { needs: ["no"], flow: { when: "no" }, skipped: true },
      below: { needs: ["untaken"], skipped: true },
      meet: { needs: ["taken", "below"] },
    },
  },
  waiting: {
    options: roomy,
    tasks: {
      first: {},
      pause: { needs: ["first"], wait: 1000 },
      second: { needs: ["pause"] },
      raise: { sleep: 1200, does: "raise-flag" },
      watch: { wait: { flagOf: "raise" } },
      seen: { needs: ["watch"] },
    },
  },
  tidy: { options: roomy, tasks: tidied({ sleep: 50 }) },
  untidy: { options: roomy, fails: true, tasks: tidied({ does: "fail" }) },
  // Its timeout stops it as a cancel would, long before the work could end.
  overdue: { options: { ...roomy, timeout: "3s" }, fails: true, tasks: tidied({ does: "linger" }) },
  left: { options: daily, tasks: line(2) },
  right: { options: daily, tasks: line(2) },
  join: { options: { partitions: "region", after: ["left", "right"] }, tasks: line(2, { sleep: 20 }) },
  report: { options: { partitions: "region", after: ["join"] }, tasks: line(2) },
  early: { options: { partitions: "region", after: [{ pipeline: "left", task: "step0" }] }, tasks: line(1) },
  opening: { options: { ...daily, schedule: { cron: daily.schedule, calendar: "office" } }, tasks: line(1) },
  recent: { options: { schedule: "* * * * *", after: [{ pipeline: "tick", fresh: "1m" }] }, tasks: line(1) },
  tick: { options: { schedule: "* * * * *" }, tasks: line(1) },
  tock: { options: { after: ["tick"] }, tasks: line(1) },
};

/** An item of a map has the shape of its task. */
export function shapeOf({ pipeline, task }: { pipeline: string; task: string }): TaskShape | undefined {
  return SHAPES[pipeline]?.tasks[task.replace(/\[\d+\]$/, "")];
}

export function outputOf({ gives }: TaskShape, id: string): string | string[] {
  if (!gives) return id;
  return Array.from({ length: gives === "list" ? ITEMS : 0 }, (_, index) => `${id} ${index}`);
}

/** The names under which a task's code runs, if its run succeeds. */
export function namesOf(task: string, { flow, skipped, wait }: TaskShape): string[] {
  if (skipped || wait) return [];
  return flow?.forEach ? Array.from({ length: ITEMS }, (_, index) => `${task}[${index}]`) : [task];
}
