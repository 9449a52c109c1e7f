import { z } from "zod";
import { cancel, mark } from "../../../operations/runs/change-run.ts";
import { getRun, listItems, listRuns, runsById, why } from "../../../operations/runs/runs.ts";
import { rerun } from "../../../operations/reruns/rerun.ts";
import { trigger } from "../../../operations/runs/trigger.ts";
import { instant, isoDate, jsonObject, name, page, reason } from "../fields.ts";
import {
  itemSchema,
  reasonJson,
  reasonSchema,
  rerunJson,
  rerunOptions,
  rerunSchema,
  runIdOf,
  type RunJson,
  runJson,
  runSchema,
  runsJson,
  runState,
  taskJson,
  taskState,
} from "../run-json.ts";
import { type Call, type Route, route } from "../route.ts";
import { indexOf } from "../../../model/runs/items.ts";

async function readRun({ services, actor }: Pick<Call, "services" | "actor">, id: number): Promise<RunJson> {
  const { run, tasks } = await getRun(services, actor, id);
  return runJson(run, tasks);
}

const fromTask = name
  .optional()
  .describe("This task and those below it. Default: those that did not succeed");

export const runRoutes: Route[] = [
  route({
    method: "post",
    path: "/v1/pipelines/:name/runs",
    summary: "Start a run",
    body: z.strictObject({
      params: jsonObject.optional(),
      partition: name.optional(),
      slot: instant.optional().describe("Start the run for this slot, rather than an ad hoc one"),
      idempotencyKey: name.optional().describe("Asking again with the same key gives the same run"),
      why: reason,
    }),
    reply: runSchema.extend({
      created: z.boolean().describe("False when the key, or the slot, had its run already"),
      currentSlot: z
        .date()
        .optional()
        .describe("A slotted pipeline ran ad hoc, which satisfies no dependant"),
    }),
    async handle(call) {
      const { services, actor, params, body } = call;
      const request = { ...body, pipeline: params.name };
      const { run, created, currentSlot } = await trigger(services, actor, request);
      if (!created) return { ...(await readRun(call, run.id)), created };
      // What a new run's tasks are follows from its definition, which saves the busiest call two queries.
      const { tasks } = await services.engine.definition(run.version);
      const states = tasks.map(({ name, needs }) => ({
        name,
        state: run.state === "running" && needs.length === 0 ? ("queued" as const) : ("pending" as const),
      }));
      return { ...runJson(run, states), created, currentSlot: currentSlot?.at };
    },
  }),
  route({
    method: "get",
    path: "/v1/runs/:id",
    summary: "Read a run and its tasks",
    reply: runSchema,
    handle: (call) => readRun(call, runIdOf(call.params.id)),
  }),
  route({
    method: "get",
    path: "/v1/runs",
    summary: "List runs, newest first",
    query: z.strictObject({
      pipeline: name.optional(),
      state: runState.optional(),
      date: isoDate.optional(),
      partition: name.optional(),
      ids: z
        .string()
        .optional()
        .describe("Just these runs, separated by commas; the other filters do not apply"),
      ...page,
    }),
    reply: z.object({ runs: z.array(runSchema), next: z.string().nullable() }),
    async handle({ services, actor, query: { ids, ...filter } }) {
      if (ids)
        return { runs: runsJson(await runsById(services, actor, ids.split(",").map(runIdOf))), next: null };
      const { runs, next } = await listRuns(services, actor, filter);
      return { runs: runsJson(runs), next };
    },
  }),
  route({
    method: "get",
    path: "/v1/runs/:id/tasks/:task/items",
    summary: "List the items of a task with forEach, in order",
    query: z.strictObject({
      state: taskState.optional(),
      ...page,
      cursor: z
        .string()
        .regex(/^\d{1,5}$/, 'It must be the "next" of an earlier reply.')
        .optional(),
    }),
    reply: z.object({ items: z.array(itemSchema), next: z.string().nullable() }),
    async handle({ services, actor, params, query: { state, cursor, limit = 100 } }) {
      const wanted = { states: state && [state], from: Number(cursor ?? 0), limit: limit + 1 };
      const found = await listItems(services, actor, {
        runId: runIdOf(params.id),
        task: params.task,
        ...wanted,
      });
      const items = found.map((one) => ({ ...taskJson(one), index: indexOf(one.name)!, item: one.item }));
      return { items: items.slice(0, limit), next: items[limit]?.index.toString() ?? null };
    },
  }),
  route({
    method: "get",
    path: "/v1/runs/:id/why",
    summary: "Explain a run's state, down to the root cause",
    reply: z.object({ run: runSchema, summary: z.string(), causes: z.array(reasonSchema) }),
    async handle({ services, actor, params }) {
      const { run, summary, causes } = await why(services, actor, { runId: runIdOf(params.id) });
      return { run: runJson(run), summary, causes: causes.map(reasonJson) };
    },
  }),
  route({
    method: "post",
    path: "/v1/runs/:id/rerun",
    summary: "Rerun a run, and perhaps all that depends on it",
    body: z.strictObject({ fromTask, ...rerunOptions }),
    reply: rerunSchema,
    handle: ({ services, actor, params, body }) =>
      rerun(services, actor, { ...body, runIds: [runIdOf(params.id)] }).then(rerunJson),
  }),
  route({
    method: "post",
    path: "/v1/reruns",
    summary: "Rerun several runs as one, so that a shared dependant runs once",
    body: z.strictObject({ runIds: z.array(z.string()).min(1), fromTask, ...rerunOptions }),
    reply: rerunSchema,
    handle: ({ services, actor, body }) =>
      rerun(services, actor, { ...body, runIds: body.runIds.map(runIdOf) }).then(rerunJson),
  }),
  route({
    method: "post",
    path: "/v1/runs/:id/cancel",
    summary: "Cancel a run; it stays running until its work has really stopped",
    body: z.strictObject({ why: reason }),
    reply: runSchema,
    async handle(call) {
      const runId = runIdOf(call.params.id);
      const { id } = await cancel(call.services, call.actor, { ...call.body, runId });
      return readRun(call, id);
    },
  }),
  route({
    method: "post",
    path: "/v1/runs/:id/mark",
    summary: "Set the outcome of a run or a task by hand",
    body: z.strictObject({
      state: z.enum(["succeeded", "failed", "skipped"]),
      task: name.optional(),
      why: reason,
    }),
    reply: runSchema,
    async handle(call) {
      const { id } = await mark(call.services, call.actor, { ...call.body, runId: runIdOf(call.params.id) });
      return readRun(call, id);
    },
  }),
];
