import type { Sql } from "../platform/storage/database.ts";
import type { CityRequest } from "./city-request.ts";
import type { Market } from "./market.ts";

export const HISTORY_REPLACED = "History: the stored trips and events are deleted, and read from the new URL";

export const HOW_TO_ANSWER =
  'Give sameFeed=yes to keep them, or sameFeed=no to replace them (--same-feed in a terminal, the column "Same feed" in a CSV).';

/** A new URL may be the old feed at a new address, or the right city in place of a wrong one. Only a person knows. */
export async function sameFeedQuestion(
  sql: Sql,
  market: Market | undefined,
  { mdsUrl }: CityRequest,
): Promise<string | undefined> {
  if (!market || market.mdsUrl === mdsUrl) return undefined;
  const stored = await sql.query("select from mds_hours where market_id = $1 and added > 0 limit 1", [
    market.id,
  ]);
  if (stored.length === 0) return undefined;
  return `${market.name} has trips and events from ${market.mdsUrl}. Is the new URL the same feed?`;
}

/**
 * Empties a market's history by giving it a new id, so that a sync still reading the old feed cannot add to it.
 * An uploaded boundary is someone's own work, and stays. Call `dropOrphanedRecords` after the commit.
 */
export async function forgetHistory(sql: Sql, { id }: Market): Promise<void> {
  await sql.query("delete from boundaries where market_id = $1 and source = 'derived'", [id]);
  await sql.query(
    "update markets set id = default, read_until = history_from, history_replaced = not unfinished where id = $1",
    [id],
  );
}

/** The hours go last, so that what a crash leaves is found the next time. */
export async function dropOrphanedRecords(sql: Sql): Promise<void> {
  const orphaned = await sql.search<{ marketId: number }>(
    "select market_id from mds_hours except select id from markets",
  );
  for (const { marketId } of orphaned)
    for (const table of ["mds_trips", "mds_events", "mds_hours"])
      await sql.search(`delete from ${table} where market_id = $1`, [marketId]);
}
