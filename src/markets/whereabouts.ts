import { toWall } from "../model/calendar/zones.ts";
import { describePosition, townsNamed, zonesAround, zonesOfTownsNear } from "./atlas.ts";
import type { Problems } from "./details.ts";
import type { MarketDetails } from "./market.ts";
import { distanceKm, MARKET_RADIUS_KM, middleOf, type Place, type Point, swapped } from "./places.ts";

/** What people say about where a market is. Its trips are the judge of all of it. */
export interface Stated extends Partial<Pick<MarketDetails, "timezone" | "warehouses" | "deploymentSpots">> {
  name: string;
}

export interface Located {
  centre: Point;
  /** The feed sends longitude for latitude. */
  swaps: boolean;
  /** Either order lies on land, and nothing that was stated speaks for one. */
  unchecked: boolean;
}

export const PLACE_FIELDS = ["warehouses", "deploymentSpots"] as const;

const SAME_TOWN_KM = 50;
const SEASONS = [0, 3, 6, 9].map((month) => Date.UTC(2027, month, 15));

const sameClocks = (a: string, b: string): boolean =>
  SEASONS.every((instant) => toWall(instant, a) === toWall(instant, b));

/** Europe/Paris does for Madrid, and UTC is a choice that is open to any market. */
const keepsTime = (point: Point, zone = "UTC"): boolean =>
  zone === "UTC" ||
  [zonesAround, zonesOfTownsNear].some((zones) => zones(point).some((local) => sameClocks(local, zone)));

/** Stricter, for moving a point: Istanbul's clocks are Nairobi's too. */
const liesIn = (point: Point, zone = "UTC"): boolean =>
  zonesAround(point).some((local) => local.split("/")[0] === zone.split("/")[0] && sameClocks(local, zone));

const isNamed = (point: Point, name: string): boolean =>
  townsNamed(name).some((town) => distanceKm(town, point) <= SAME_TOWN_KM);

const isOnLand = (point: Point): boolean => zonesAround(point).length > 0;

/** Each sign outweighs all that follow it. Typed places have no say: they are swapped more often than feeds are. */
function evidenceFor(point: Point, { name, timezone }: Stated): number {
  if (!isOnLand(point)) return 0;
  return 4 * Number(isNamed(point, name)) + 2 * Number(liesIn(point, timezone)) + 1;
}

const placesOf = (stated: Stated): Place[] => PLACE_FIELDS.flatMap((field) => stated[field] ?? []);
const isNear = (a: Point, b: Point): boolean => distanceKm(a, b) <= MARKET_RADIUS_KM;

/** Where trips are, given their ends as the feed sent them. They are taken as sent unless the evidence is against it. */
export function locate(ends: Point[], stated: Stated): Located | undefined {
  const sent = middleOf(ends);
  if (!sent) return undefined;
  const [asSent, otherWay] = [evidenceFor(sent, stated), evidenceFor(swapped(sent), stated)];
  const undecided = asSent === otherWay && !placesOf(stated).some((place) => isNear(place, sent));
  // Tel Aviv, swapped, lies in Cyprus, which has the same clocks.
  const inOwnZone = (point: Point): boolean => zonesAround(point).includes(stated.timezone ?? "UTC");
  const swaps =
    otherWay > asSent ||
    Math.abs(sent.lat) > 90 ||
    (undecided && inOwnZone(swapped(sent)) && !inOwnZone(sent));
  const unchecked = undecided && asSent === 1;
  return { centre: swaps ? swapped(sent) : sent, swaps, unchecked };
}

/** The same for one reply, which may hold nothing but test data from another city. */
export function locateReply(ends: Point[], stated: Stated): Located | undefined {
  const located = locate(ends, stated);
  if (!located || keepsTime(located.centre, stated.timezone)) return located;
  const centre = placesOf(stated).find(
    (place) => liesIn(place, stated.timezone) && !isNear(swapped(place), located.centre),
  );
  return centre ? { centre, swaps: false, unchecked: false } : located;
}

const quotedName = ({ name }: Place): string => `"${name.slice(0, 60)}"`;
const latitudeFirst = ({ lat, lng }: Point): string => `Give the latitude first: ${lng}, ${lat}.`;

const wrongZone = (subject: string, point: Point, zone: string): string =>
  `${subject} ${describePosition(point)}, where the time zone is ${zonesAround(point)[0]}, not ${zone}.`;

/** What is stated that the trips contradict, beside the field that is at fault. */
export function contradictions(ends: Point[], stated: Stated): Problems | undefined {
  const located = locate(ends, stated);
  if (!located) return undefined;
  const { centre, unchecked } = located;
  const { name, timezone = "UTC" } = stated;
  const where = describePosition(centre);
  const problems: Problems = {};
  if (!keepsTime(centre, timezone)) {
    const places = placesOf(stated);
    const isConfirmed = isNamed(centre, name) || places.some((place) => isNear(place, centre));
    const isElsewhere = [...places, ...townsNamed(name)].some((point) => liesIn(point, timezone));
    if (!isOnLand(centre) || (isElsewhere && !isConfirmed))
      return { mdsUrl: `The feed's trips are ${where}, outside ${timezone}. Is it the URL of ${name}?` };
    problems.timezone = wrongZone("The trips are", centre, timezone);
  }
  for (const field of PLACE_FIELDS) {
    const far = stated[field]?.find((place) => !isNear(place, centre));
    if (!far) continue;
    const advice = isNear(swapped(far), centre)
      ? latitudeFirst(far) +
        (unchecked ? " If it is the feed that swaps them, choose the city's time zone." : "")
      : "Check its signs, and that the feed is this city's.";
    problems[field] =
      `${quotedName(far)} is ${Math.round(distanceKm(far, centre))} km from the trips, which are ${where}. ${advice}`;
  }
  return Object.keys(problems).length > 0 ? problems : undefined;
}

/** A feed that has only moved has its trips where they were. */
export function anotherCity(ends: Point[], stored: Point[], stated: Stated): Problems | undefined {
  const [now, before] = [locate(ends, stated), locate(stored, stated)];
  if (!now || !before || [now.centre, swapped(now.centre)].some((point) => isNear(point, before.centre)))
    return undefined;
  return {
    mdsUrl: `It is not the same feed: its trips are ${describePosition(now.centre)}, and the stored ones ${describePosition(before.centre)}.`,
  };
}

/** What can be told without the feed. Where either the place or the zone could be wrong, the trips must decide. */
export function placeAgainstZone(
  place: Place,
  name: string,
  timezone: string,
): { place?: string; zone?: string } {
  if (keepsTime(place, timezone)) return {};
  if (isNamed(place, name)) return { zone: wrongZone(`${quotedName(place)} is`, place, timezone) };
  if (!liesIn(swapped(place), timezone)) return {};
  return { place: `${quotedName(place)} is nowhere near ${timezone}. ${latitudeFirst(place)}` };
}
