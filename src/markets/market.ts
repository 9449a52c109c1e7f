import type { JsonObject } from "../model/json.ts";
import type { Sql } from "../platform/storage/database.ts";
import { slug } from "./key.ts";
import type { FeedDialects } from "./mds/detect.ts";
import type { Place } from "./places.ts";

/** The partition set that holds one key for each onboarded market. */
export const MARKET_SET = "market";

/** What the operations team says about a market, as opposed to what its feed says. */
export interface MarketDetails {
  timezone: string;
  warehouses: Place[];
  deploymentSpots: Place[];
  /** Local start times, as sorted "HH:MM". */
  shifts: string[];
  vans: number | null;
  vanCapacity: number | null;
}

export interface Market extends MarketDetails {
  id: number;
  key: string;
  name: string;
  operator: string;
  operatorKey: string;
  mdsUrl: string;
  dialects: FeedDialects;
  extras: JsonObject;
  historyFrom: Date;
  readUntil: Date;
  syncedAt: Date | null;
  createdAt: Date;
  /** Its first onboarding has not set up the sync yet. */
  unfinished: boolean;
  /** What read the records of its former feed has not been marked stale yet. */
  historyReplaced: boolean;
}

export const NO_DETAILS: Omit<MarketDetails, "timezone"> = {
  warehouses: [],
  deploymentSpots: [],
  shifts: [],
  vans: null,
  vanCapacity: null,
};

export async function loadMarket(sql: Sql, key: string): Promise<Market | undefined> {
  return (await sql.query<Market>("select * from markets where key = $1", [key]))[0];
}

/** Other changes to the market wait until the transaction ends. */
export async function lockMarket(tx: Sql, key: string): Promise<Market | undefined> {
  return (await tx.query<Market>("select * from markets where key = $1 for update", [key]))[0];
}

export type MarketToSave = Omit<Market, "id" | "readUntil" | "syncedAt" | "unfinished" | "historyReplaced">;

/** Creates or updates. History only ever grows backwards, and a longer one is read from its new start. */
export async function saveMarket(sql: Sql, market: MarketToSave): Promise<Market> {
  const { key, name, operator, operatorKey, timezone, mdsUrl, vans, vanCapacity, historyFrom, createdAt } =
    market;
  const json = [market.dialects, market.warehouses, market.deploymentSpots, market.shifts, market.extras];
  const [saved] = await sql.query<Market>(
    `insert into markets as m (key, name, operator, operator_key, timezone, mds_url, vans, van_capacity, history_from,
       read_until, created_at, dialects, warehouses, deployment_spots, shifts, extras)
     values ($1, $2, $3, $4, $5, $6, $7, $8, $9, $9, $10, $11, $12, $13, $14, $15)
     on conflict (key) do update set name = $2, timezone = $5, mds_url = $6, vans = $7, van_capacity = $8,
       history_from = least(m.history_from, $9), read_until = case when $9 < m.history_from then $9 else m.read_until end,
       dialects = $11, warehouses = $12, deployment_spots = $13, shifts = $14, extras = $15
     returning *`,
    [
      key,
      name,
      operator,
      operatorKey,
      timezone,
      mdsUrl,
      vans,
      vanCapacity,
      historyFrom,
      createdAt,
      ...json.map((value) => JSON.stringify(value)),
    ],
  );
  return saved!;
}

/** What pipelines partitioned by market see as `partition.values`. */
export function partitionValues(market: Market): JsonObject {
  const { name, operator, shifts, vans, vanCapacity, extras } = market;
  const plain = (places: Place[]): JsonObject[] => places.map((place) => ({ ...place }));
  const places = { warehouses: plain(market.warehouses), deploymentSpots: plain(market.deploymentSpots) };
  return { ...extras, name, operator, shifts, vans, vanCapacity, ...places };
}

/** "Acme East" in "Port" and "Acme" in "East Port" would share a key. */
export function keyClash(existing: Market | undefined, operator: string): string | undefined {
  if (!existing || existing.operatorKey === slug(operator)) return undefined;
  return `The key "${existing.key}" belongs to ${existing.name} of ${existing.operator}. Spell the city or the operator differently.`;
}
