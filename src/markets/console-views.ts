// What the markets' pages in the console are sent. The browser code imports these types too.
import type { MultiPolygon, Position } from "./boundary/geometry.ts";
import type { Place } from "./places.ts";

export interface ListedMarket {
  key: string;
  name: string;
  operator: string;
  state: "onboarding" | "active" | "paused" | "retired";
  behind: boolean;
  syncing: boolean;
  paused: boolean;
  syncedAt: number | null;
  gapHours: number;
}

export interface MarketPage extends ListedMarket {
  timezone: string;
  trips: number;
  warehouses: Place[];
  spots: Place[];
  boundary: {
    geometry: MultiPolygon;
    /** An even sample of the trips' ends, taken when the boundary was made. */
    dots: Position[];
    source: string;
    provisional: boolean;
    areaKm2: number;
    coverage: number | null;
  } | null;
  days: { date: string; trips: number; gapHours: number }[];
  gaps: { from: number; until: number; text: string; retried: boolean }[];
  tiles: { url: string; attribution: string } | null;
}

declare module "../model/console.ts" {
  interface Views {
    markets: [object, ListedMarket[]];
    market: [{ key: string }, MarketPage];
  }
}
