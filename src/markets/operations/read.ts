import { authorize } from "../../model/permissions.ts";
import type { Actor } from "../../model/actor.ts";
import type { Services } from "../../services.ts";
import { type Boundary, loadBoundary } from "../boundary/store.ts";
import { type DataReport, loadDataReport } from "../ingest/data-report.ts";
import { slug } from "../key.ts";
import type { Market } from "../market.ts";
import { loadOverviews, type MarketOverview } from "../overview.ts";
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

export interface KnownOperator {
  key: string;
  name: string;
  /** Newest first. */
  cities: Pick<Market, "key" | "name" | "mdsUrl" | "timezone">[];
}

export async function listOperators({ db, project }: Services, actor: Actor): Promise<KnownOperator[]> {
  authorize(project.settings, actor, { kind: "read" });
  return db.query<KnownOperator>(
    `select operator_key as key, (array_agg(operator order by id))[1] as name,
       json_agg(json_build_object('key', key, 'name', name, 'mdsUrl', mds_url, 'timezone', timezone) order by id desc) as cities
     from markets group by operator_key order by operator_key`,
  );
}
