import { z } from "zod";
import { type Route, route } from "../interfaces/http/route.ts";
import { runJson, runSchema, runsJson } from "../interfaces/http/run-json.ts";
import { Refusal } from "../model/errors.ts";
import type { JsonObject } from "../model/json.ts";
import { pauseName } from "../model/pause.ts";
import { boundaryFeature } from "./boundary/geojson.ts";
import { boundaryFacts } from "./boundary/measure.ts";
import { DETAIL_FIELDS } from "./details.ts";
import { describeDialects } from "./feed-access.ts";
import { overviewSchema } from "./market.ts";
import { checkBatch, startBatch } from "./operations/batch.ts";
import { editMarket, recomputeBoundary, uploadBoundary } from "./operations/change.ts";
import { setCredentials } from "./operations/credentials.ts";
import {
  deleteMarket,
  pauseMarket,
  restoreMarket,
  resumeMarket,
  retireMarket,
} from "./operations/life-cycle.ts";
import { onboard } from "./operations/onboard.ts";
import { getMarket, listMarkets, type MarketReport } from "./operations/read.ts";

const places = z.array(z.object({ name: z.string(), lat: z.number(), lng: z.number() }));

const marketSchema = overviewSchema.extend({
  trips: z.number(),
  events: z.number(),
  boundary: z.unknown().describe("A GeoJSON MultiPolygon, or null"),
  boundaryFacts: boundaryFacts.nullable(),
  mdsUrl: z.string(),
  mdsVersion: z.string(),
  feed: z.string(),
  historyFrom: z.date(),
  warehouses: places,
  deploymentSpots: places,
  shifts: z.array(z.string()),
  vans: z.number().nullable(),
  vanCapacity: z.number().nullable(),
  extras: z.record(z.string(), z.unknown()),
  rejected: z.number(),
  deviations: z.record(z.string(), z.number()),
  gaps: z.array(
    z.object({
      from: z.date(),
      to: z.date(),
      kinds: z.array(z.string()),
      reason: z.string(),
      nextTryAt: z.date().nullable(),
    }),
  ),
});

export type MarketJson = z.output<typeof marketSchema>;

function marketJson({ market, overview, data, boundary }: MarketReport): MarketJson {
  return marketSchema.parse({
    ...market,
    ...overview,
    ...data,
    mdsVersion: market.dialects.trips.version,
    feed: describeDialects(market.dialects),
    boundary: boundary?.geometry ?? null,
    boundaryFacts: boundary ?? null,
  });
}

const anyValue = z.unknown().optional();

const released = z.object({
  key: z.string(),
  heldBy: z.array(z.string()).describe("The pauses that still hold its sync"),
});

/** Resuming and restoring both let a market's sync go on, unless another pause holds it. */
const releaseRoute = (action: "resume" | "restore", summary: string, release: typeof resumeMarket): Route =>
  route({
    method: "post",
    path: `/v1/markets/:key/${action}`,
    summary,
    reply: released,
    async handle({ services, actor, params }) {
      const { market, heldBy } = await release(services, actor, params.key);
      return { key: market.key, heldBy: heldBy.map(pauseName) };
    },
  });

const stopRoute = (action: "pause" | "retire", summary: string, stop: typeof retireMarket): Route =>
  route({
    method: "post",
    path: `/v1/markets/:key/${action}`,
    summary,
    reply: z.object({ key: z.string() }),
    handle: async ({ services, actor, params }) => ({ key: (await stop(services, actor, params.key)).key }),
  });

