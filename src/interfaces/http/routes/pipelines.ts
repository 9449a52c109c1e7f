import { z } from "zod";
import { backfill } from "../../../operations/reruns/rerun.ts";
import { getPipeline, listDefinitions } from "../../../operations/pipelines/catalog.ts";
import { findRuns, history } from "../../../operations/runs/find-runs.ts";
import { lineage } from "../../../operations/pipelines/lineage.ts";
import { count, isoDate, name, page } from "../fields.ts";
import { rerunJson, rerunOptions, rerunSchema, runJson, runSchema, runsJson } from "../run-json.ts";
import { type Route, route } from "../route.ts";

const definition = z
  .looseObject({ name: z.string(), version: z.string(), owners: z.array(z.string()) })
  .describe("As compiled: durations are milliseconds");

const historySchema = z.object({
  pipeline: z.string(),
  runs: z.array(runSchema),
  next: runSchema.nullable(),
  succeeded: z.number(),
  failed: z.number(),
  typicalDuration: z.number().nullable().describe("The median of the successes, in milliseconds"),
});

const lineageSchema = z.object({
  pipeline: z.string(),
  nodes: z.array(
    z.object({
      name: z.string(),
      team: z.string().optional(),
      owners: z.array(z.string()),
      side: z.enum(["self", "upstream", "downstream"]),
      distance: z.number(),
      latest: runSchema.nullable(),
    }),
  ),
  edges: z.array(z.object({ from: z.string(), to: z.string(), dependency: z.looseObject({}) })),
  omitted: z.number(),
});

export type HistoryJson = z.output<typeof historySchema>;
export type LineageJson = z.output<typeof lineageSchema>;

export const pipelineRoutes: Route[] = [
  route({
    method: "get",
    path: "/v1/pipelines",
    summary: "List the registered definitions and pools",
    reply: z.object({ pipelines: z.array(definition), pools: z.record(z.string(), z.number()) }),
    handle: ({ services, actor }) => listDefinitions(services, actor),
  }),
  route({
    method: "get",
    path: "/v1/pipelines/:name",
    summary: "Read a definition",
    reply: definition,
    handle: ({ services, actor, params }) => getPipeline(services, actor, params.name),
  }),
  route({
    method: "get",
    path: "/v1/pipelines/:name/runs",
    summary: "Find the runs of some dates; with none, the run that needs attention, or else the latest",
    query: z.strictObject({
      date: isoDate.optional(),
      to: isoDate.optional().describe("The last date of a range"),
      time: z.iso.time({ precision: -1 }).optional().describe("HH:MM in the run's zone"),
      night: z
        .stringbool()
        .optional()
        .describe("The night that began on the date, if the pipeline ran in it"),
      partition: name.optional(),
      allFailed: z
        .stringbool()
        .optional()
        .describe("With no date: the failed run of every partition that has one"),
    }),
    reply: z.object({ runs: z.array(runSchema) }),
    handle: async ({ services, actor, params, query }) => ({
      runs: runsJson(await findRuns(services, actor, { ...query, pipeline: params.name })),
    }),
  }),
  route({
    method: "get",
    path: "/v1/pipelines/:name/history",
    summary: "Read a pipeline's recent runs, and its next",
    query: z.strictObject({ partition: name.optional(), limit: page.limit }),
    reply: historySchema,
    async handle({ services, actor, params, query }): Promise<HistoryJson> {
      const request = { ...query, pipeline: params.name };
      const { pipeline, runs, next, ...totals } = await history(services, actor, request);
      return { pipeline: pipeline.name, runs: runsJson(runs), next: next ? runJson(next) : null, ...totals };
    },
  }),
  route({
    method: "get",
    path: "/v1/pipelines/:name/lineage",
    summary: "Read what a pipeline depends on, and what depends on it",
    query: z.strictObject({ depth: count.optional() }),
    reply: lineageSchema,
    async handle({ services, actor, params, query }) {
      const found = await lineage(services, actor, { ...query, pipeline: params.name });
      const nodes = found.nodes.map((node) => ({ ...node, latest: node.latest && runJson(node.latest) }));
      return { ...found, pipeline: found.pipeline.name, nodes };
    },
  }),
  route({
    method: "post",
    path: "/v1/pipelines/:name/backfill",
    summary: "Run a range of dates, inclusive, at low priority",
    body: z.strictObject({ from: isoDate, to: isoDate, partition: name.optional(), ...rerunOptions }),
    reply: rerunSchema,
    handle: ({ services, actor, params, body }) =>
      backfill(services, actor, { ...body, pipeline: params.name }).then(rerunJson),
  }),
];
