import { Refusal } from "../../model/errors.ts";
import { didYouMean } from "../../model/text/suggest.ts";
import type { Sql } from "../../platform/storage/database.ts";
import { openRunParams } from "../../scheduler/tables/runs/lookups.ts";
import { ONBOARD_CITY } from "../city-request.ts";
import { asText } from "../details.ts";
import { marketKey, slug } from "../key.ts";
import { beingOnboarded } from "../life-cycle.ts";
import type { Market } from "../market.ts";
import { loadMarket, marketNames } from "../tables/markets.ts";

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
  const coming = (await citiesBeingOnboarded(sql)).find(isMeant);
  if (coming) throw beingOnboarded(coming.name, coming.operator);
  const suggestion =
    didYouMean(
      wanted,
      known.map(({ key }) => key),
    ) ||
    didYouMean(
      typed,
      known.map(({ name }) => name),
    );
  throw new Refusal("not_found", `There is no market "${typed.slice(0, 100)}".${suggestion}`);
}

async function citiesBeingOnboarded(sql: Sql): Promise<Pick<Market, "name" | "operator">[]> {
  const runs = await openRunParams(sql, ONBOARD_CITY);
  return runs.map(({ params }) => ({ name: asText(params.city), operator: asText(params.operator) }));
}

/** The keys of the markets that a run is onboarding now. */
export async function marketsBeingOnboarded(sql: Sql): Promise<Set<string>> {
  return new Set((await citiesBeingOnboarded(sql)).map(({ operator, name }) => marketKey(operator, name)));
}
