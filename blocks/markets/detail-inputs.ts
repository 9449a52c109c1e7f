import type { Market, MarketDetails } from "../../src/markets/market.ts";
import { formatPlaces } from "../../src/markets/places.ts";
import { input, search, textBox } from "../forms.ts";
import { type Block, type Blocks, context } from "../layout.ts";
import { md } from "../text.ts";
import type { FieldText } from "../../src/model/edits.ts";

export const ZONE_SOURCE = "markets.zone";

/** What Slack lets a text box hold. */
const BOX_CHARACTERS = 3000;

export const fitsBox = (text = ""): boolean => text.length <= BOX_CHARACTERS;

export function detailsAsText(details: Partial<MarketDetails>): FieldText {
  return {
    timezone: details.timezone,
    warehouses: formatPlaces(details.warehouses ?? []),
    deploymentSpots: formatPlaces(details.deploymentSpots ?? []),
    shifts: details.shifts?.join(", "),
    vans: details.vans?.toString(),
    vanCapacity: details.vanCapacity?.toString(),
  };
}

/** A market as the onboarding form shows it. */
export function marketAsText(market: Market): FieldText {
  return { ...detailsAsText(market), city: market.name, operator: market.operator, mdsUrl: market.mdsUrl };
}

export function zoneInput(initial: string | undefined): Block {
  return input(
    "timezone",
    "Time zone",
    search(ZONE_SOURCE, { initial, placeholder: "Search by city or region" }),
  );
}

export function operationInputs(text: FieldText): Blocks {
  const optional = (
    id: string,
    label: string,
    placeholder: string,
    hint?: string,
    multiline = false,
  ): Block | undefined =>
    fitsBox(text[id])
      ? input(id, label, textBox({ initial: text[id], placeholder, multiline }), { optional: true, hint })
      : context(md`*${label}*: too many for this form, so they stay as they are. Change them with a CSV.`);
  return [
    optional(
      "warehouses",
      "Warehouses",
      "Main depot, 38.2527, -85.7585",
      "One a line: name, latitude, longitude. Coordinates copied from a map work.",
      true,
    ),
    optional("deploymentSpots", "Deployment spots", "Central station, 38.2469, -85.7664", undefined, true),
    optional("shifts", "Shifts", "06:00, 14:00, 22:00", "When each shift starts, in the city's time."),
    optional("vans", "Vans", "4"),
    optional("vanCapacity", "Van capacity", "30", "Vehicles that one van carries."),
  ];
}