export const marketRoutes: Route[] = [
  route({
    method: "get",
    path: "/v1/markets",
    summary: "List markets with their freshness",
    query: z.strictObject({
      search: z.string().max(200).optional().describe("Part of a key, city or operator; or a state"),
    }),
    reply: z.object({ markets: z.array(overviewSchema) }),
    handle: async ({ services, actor, query }) => ({
      markets: await listMarkets(services, actor, query.search),
    }),
  }),
  route({
    method: "post",
    path: "/v1/markets",
    summary:
      "Check a city and its feed, then onboard it; for an existing market, preview the update unless confirmed",
    body: z.strictObject({
      params: z.record(z.string(), z.unknown()).describe("The parameters of onboard-city"),
      confirm: z.boolean().optional(),
      idempotencyKey: z.string().max(200).optional(),
    }),
    reply: z.object({
      key: z.string(),
      changes: z.array(z.string()).optional(),
      warning: z.string().optional(),
      question: z.string().optional().describe("To be answered with the parameter sameFeed"),
      run: runSchema.optional(),
    }),
    async handle({ services, actor, body }) {
      const result = await onboard(services, actor, { ...body, params: body.params as JsonObject });
      const outcome = result.outcome === "preview" ? result.preview : { run: runJson(result.run) };
      return { key: result.request.key, ...outcome };
    },
  }),
  route({
    method: "get",
    path: "/v1/markets/:key",
    summary: "Read a market",
    reply: marketSchema,
    handle: async ({ services, actor, params }) => marketJson(await getMarket(services, actor, params.key)),
  }),
  route({
    method: "patch",
    path: "/v1/markets/:key",
    summary: "Edit a market",
    body: z.strictObject(Object.fromEntries(DETAIL_FIELDS.map((field) => [field, anyValue]))),
    reply: z.object({ key: z.string(), changes: z.array(z.string()) }),
    async handle({ services, actor, params, body }) {
      const { market, changes } = await editMarket(services, actor, params.key, body);
      return { key: market.key, changes };
    },
  }),
  stopRoute(
    "pause",
    "Pause a market's sync and pipelines",
    async (...args) => (await pauseMarket(...args)).market,
  ),
  releaseRoute("resume", "Resume a paused market", resumeMarket),
  stopRoute("retire", "Retire a market, keeping its data", retireMarket),
  releaseRoute("restore", "Bring a retired market back", restoreMarket),
  route({
    method: "delete",
    path: "/v1/markets/:key",
    summary: "Delete a retired or half-made market, with its data",
    reply: z.object({ key: z.string() }),
    handle: async ({ services, actor, params }) => ({
      key: (await deleteMarket(services, actor, params.key)).key,
    }),
  }),
  route({
    method: "get",
    path: "/v1/markets/:key/boundary",
    summary: "Read a market's boundary as a GeoJSON feature",
    async handle({ services, actor, params }) {
      const { market, boundary } = await getMarket(services, actor, params.key);
      if (!boundary) throw new Refusal("not_found", `${market.name} has no boundary yet.`);
      return boundaryFeature(market, boundary);
    },
  }),
  route({
    method: "put",
    path: "/v1/markets/:key/boundary",
    summary: "Replace a market's boundary with a GeoJSON file",
    upload: "application/geo+json",
    reply: boundaryFacts,
    handle: async ({ services, actor, params, body }) =>
      boundaryFacts.parse((await uploadBoundary(services, actor, params.key, body as Buffer)).boundary),
  }),
  route({
    method: "post",
    path: "/v1/markets/:key/boundary/recompute",
    summary: "Derive a market's boundary from its trips again",
    reply: boundaryFacts,
    handle: async ({ services, actor, params }) =>
      boundaryFacts.parse((await recomputeBoundary(services, actor, params.key)).boundary),
  }),
  route({
    method: "put",
    path: "/v1/operators/:operator/credentials",
    summary: "Check and store an operator's MDS credentials, for all its cities",
    body: z.strictObject({
      mdsUrl: z.string().optional(),
      mdsToken: z.string().optional(),
      mdsCredentials: anyValue,
    }),
    reply: z.object({ operator: z.string(), origin: z.string(), cities: z.array(z.string()) }),
    handle: ({ services, actor, params, body }) =>
      setCredentials(services, actor, { ...body, operator: params.operator }),
  }),
  route({
    method: "post",
    path: "/v1/market-batches",
    summary: "Check a CSV of cities: its problems by row, or a batch to start",
    upload: "text/csv",
    reply: z.object({
      batch: z
        .object({ id: z.string(), cities: z.array(z.unknown()), lackCredentials: z.array(z.unknown()) })
        .nullable(),
      problems: z.array(z.object({ row: z.number(), city: z.string(), problem: z.string() })),
      ignoredColumns: z.array(z.string()),
    }),
    handle: ({ services, actor, body }) => checkBatch(services, actor, body as Buffer),
  }),
  route({
    method: "post",
    path: "/v1/market-batches/:id/start",
    summary: "Onboard every city of a checked batch",
    reply: z.object({ runs: z.array(runSchema) }),
    handle: async ({ services, actor, params }) => ({
      runs: runsJson((await startBatch(services, actor, { id: params.id })).runs),
    }),
  }),
];
