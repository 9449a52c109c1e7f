import { z } from "zod";
import type { Reason, RerunResult } from "../../scheduler/index.ts";
import { PRIORITIES } from "../../model/pipeline.ts";
import { FINAL_RUN_STATES, OPEN_RUN_STATES, type Run } from "../../model/run.ts";
import { FINAL_TASK_STATES, type TaskDetail } from "../../model/task.ts";
import { idOf, name, pauseSchema, reason } from "./fields.ts";

export const runState = z.enum([...OPEN_RUN_STATES, ...FINAL_RUN_STATES]);

export const taskState = z.enum(["pending", "queued", "running", "retrying", ...FINAL_TASK_STATES]);

const taskSchema = z.object({
  name: z.string(),
  state: taskState,
  warned: z.boolean().describe("It failed, and the run went on"),
  items: z
    .partialRecord(taskState, z.number())
    .optional()
    .describe("With forEach: how many items are in each state"),
  attempts: z.number(),
  output: z.unknown(),
  error: z.string().nullable(),
  progress: z.object({ done: z.number(), total: z.number(), text: z.string() }).partial().nullable(),
  waitingFor: z.string().nullable(),
  link: z.string().nullable().describe("The job's page on its own platform"),
  startedAt: z.date().nullable(),
  finishedAt: z.date().nullable(),
});

export const itemSchema = taskSchema.omit({ items: true }).extend({ index: z.number(), item: z.unknown() });

export const runSchema = z.object({
  id: z.string(),
  pipeline: z.string(),
  partition: z.string().nullable(),
  slot: z.date().nullable().describe("Null for an ad hoc run"),
  date: z.string(),
  timezone: z.string(),
  state: runState,
  generation: z.number(),
  stale: z.boolean(),
  held: z.boolean().describe("Left out of a rerun before it had started. Rerunning it releases it"),
  partial: z.boolean(),
  reason: z.string().nullable(),
  priority: z.enum(PRIORITIES),
  origin: z.string(),
  startedBy: z.string().nullable(),
  version: z.string(),
  release: z.number().nullable().describe("The deployed release that it started with"),
  params: z.record(z.string(), z.unknown()).describe("Without the secret ones"),
  deadline: z.date().nullable(),
  createdAt: z.date(),
  startedAt: z.date().nullable(),
  finishedAt: z.date().nullable(),
  tasks: z.array(taskSchema).optional().describe("Left out of lists"),
});

export type RunJson = z.output<typeof runSchema>;
type ShownTask = Pick<TaskDetail, "name" | "state"> & Partial<TaskDetail>;

/** Field by field, so that nothing of the engine's, such as sealed parameters, leaves by accident. */
export function runJson(run: Run, tasks?: ShownTask[]): RunJson {
  return {
    id: String(run.id),
    pipeline: run.pipeline,
    partition: run.partition || null,
    slot: run.slot,
    date: run.date,
    timezone: run.zone,
    state: run.state,
    generation: run.generation,
    stale: run.stale,
    held: run.held,
    partial: run.partial,
    reason: run.reason,
    priority: PRIORITIES[run.priority]!,
    origin: run.origin,
    startedBy: run.startedBy,
    version: run.version,
    release: run.release,
    params: run.params,
    deadline: run.deadline,
    createdAt: run.createdAt,
    startedAt: run.startedAt,
    finishedAt: run.finishedAt,
    tasks: tasks?.map(taskJson),
  };
}

export function taskJson(task: ShownTask): z.output<typeof taskSchema> {
  return {
    name: task.name,
    state: task.state,
    warned: task.warned ?? false,
    items: task.items,
    attempts: task.attempts ?? 0,
    output: task.output ?? null,
    error: task.error ?? null,
    progress: task.progress ?? null,
    waitingFor: task.waitingFor ?? null,
    link: task.link ?? null,
    startedAt: task.startedAt ?? null,
    finishedAt: task.finishedAt ?? null,
  };
}

export function runsJson(runs: Run[]): RunJson[] {
  return runs.map((run) => runJson(run));
}

export function runIdOf(text: string): number {
  return idOf(text, "run");
}

export const reasonSchema = z.object({
  kind: z.string(),
  text: z.string(),
  runId: z.string().optional(),
  task: z.string().optional(),
  until: z.date().optional(),
  causes: z.array(z.unknown()).describe("Its own causes, in the same form"),
});

export type ReasonJson = Omit<z.output<typeof reasonSchema>, "causes"> & { causes: ReasonJson[] };

export function reasonJson({ kind, text, runId, task, until, causes }: Reason): ReasonJson {
  return { kind, text, runId: runId?.toString(), task, until, causes: causes.map(reasonJson) };
}

/** What reruns and backfills both take. */
export const rerunOptions = {
  downstream: z.boolean().optional().describe("Also every run that depends on it"),
  exclude: z
    .array(name)
    .optional()
    .describe("Pipelines to leave out; they go stale, or are held if they have not started"),
  laterPeriods: z
    .boolean()
    .optional()
    .describe("Also the later periods of a pipeline that depends on its own past"),
  dryRun: z.boolean().optional().describe("Only list what would run"),
  preview: name.optional().describe("From a dry run. If anything else would run by now, the answer is 409"),
  idempotencyKey: name
    .optional()
    .describe("Asking again with the same key does nothing more; a different request gets 409"),
  why: reason,
};

const leftOut = z.array(z.object({ run: runSchema, why: z.string() }));

export const rerunSchema = z.object({
  runs: z.array(runSchema).describe("In the order in which they run"),
  leftStale: leftOut,
  held: leftOut.describe("They do not start until released, by rerunning them"),
  carryOn: z
    .array(runSchema)
    .describe("Blocked runs outside the rerun that go on once their parents have succeeded"),
  followers: z.array(z.string()).describe("Pipelines that get a run when an ad hoc run here first succeeds"),
  pauses: z.array(pauseSchema).describe("Those that stand in its way"),
  preview: z.string().describe("Send it back to start this plan and no other"),
  newVersions: z.array(z.string()).describe("Pipelines that take a newer definition than they last ran with"),
  repeated: z.boolean().describe("It had been asked for already, so nothing new was started"),
});

export type RerunJson = z.output<typeof rerunSchema>;

export function rerunJson(result: RerunResult): RerunJson {
  return {
    runs: runsJson(result.runs),
    leftStale: result.leftStale.map(({ run, why }) => ({ run: runJson(run), why })),
    held: result.held.map(({ run, why }) => ({ run: runJson(run), why })),
    carryOn: runsJson(result.carryOn),
    followers: result.followers,
    pauses: result.pauses,
    preview: result.fingerprint,
    newVersions: result.newVersions,
    repeated: result.repeated,
  };
}
