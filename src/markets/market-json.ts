import { z } from "zod";
import { describeDialects } from "./feed-access.ts";
import { MARKET_STATES } from "./market.ts";
import type { MarketReport } from "./operations/read.ts";

export const overviewSchema = z.object({
  key: z.string(),
  name: z.string(),
  operator: z.string(),
  timezone: z.string(),
  state: z.enum(MARKET_STATES),
  syncedAt: z.date().nullable(),
  dataUntil: z.date().nullable().describe("The end of the newest hour whose trips are stored"),
  behind: z.boolean().describe("Active, but no sync has succeeded for 20 minutes"),
  gapHours: z.number(),
});

const places = z.array(z.object({ name: z.string(), lat: z.number(), lng: z.number() }));
export const boundaryFacts = z.object({
  source: z.enum(["derived", "uploaded"]),
  areaKm2: z.number(),
  parts: z.number(),
  place: z.string().describe('Where on Earth it is, such as "near Madrid, Spain"'),
  coverage: z.number().nullable(),
  updatedAt: z.date(),
});

export const marketSchema = overviewSchema.extend({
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

export function marketJson({ market, overview, data, boundary }: MarketReport): MarketJson {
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
