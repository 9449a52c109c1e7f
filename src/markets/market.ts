import type { JsonObject } from "../model/json.ts";
import type { Rows } from "../model/rows.ts";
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

export interface Market extends MarketDetails, Omit<Rows["markets"], keyof MarketDetails | "dialects"> {
  dialects: FeedDialects;
  extras: JsonObject;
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

export const MARKET_STATES = ["onboarding", "active", "paused", "retired"] as const;

export type MarketState = (typeof MARKET_STATES)[number];

export interface MarketOverview {
  key: string;
  name: string;
  operator: string;
  timezone: string;
  state: MarketState;
  syncedAt: Date | null;
  /** The end of the newest hour whose trips are stored. */
  dataUntil: Date | null;
  /** Active, yet several syncs in a row have not succeeded. */
  behind: boolean;
  gapHours: number;
}
