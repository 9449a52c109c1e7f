import { Refusal } from "../../model/errors.ts";
import { didYouMean } from "../../model/suggest.ts";
import type { Sql } from "../../storage/database.ts";
import { marketKey, slug } from "../key.ts";
import { loadMarket, type Market } from "../market.ts";

/** A market by its key, by operator and city, or by the city alone when only one operator has it. */
export async function findMarket(sql: Sql, typed: string): Promise<Market> {
  const wanted = slug(typed.slice(0, 200));
  const exact = await loadMarket(sql, wanted);
  if (exact) return exact;
  const known = await sql.query<Pick<Market, "key" | "name" | "operator">>(
    "select key, name, operator from markets order by key",
  );
  const matches = known.filter(({ name, operator }) =>
    [name, `${operator} ${name}`, `${name} ${operator}`].some((spelling) => slug(spelling) === wanted),
  );
  if (matches.length > 1)
    throw new Refusal(
      "invalid",
      `Several operators have that city. Which one: ${matches.map(({ key }) => key).join(", ")}?`,
    );
  const market = matches[0] && (await loadMarket(sql, matches[0].key));
  if (market) return market;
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

/** The keys of the markets that a run is onboarding now. */
export async function marketsBeingOnboarded(sql: Sql): Promise<Set<string>> {
  const runs = await sql.query<{ operator: string; city: string }>(
    `select params->>'operator' as operator, params->>'city' as city
     from runs where pipeline = 'onboard-city' and finished_at is null`,
  );
  return new Set(runs.map(({ operator, city }) => marketKey(operator, city)));
}
