import { z } from "zod";
import { Refusal } from "../model/errors.ts";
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
  /** Its first onboarding has not opened it to all pipelines yet. */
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

/** Every hour since the start of its history has been asked for. */
export const hasWholeHistory = ({
  readUntil,
  historyFrom,
}: Pick<Market, "readUntil" | "historyFrom">): boolean => readUntil > historyFrom;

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

export const overviewSchema = z.object({
  key: z.string(),
  name: z.string(),
  operator: z.string(),
  timezone: z.string(),
  state: z.enum(MARKET_STATES),
  syncing: z.boolean().describe("It is active, or is onboarding and syncs while its history loads"),
  paused: z.boolean().describe("It is paused, or is onboarding and its sync is paused"),
  syncedAt: z.date().nullable(),
  dataUntil: z.date().nullable().describe("The end of the newest hour whose trips are stored"),
  behind: z.boolean().describe("Active, but no sync has succeeded for 20 minutes"),
  gapHours: z.number(),
});

export type MarketOverview = z.output<typeof overviewSchema>;

/** The states that each change may start from. Onboarding leads to `active` from any state but `paused`. */
const TRANSITIONS = {
  pause: ["active", "paused"],
  resume: ["paused"],
  retire: ["active", "paused"],
  restore: ["retired"],
  delete: ["onboarding", "retired"],
} satisfies Record<string, MarketState[]>;

export type Transition = keyof typeof TRANSITIONS;

export const isTransition = (word?: string): word is Transition => Object.hasOwn(TRANSITIONS, word ?? "");

export function allows(state: MarketState, transition: Transition): boolean {
  return (TRANSITIONS[transition] as MarketState[]).includes(state);
}

export function beingOnboarded(name: string, operator: string): Refusal {
  return new Refusal(
    "conflict",
    `${name} (${operator}) is being onboarded. Wait for that to finish, or cancel it.`,
  );
}

function whyNot(state: MarketState, transition: Transition): string {
  if (state === "onboarding")
    return "never finished onboarding, so its pipelines do not run. Onboard it again, or delete it.";
  if (state === "retired") return "is retired, so nothing runs for it. It can be brought back, or deleted.";
  if (transition === "delete") return `is ${state}. Retire it first.`;
  return transition === "resume" ? "is not paused." : "is not retired.";
}

/** `underWay`: a run is onboarding it. The sync of a market that is only being updated can be paused meanwhile. */
export function checkTransition(
  market: Pick<MarketOverview, "name" | "operator" | "state">,
  transition: Transition,
  underWay: boolean,
): void {
  const { name, operator, state } = market;
  const syncs = state === "active" || state === "paused";
  if (underWay && !(syncs && (transition === "pause" || transition === "resume")))
    throw beingOnboarded(name, operator);
  if (!allows(state, transition))
    throw new Refusal("conflict", `${name} (${operator}) ${whyNot(state, transition)}`);
}
