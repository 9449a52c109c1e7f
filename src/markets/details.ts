import { parseTime } from "../model/calendar/typed-dates.ts";
import { findZone, zoneProblem } from "../model/calendar/zones.ts";
import type { MarketDetails } from "./market.ts";
import { distanceKm, formatPlaces, MARKET_RADIUS_KM, parsePlaces, type Place } from "./places.ts";
import { PLACE_FIELDS, placeAgainstZone } from "./whereabouts.ts";

/** Sentences by field name, for a form to show beside its fields and a CSV beside its rows. */
export type Problems = Record<string, string>;

export const DETAIL_FIELDS = [
  "timezone",
  "warehouses",
  "deploymentSpots",
  "shifts",
  "vans",
  "vanCapacity",
] as const;

const MAX_PLACES = 2_000;
const MAX_PLACES_CHARACTERS = 200_000;

/** Forms and cells give text; the API may give any JSON. */
export const asText = (value: unknown): string =>
  typeof value === "string" ? value : value === null || value === undefined ? "" : JSON.stringify(value);

export const quoted = (value: unknown): string => `"${asText(value).slice(0, 60)}"`;

/** A whole number as spreadsheets write it, or a sentence. "1.000" could be one or a thousand, and is refused. */
export function readWholeNumber(value: unknown, least: number, most: number): number | string {
  const text = asText(value)
    .normalize("NFKC")
    .trim()
    .replace(/(?<=\d) (?=\d{3}$)/, "");
  const number = /^\+?\d+([.,]00?|(\.\d+)?e\+?\d+)?$/i.test(text) ? Number(text.replace(",", ".")) : NaN;
  if (Number.isInteger(number) && number >= least && number <= most) return number;
  return `${quoted(value)} is not a whole number from ${least} to ${most}, written without separators.`;
}

function readShifts(value: unknown): string[] | string {
  const entries = (Array.isArray(value) ? value.join(",") : asText(value))
    .toLowerCase()
    .replace(/\s+/g, " ")
    .replace(/ (?=[ap]\.?m)| ?([-–]) ?/g, "$1")
    .split(/[ ,;|/]+/)
    .filter((entry) => entry && entry !== "and");
  const shifts = new Set<string>();
  for (const entry of entries) {
    // Of "06:00-14:00" only the start matters. "6h30" is how French spreadsheets write a time.
    const start = parseTime(
      (entry.split(/[-–]/)[0] ?? "").replace(/h(\d\d)?$/, (_, minutes = "00") => `:${minutes}`),
    );
    if (!start)
      return `${quoted(entry)} is not a time of day. Give each shift's start, as in "06:00, 14:00".`;
    shifts.add(start);
  }
  return [...shifts].sort();
}

function readPlaces(value: unknown, noun: string): Place[] | string {
  const asLine = (item: Partial<Place> | string | null): string =>
    typeof item === "string"
      ? item
      : formatPlaces([{ name: item?.name ?? "", lat: Number(item?.lat), lng: Number(item?.lng) }]);
  const text = (Array.isArray(value) ? value : [value]).map(asLine).join("\n");
  const places = text.length > MAX_PLACES_CHARACTERS ? undefined : parsePlaces(text, noun);
  if (typeof places === "string") return places;
  return places && places.length <= MAX_PLACES ? places : `A market can have at most ${MAX_PLACES} of these.`;
}

/** Reads details as typed in a form or a cell, or as JSON. A field that is absent stays absent; an empty one is cleared. */
export function readDetails(given: Record<string, unknown>, problems: Problems): Partial<MarketDetails> {
  const details: Partial<MarketDetails> = {};
  function read<Field extends Exclude<keyof MarketDetails, "timezone">>(
    field: Field,
    reader: (value: unknown) => MarketDetails[Field] | string,
  ): void {
    if (given[field] === undefined) return;
    const value = reader(given[field] ?? "");
    if (typeof value === "string") problems[field] = value;
    else details[field] = value;
  }
  const count = (value: unknown): number | string | null =>
    value === "" ? null : readWholeNumber(value, 0, 10_000);
  read("warehouses", (value) => readPlaces(value, "Warehouse"));
  read("deploymentSpots", (value) => readPlaces(value, "Spot"));
  read("shifts", readShifts);
  read("vans", count);
  read("vanCapacity", count);

  if (given.timezone !== undefined) {
    const typed = asText(given.timezone).trim().slice(0, 100);
    const zone = findZone(typed);
    if (zone) details.timezone = zone;
    else problems.timezone = typed ? zoneProblem(typed) : "The time zone is needed.";
  }

  const first = details.warehouses?.[0] ?? details.deploymentSpots?.[0];
  if (!first) return details;
  for (const field of PLACE_FIELDS) {
    const far = details[field]?.find((place) => distanceKm(place, first) > MARKET_RADIUS_KM);
    if (far)
      problems[field] =
        `${quoted(far.name)} is ${Math.round(distanceKm(far, first))} km from ${quoted(first.name)}. Check the signs, and that latitude comes first.`;
    else if (details[field]?.[0] === first && details.timezone) {
      const { place, zone } = placeAgainstZone(first, asText(given.city), details.timezone);
      if (place) problems[field] = place;
      if (zone) problems.timezone = zone;
    }
  }
  return details;
}
