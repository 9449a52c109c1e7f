import { randomUUID } from "node:crypto";
import { type JsonObject, pipeline, type TaskContext } from "signalbox";
import { behave, flagOf } from "../behaviour.ts";
import { EDITION } from "../edition.ts";
import { moment, record } from "../journal.ts";
import { MISDEEDS, outputOf, SHAPES, type TaskShape } from "../shapes.ts";

type Context = TaskContext<Record<string, unknown>, Partial<JsonObject>>;

const params = {
  ticket: { type: "string", required: false },
  customer: { type: "string", required: false },
  padding: { type: "string", required: false },
  password: { type: "secret", required: false },
} as const;

async function perform(shape: TaskShape, context: Context): Promise<string | string[]> {
  // Not a counter: SIGHUP makes a worker load this file again, which would start one over.
  const id = randomUUID();
  record({
    id,
    pid: Number(process.env.CHAOS_WORKER),
    child: process.pid,
    pipeline: context.run.pipeline,
    partition: context.partition?.key ?? "",
    slot: context.slot?.toISOString() ?? null,
    ticket: context.params.ticket as string | undefined,
    customer: context.params.customer as string | undefined,
    run: context.run.id,
    generation: context.run.generation,
    task: context.task,
    attempt: context.attempt,
    inputs: context.inputs,
    item: context.item,
    began: moment(),
  });
  try {
    await behave(id, shape, context);
  } catch (error) {
    record({ id, ended: moment(), threw: true });
    throw error;
  }
  record({ id, ended: moment(), threw: false });
  return outputOf(shape, id);
}

function present<Item extends { since?: number }>(items: Record<string, Item>): [string, Item][] {
  return Object.entries(items).filter(([, { since = 0 }]) => since <= EDITION);
}

function optionsOf({ needs = [], flow = {}, once, does = "", timeout, limits }: TaskShape): object {
  const { forEach, when, ...rest } = flow;
  return {
    inputs: Object.fromEntries(needs.map((name) => [name, { name }])),
    ...(!once && { idempotent: true, retries: does in MISDEEDS ? 0 : 2, retryDelay: "200ms" }),
    ...(forEach && { forEach: { name: forEach } }),
    ...(when && { when: { name: when } }),
    ...(timeout && { timeout: `${timeout}ms` }),
    ...rest,
    ...limits,
  };
}

function waitOf({ needs, wait }: TaskShape): object {
  if (typeof wait === "number") return { needs, wait: `${wait}ms` };
  return { needs, wait: { script: `test -e "${flagOf("$SIGNALBOX_RUN_ID")}"`, every: "1s" } };
}

export const recorded = present(SHAPES).map(([name, { options = {}, tasks, since }]) => {
  const slotted = options.schedule ?? options.after;
  const start =
    slotted && (options.partitions ? process.env.CHAOS_FIRST_DAY : process.env.CHAOS_FIRST_MINUTE);
  return pipeline({ name, params, ...options, ...(start && { start }) }, ({ task }) => {
    for (const [taskName, shape] of present(tasks)) {
      if (shape.wait) task(taskName, waitOf(shape));
      else task(taskName, optionsOf(shape), (context) => perform(shape, context));
    }
    // Only an upgraded worker has this variable, and the task has no retry to make up for another.
    if (since === undefined) return;
    task("equipped", {
      script: 'test "$NEW"',
      env: { NEW: { env: `CHAOS_SINCE_${since}` } },
      idempotent: true,
    });
  });
});

export const remote = pipeline(
  { name: "remote", params },
  {
    job: {
      airflow: { connection: "airflow", dag: "work", conf: { ticket: "{{ params.ticket }}" } },
      pool: "cluster",
    },
  },
);

// It leaves a child behind, which must die with the script, or with the worker.
export const shell = pipeline(
  { name: "shell", params, maxActiveRuns: 64 },
  {
    spawn: {
      script: 'sleep 3600 & echo $! >> "$CHAOS_JOURNAL/children"; sleep 2',
      env: { CHAOS_JOURNAL: process.env.CHAOS_JOURNAL! },
      idempotent: true,
    },
  },
);
