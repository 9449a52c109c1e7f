import { authorize } from "../../model/permissions.ts";
import { parseTopic } from "../../model/grammar/topics.ts";
import { parseDate } from "../../model/calendar/typed-dates.ts";
import { dateIn } from "../../model/calendar/zones.ts";
import { MARKET_SET } from "../../markets/market.ts";
import type { Actor } from "../../model/actor.ts";
import type { Catalog } from "../../model/catalog.ts";
import { Refusal } from "../../model/errors.ts";
import { NO_TEAM } from "../../reports/board.ts";
import { EVERYTHING, labelOf, type ReportScope, scopeOfTopics } from "../../model/report-scope.ts";
import { untallyChangedRuns } from "../../reports/tallies.ts";
import type { Services } from "../../services.ts";
import { findPartition, findMatching } from "../../model/grammar/names.ts";

/** Each of these narrows a board, digest or report further, by a name or a pattern. */
export interface Filter {
  pipeline?: string | undefined;
  team?: string | undefined;
  market?: string | undefined;
  /** In place of those: topics as in a subscription, any of which may cover a run. */
  anyOf?: string[] | undefined;
}

export function teamsOf(catalog: Catalog): string[] {
  return [...new Set([...catalog.pipelines.values()].map(({ team }) => team ?? NO_TEAM))].sort();
}

export function marketsOf(catalog: Catalog): string[] {
  return catalog.partitionsOf(MARKET_SET).map(({ key }) => key);
}

function marketsNamed(catalog: Catalog, typed: string): Set<string> {
  if (!typed.includes("*")) return new Set([findPartition(catalog, MARKET_SET, typed).key]);
  return findMatching(typed, marketsOf(catalog), "market");
}

function scopeOf(catalog: Catalog, filter: Filter): ReportScope {
  if (filter.anyOf)
    return scopeOfTopics(
      catalog,
      filter.anyOf.map((typed) => parseTopic(catalog, typed)),
    );
  const found = {
    pipeline: filter.pipeline
      ? findMatching(filter.pipeline, catalog.pipelines.keys(), "pipeline")
      : undefined,
    team: filter.team ? findMatching(filter.team, teamsOf(catalog), "team") : undefined,
    market: filter.market ? marketsNamed(catalog, filter.market) : undefined,
  };
  const labels = (["pipeline", "team", "market"] as const).flatMap((scope) => {
    const names = found[scope];
    return names ? labelOf({ scope, target: names.size === 1 ? [...names][0]! : filter[scope]! }) : [];
  });
  if (labels.length === 0) return EVERYTHING;
  const label = labels.join(" ");
  const chosen = [...catalog.pipelines.values()].filter(
    ({ name, team = NO_TEAM }) => (found.pipeline?.has(name) ?? true) && (found.team?.has(team) ?? true),
  );
  if (!found.market) return { ...EVERYTHING, label, pipelines: new Set(chosen.map(({ name }) => name)) };
  const perMarket = chosen.filter(({ partitions }) => partitions === MARKET_SET).map(({ name }) => name);
  return { label, pipelines: new Set(), markets: found.market, marketPipelines: new Set(perMarket) };
}

/** What every board, digest and report starts with. */
export async function beginReading(
  services: Services,
  actor: Actor,
  filter: Filter,
): Promise<{ catalog: Catalog; scope: ReportScope }> {
  authorize(services.project.settings, actor, { kind: "read" });
  const [catalog] = await Promise.all([services.engine.catalog(), untallyChangedRuns(services.db)]);
  return { catalog, scope: scopeOf(catalog, filter) };
}

/** The date someone typed. Undefined for none, and for the word "today". */
export function typedDate(typed: string | undefined, now: Date, zone: string): string | undefined {
  if (!typed || /^today$/i.test(typed.trim())) return undefined;
  const date = parseDate(typed, dateIn(now, zone));
  if (!date)
    throw new Refusal("invalid", `"${typed}" is not a date. Try yesterday, mon, 5 Mar or 2027-03-05.`);
  return date;
}
