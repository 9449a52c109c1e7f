import { z } from "zod";
import { ExactNumber } from "../../../model/json.ts";
import type { Partition } from "../../../model/partition.ts";
import { putPartition, getCatalog } from "../../../operations/pipelines/catalog.ts";
import { postEvent } from "../../../operations/runs/trigger.ts";
import { listPauses, pause, resume } from "../../../operations/pauses/pause.ts";
import { instant, json, jsonObject, name, reason, pauseKind, pauseSchema, idOf } from "../fields.ts";
import { type Route, route } from "../route.ts";
import { runSchema, runsJson } from "../run-json.ts";

const eventId = z.preprocess(
  (id) => (id instanceof ExactNumber ? id.value : id),
  z.union([name, z.int().transform(String)]),
);

const pauseTarget = {
  kind: pauseKind.default("pipeline"),
  target: name.describe("A pipeline or a pattern such as `client-*`, a team, a tag, a {partition} or a pool"),
  set: name.optional().describe("A partition's set. Needed only if several sets have that key"),
  why: reason,
};

const resumedSchema = z.object({
  pauses: z.array(pauseSchema),
  remaining: z.array(pauseSchema).describe("Other pauses, in force or to come, over some of the same runs"),
  missed: z.number().describe("Slots that passed under it"),
});

const partitionSchema = z.object({
  set: z.string(),
  key: z.string(),
  timezone: z.string().nullable(),
  values: z.record(z.string(), z.unknown()),
  active: z.boolean(),
  createdAt: z.date(),
  retiredAt: z.date().nullable(),
  onlyFor: z
    .array(z.string())
    .nullable()
    .describe("While it is being set up: the only pipelines that run for it"),
});

function partitionJson(partition: Partition): z.output<typeof partitionSchema> {
  const { set, key, timezone, values, createdAt, retiredAt, onlyFor } = partition;
  return { set, key, timezone, values, createdAt, retiredAt, onlyFor, active: retiredAt === null };
}

export const controlRoutes: Route[] = [
  route({
    method: "post",
    path: "/v1/events",
    summary: "Tell Signalbox that something happened elsewhere",
    body: z.strictObject({
      name,
      id: eventId.describe("The same name and id twice is one event"),
      at: instant.optional().describe("The time its data stands for. Default: now"),
      partition: name.optional(),
      status: z.enum(["succeeded", "failed"]).optional(),
      payload: json.optional(),
    }),
    reply: z.object({
      duplicate: z.boolean(),
      runs: z.array(runSchema).describe("Those it started through `on`"),
      notStarted: z
        .array(z.object({ pipeline: z.string(), reason: z.string() }))
        .describe("Pipelines that start on it and could not"),
    }),
    async handle({ services, actor, body }) {
      const { runs, ...rest } = await postEvent(services, actor, body);
      return { ...rest, runs: runsJson(runs) };
    },
  }),
  route({
    method: "get",
    path: "/v1/partitions/:set",
    summary: "List a set's partitions",
    reply: z.object({ partitions: z.array(partitionSchema) }),
    handle: async ({ services, actor, params }) => ({
      partitions: (await getCatalog(services, actor)).partitionsOf(params.set).map(partitionJson),
    }),
  }),
  route({
    method: "put",
    path: "/v1/partitions/:set/:key",
    summary: "Add, edit or retire a partition; what is left out stays as it is",
    body: z.strictObject({
      timezone: name.optional(),
      values: jsonObject.optional().describe("Merged key by key"),
      active: z.boolean().optional(),
      why: reason,
    }),
    reply: partitionSchema,
    handle: async ({ services, actor, params, body }) =>
      partitionJson(await putPartition(services, actor, { ...body, ...params })),
  }),
  route({
    method: "get",
    path: "/v1/pauses",
    summary: "List the pauses in force or still to come",
    reply: z.object({ pauses: z.array(pauseSchema) }),
    handle: async ({ services, actor }) => ({ pauses: await listPauses(services, actor) }),
  }),
  route({
    method: "post",
    path: "/v1/pauses",
    summary: "Pause; running tasks finish",
    body: z.strictObject({ ...pauseTarget, from: instant.optional(), until: instant.optional() }),
    reply: z.object({
      pause: pauseSchema,
      pipelines: z.array(z.string()),
      threatened: z
        .array(runSchema)
        .describe("Runs whose deadline it puts at risk. One not planned yet has a negative id"),
    }),
    async handle({ services, actor, body }) {
      const result = await pause(services, actor, body);
      return { ...result, threatened: runsJson(result.threatened) };
    },
  }),
  route({
    method: "post",
    path: "/v1/pauses/resume",
    summary: "End a target's pause: your own, or else the only one",
    body: z.strictObject({
      ...pauseTarget,
      all: z
        .boolean()
        .optional()
        .describe("Every pause of this target, other people's and those to come too"),
    }),
    reply: resumedSchema,
    handle: ({ services, actor, body }) => resume(services, actor, body),
  }),
  route({
    method: "post",
    path: "/v1/pauses/:id/resume",
    summary: "End one pause",
    body: z.strictObject({ why: reason }),
    reply: resumedSchema,
    handle: ({ services, actor, params, body }) =>
      resume(services, actor, { ...body, id: idOf(params.id, "pause") }),
  }),
];
