import { DAY } from "../model/clock.ts";
import type { Sql } from "../platform/storage/database.ts";
import { type CityRequest, fieldLabel, MAX_HISTORY_DAYS } from "./city-request.ts";
import { DETAIL_FIELDS } from "./details.ts";
import type { Market, MarketDetails } from "./market.ts";
import { hourOf } from "./mds/hours.ts";
import { formatPlaces, type Place } from "./places.ts";
import { holdsRecords } from "./tables/hours.ts";

export function historyStart(now: Date, historyDays: number): Date {
  return new Date(hourOf(now) - historyDays * DAY);
}

/** The days of history that leave a market's as it is. */
export function historyDaysOf({ historyFrom }: Market, now: Date): number {
  return Math.min(MAX_HISTORY_DAYS, Math.max(1, Math.floor((hourOf(now) - historyFrom.getTime()) / DAY)));
}

const NAMES_LISTED = 4;

function placesChange(before: Place[], after: Place[]): string {
  const only = (these: Place[], those: Place[]): string[] => {
    const known = new Set(those.map((place) => formatPlaces([place])));
    return these.filter((place) => !known.has(formatPlaces([place]))).map(({ name }) => name);
  };
  const [added, removed] = [only(after, before), only(before, after)];
  const groups = {
    adds: added.filter((name) => !removed.includes(name)),
    moves: added.filter((name) => removed.includes(name)),
    removes: removed.filter((name) => !added.includes(name)),
  };
  const listed = (names: string[]): string =>
    names.slice(0, NAMES_LISTED).join(", ") +
    (names.length > NAMES_LISTED ? ` and ${names.length - NAMES_LISTED} more` : "");
  return Object.entries(groups)
    .filter(([, names]) => names.length > 0)
    .map(([verb, names]) => `${verb} ${listed(names)}`)
    .join("; ");
}

/** What these details would change, a line for each field. */
export function detailChanges(market: Market, details: Partial<MarketDetails>): string[] {
  const shown = (value: string | string[] | number | null): string => [value].flat().join(", ") || "none";
  return DETAIL_FIELDS.flatMap((field) => {
    let change = "";
    if (field === "warehouses" || field === "deploymentSpots")
      change = placesChange(market[field], details[field] ?? market[field]);
    else if (details[field] !== undefined && shown(details[field]) !== shown(market[field]))
      change = `${shown(market[field])} → ${shown(details[field])}`;
    return change ? [`${fieldLabel(field)}: ${change}`] : [];
  });
}

/** What onboarding an existing market again would change. */
export function onboardingChanges(market: Market, request: CityRequest, now: Date): string[] {
  const earlierDays = Math.ceil(
    (market.historyFrom.getTime() - historyStart(now, request.historyDays).getTime()) / DAY,
  );
  return [
    request.city !== market.name && `Name: ${market.name} → ${request.city}`,
    request.mdsUrl !== market.mdsUrl && `MDS URL: ${market.mdsUrl} → ${request.mdsUrl}`,
    ...detailChanges(market, request.details),
    earlierDays > 0 && `History: goes back ${earlierDays} more ${earlierDays === 1 ? "day" : "days"}`,
  ].filter((line) => line !== false);
}

/** A URL copied from another city and left as it was would fill this market with that city's trips. */
export function sharedFeedWarning(
  request: CityRequest,
  others: Pick<Market, "key" | "name" | "mdsUrl">[],
): string | undefined {
  const other = others.find(({ key, mdsUrl }) => mdsUrl === request.mdsUrl && key !== request.key);
  return other && `It has the same MDS URL as ${other.name}, so both would get the same trips.`;
}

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
  if (!(await holdsRecords(sql, market.id))) return undefined;
  return `${market.name} has trips and events from ${market.mdsUrl}. Is the new URL the same feed?`;
}
