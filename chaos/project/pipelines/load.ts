import { randomUUID } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import { type JsonObject, PermanentError, pipeline, type TaskContext } from "signalbox";
import { moment, record } from "../journal.ts";
import { SHAPES, type TaskShape } from "../shapes.ts";

type Context = TaskContext<Record<string, unknown>, Partial<JsonObject>>;

const params = {
  ticket: { type: "string", required: false },
  customer: { type: "string", required: false },
  password: { type: "secret", required: false },
} as const;

async function behave(id: string, { does, sleep: pause }: TaskShape, context: Context): Promise<void> {
  if (pause) await sleep(pause);
  if (does === "fail") throw new PermanentError("This task always fails.");
  if (does === "fail-once" && context.attempt === 1) throw new Error("The first attempt always fails.");
  if (does === "leak") {
    const password = context.params.password as string;
    context.log(`Signing in with ${password}`);
    context.progress(`Using ${password}`);
    await context.checkpoint.save({ password });
    if (context.attempt === 1) throw new Error(`The server refuses ${password}`);
  }
  if (does !== "checkpoint") return;
  // A second attempt lasts long enough to be running still when a frozen first one wakes.
  for (let step = 0; step < (context.attempt === 1 ? 6 : 16); step++) {
    await sleep(400);
    const asked = moment();
    await context.checkpoint.save(step);
    record({ id, saved: asked });
  }
}

async function perform(shape: TaskShape, context: Context): Promise<string> {
  // Not a counter: SIGHUP makes a worker load this file again, which would start one over.
  const id = randomUUID();
  record({
    id,
    // Faults strike the worker, whose child this is.
    pid: process.ppid,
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
    began: moment(),
  });
  try {
    await behave(id, shape, context);
  } catch (error) {
    record({ id, ended: moment(), threw: true });
    throw error;
  }
  record({ id, ended: moment(), threw: false });
  return id;
}

export const recorded = Object.entries(SHAPES).map(([name, { options = {}, tasks }]) => {
  const slotted = options.schedule ?? options.after;
  const start =
    slotted && (options.partitions ? process.env.CHAOS_FIRST_DAY : process.env.CHAOS_FIRST_MINUTE);
  return pipeline({ name, params, ...options, ...(start && { start }) }, ({ task }) => {
    for (const [taskName, shape] of Object.entries(tasks)) {
      const inputs = Object.fromEntries((shape.needs ?? []).map((need) => [need, { name: need }]));
      const retrying = shape.once ? {} : { idempotent: true, retries: 2, retryDelay: "200ms" };
      task(taskName, { inputs, ...retrying, ...shape.limits }, (context) => perform(shape, context));
    }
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
  { name: "shell", params },
  {
    spawn: {
      script: 'sleep 3600 & echo $! >> "$CHAOS_JOURNAL/children"; sleep 2',
      env: { CHAOS_JOURNAL: process.env.CHAOS_JOURNAL! },
      idempotent: true,
    },
  },
);
