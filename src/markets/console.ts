import { z } from "zod";
import { type ConsolePart, view } from "../interfaces/console/view.ts";
import { name } from "../interfaces/http/fields.ts";
import type { ListedMarket, MarketPage } from "./console-views.ts";
import { GAP_WORDS } from "./ingest/data-report.ts";
import type { MarketOverview } from "./market.ts";
import { getMarket, listMarkets, tripsByDay } from "./operations/read.ts";

function listed({
  key,
  name,
  operator,
  state,
  behind,
  syncing,
  paused,
  syncedAt,
  gapHours,
}: MarketOverview): ListedMarket {
  return {
    key,
    name,
    operator,
    state,
    behind,
    syncing,
    paused,
    gapHours,
    syncedAt: syncedAt?.getTime() ?? null,
  };
}

const WRITERS = ["audit", "pipeline:onboard-city", "pipeline:mds-sync"] as const;

export const marketsConsole: ConsolePart = {
  imageOrigins: ({ map }) => (map ? [new URL(map.tiles).origin] : []),
  views: [
    view("markets", z.object({}), async ({ services, actor, live }) => {
      live.watch(...WRITERS);
      return (await listMarkets(services, actor)).map(listed);
    }),
    view(
      "market",
      z.object({ key: name }),
      async ({ services, actor, live }, { key }): Promise<MarketPage> => {
        live.watch(...WRITERS);
        const { market, overview, data, boundary } = await getMarket(services, actor, key);
        const { map } = services.project.settings;
        return {
          ...listed(overview),
          timezone: market.timezone,
          trips: data.trips,
          warehouses: market.warehouses,
          spots: market.deploymentSpots,
          boundary: boundary
            ? {
                geometry: boundary.geometry,
                dots: boundary.dots,
                source: boundary.source,
                provisional: boundary.provisional,
                areaKm2: boundary.areaKm2,
                coverage: boundary.coverage,
              }
            : null,
          days: await tripsByDay(services, actor, market),
          gaps: data.gaps.map(({ from, to, kinds, reason, nextTryAt }) => ({
            from: from.getTime(),
            until: to.getTime(),
            text: `${kinds.join(" and ")}: ${GAP_WORDS[reason]}`,
            retried: nextTryAt !== null,
          })),
          tiles: map ? { url: map.tiles, attribution: map.attribution } : null,
        };
      },
    ),
  ],
};
