import { type Actor, authorize } from "../../model/permissions.ts";
import { Refusal } from "../../model/errors.ts";
import type { Run } from "../../model/run.ts";
import { didYouMean } from "../../model/text/suggest.ts";
import type { Sql } from "../../platform/storage/database.ts";
import { loadKeyedRuns } from "../../scheduler/tables/runs/load.ts";
import { openRunParams, unsuccessfulRuns } from "../../scheduler/tables/runs/lookups.ts";
import type { Services } from "../../services.ts";
import type { Boundary } from "../boundary/measure.ts";
import { ONBOARD_CITY } from "../city-request.ts";
import { asText } from "../details.ts";
import type { DataReport } from "../ingest/data-report.ts";
import { marketKey, slug } from "../key.ts";
import { beingOnboarded, type Market, type MarketOverview } from "../market.ts";
import { type DayOfTrips, loadDataReport, loadDays } from "../tables/hours.ts";
import {
  type KnownOperator,
  knownOperators,
  loadBoundary,
  loadMarket,
  loadOverviews,
  marketNames,
} from "../tables/markets.ts";

/** A market by its key, by operator and city, or by the city alone when only one operator has it. */
export async function findMarket(sql: Sql, typed: string): Promise<Market> {
  const wanted = slug(typed.slice(0, 200));
  const exact = await loadMarket(sql, wanted);
  if (exact) return exact;
  const known = await marketNames(sql);
  const isMeant = ({ name, operator }: Pick<Market, "name" | "operator">): boolean =>
    [name, `${operator} ${name}`, `${name} ${operator}`].some((spelling) => slug(spelling) === wanted);
  const matches = known.filter(isMeant);
  if (matches.length > 1)
    throw new Refusal(
      "invalid",
      `Several operators have that city. Which one: ${matches.map(({ key }) => key).join(", ")}?`,
    );
  const market = matches[0] && (await loadMarket(sql, matches[0].key));
  if (market) return market;
  const coming = (await openRunParams(sql, ONBOARD_CITY)).map(cityOf).find(isMeant);
  if (coming) throw beingOnboarded(coming.name, coming.operator);
  const keys = known.map(({ key }) => key);
  const names = known.map(({ name }) => name);
  const suggestion = didYouMean(wanted, keys) || didYouMean(typed, names);
  throw new Refusal("not_found", `There is no market "${typed.slice(0, 100)}".${suggestion}`);
}

/** The market, if the actor may change markets. Forms ask before they open, so that nobody fills one in for nothing. */
export function marketToChange({ db, project }: Services, actor: Actor, typed: string): Promise<Market> {
  authorize(project.settings, actor, { kind: "partitions" });
  return findMarket(db, typed);
}

/** The city that an onboarding with these parameters is for. */
export const cityOf = ({ params }: Pick<Run, "params">): Pick<Market, "name" | "operator"> => ({
  name: asText(params.city),
  operator: asText(params.operator),
});

export const keyOnboardedBy = (run: Pick<Run, "params">): string =>
  marketKey(cityOf(run).operator, cityOf(run).name);

/** The keys of the markets that a run is onboarding now. */
export async function marketsBeingOnboarded(sql: Sql): Promise<Set<string>> {
  return new Set((await openRunParams(sql, ONBOARD_CITY)).map(keyOnboardedBy));
}

/** Whether an onboarding has this idempotency key. */
export async function wasStarted(sql: Sql, key: string): Promise<boolean> {
  return (await loadKeyedRuns(sql, [{ pipeline: ONBOARD_CITY, key }])).length > 0;
}

export type FailedRun = Run & { error: string };

/** Those of the runs that are onboardings and failed or were cancelled, each with its cause. */
export async function failedOnboardings(
  { db, project }: Services,
  actor: Actor,
  runIds: number[],
): Promise<FailedRun[]> {
  authorize(project.settings, actor, { kind: "read" });
  return unsuccessfulRuns(db, runIds, ONBOARD_CITY);
}

export async function failedOnboarding(services: Services, actor: Actor, runId: number): Promise<FailedRun> {
  const [failed] = await failedOnboardings(services, actor, [runId]);
  if (!failed)
    throw new Refusal(
      "conflict",
      "That onboarding has been rerun or replaced since, so there is nothing to retry.",
    );
  return failed;
}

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
    ({ key, name, operator, state, behind, paused }) =>
      `${operator} ${name}`.toLowerCase().includes(wanted) ||
      (inKey !== "" && key.includes(inKey)) ||
      wanted === state ||
      (wanted === "paused" && paused) ||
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

export function tripsByDay(
  { db, clock, project }: Services,
  actor: Actor,
  market: Market,
): Promise<DayOfTrips[]> {
  authorize(project.settings, actor, { kind: "read" });
  return loadDays(db, market, clock.now());
}

export async function listOperators({ db, project }: Services, actor: Actor): Promise<KnownOperator[]> {
  authorize(project.settings, actor, { kind: "read" });
  return knownOperators(db);
}
