import type { Actor } from "../../model/actor.ts";
import { authorize } from "../../model/permissions.ts";
import type { Services } from "../../services.ts";
import type { Boundary } from "../boundary/measure.ts";
import type { DataReport } from "../ingest/data-report.ts";
import { slug } from "../key.ts";
import type { Market, MarketOverview } from "../market.ts";
import { loadBoundary } from "../tables/boundaries.ts";
import { loadDataReport } from "../tables/hours.ts";
import { type KnownOperator, knownOperators, loadOverviews } from "../tables/markets.ts";
import { findMarket } from "./find.ts";

/** `search` matches part of a key, city or operator, or a whole state. */
export async function listMarkets(
  { db, clock, project }: Services,
  actor: Actor,
  search = "",
): Promise<MarketOverview[]> {
  authorize(project.settings, actor, { kind: "read" });
  const wanted = search.trim().toLowerCase();
  const inKey = slug(wanted);
  return (await loadOverviews(db, clock.now())).filter(
    ({ key, name, operator, state, behind }) =>
      `${operator} ${name}`.toLowerCase().includes(wanted) ||
      (inKey !== "" && key.includes(inKey)) ||
      wanted === state ||
      (wanted === "behind" && behind),
  );
}

export interface MarketReport {
  market: Market;
  overview: MarketOverview;
  data: DataReport;
  boundary: Boundary | undefined;
}

export async function getMarket(
  { db, clock, project }: Services,
  actor: Actor,
  typed: string,
): Promise<MarketReport> {
  authorize(project.settings, actor, { kind: "read" });
  const market = await findMarket(db, typed);
  const [overview] = await loadOverviews(db, clock.now(), [market.key]);
  return {
    market,
    overview: overview!,
    data: await loadDataReport(db, market.id, clock.now()),
    boundary: await loadBoundary(db, market.id),
  };
}

export async function listOperators({ db, project }: Services, actor: Actor): Promise<KnownOperator[]> {
  authorize(project.settings, actor, { kind: "read" });
  return knownOperators(db);
}
