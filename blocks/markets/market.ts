import type { Button, ModalView } from "@slack/web-api";
import { boundarySvg } from "../../src/markets/boundary/picture.ts";
import { type Boundary, describeBoundary } from "../../src/markets/boundary/store.ts";
import { describeDialects } from "../../src/markets/feed-access.ts";
import {
  type DataReport,
  describeDeviations,
  GAP_WORDS,
  type GapRange,
  UNCHECKED_POSITIONS,
} from "../../src/markets/ingest/data-report.ts";
import type { Market } from "../../src/markets/market.ts";
import type { MarketReport } from "../../src/markets/operations/read.ts";
import type { Place } from "../../src/markets/places.ts";
import { HOUR } from "../../src/model/clock.ts";
import { modal } from "../forms.ts";
import { actions, type Block, type Blocks, button, context, picture, section } from "../layout.ts";
import { type Message, message } from "../message.ts";
import { bold, clip, code, join, lines, md, type Mrkdwn } from "../text.ts";
import { dateTime } from "../times.ts";
import { count, plural, some } from "../words.ts";
import { marketStatus } from "./market-list.ts";

export const MARKET_ACTIONS = {
  edit: "markets.edit",
  geoJson: "markets.geojson",
  boundary: "markets.boundary",
  credentials: "markets.credentials",
  pause: "markets.pause",
  resume: "markets.resume",
  retire: "markets.retire",
} as const;

const GAPS_LISTED = 4;

export const marketTitle = ({ name, operator }: Pick<Market, "name" | "operator">): string =>
  `${name} (${operator})`;

export function boundaryPicture(market: Market, boundary: Boundary): Block {
  return picture(
    boundarySvg(boundary, market),
    `The boundary of ${market.name} over its trips: ${describeBoundary(boundary)}`,
  );
}

export function boundaryBlocks(market: Market, boundary: Boundary): Blocks {
  const facts = md`*Boundary:* ${describeBoundary(boundary)}${boundary.source === "uploaded" && " · uploaded"}`;
  return [section(facts), boundaryPicture(market, boundary)];
}

export function boundaryButtons({ key }: Market, boundary: Boundary | undefined): Button[] {
  const change = button(boundary ? "Change boundary" : "Add a boundary", MARKET_ACTIONS.boundary, key);
  return boundary ? [button("GeoJSON", MARKET_ACTIONS.geoJson, key), change] : [change];
}

function gapLine({ from, to, kinds, reason, nextTryAt }: GapRange, zone: string): Mrkdwn {
  const hours = plural((to.getTime() - from.getTime()) / HOUR, "hour");
  return md`• ${hours} of ${kinds.join(" and ")} from ${dateTime(from, zone)}: ${GAP_WORDS[reason]}, ${nextTryAt ? "will be tried again" : "given up"}`;
}

/** `cities` names those that it is true of, in a message about several. */
export function uncheckedPositions(cities: string[] = []): Block {
  const which = cities.length > 0 && `${some(cities)}: `;
  return section(
    md`⚠️ ${which}${UNCHECKED_POSITIONS} If the boundary is in the wrong place, set the market's time zone.`,
  );
}

/** What the feed lacked or got wrong. Nothing when all was well. */
export function dataQuality({ gapHours, gaps, deviations }: DataReport, zone: string): Blocks {
  const { unchecked_coordinates: unchecked, ...others } = deviations;
  const oddities = describeDeviations(others);
  return [
    gapHours > 0 &&
      section(
        lines([
          md`⚠️ *${plural(gapHours, "hour")} missing*`,
          ...gaps.slice(0, GAPS_LISTED).map((gap) => gapLine(gap, zone)),
          gaps.length > GAPS_LISTED && md`…and earlier ones, listed in the ${code("market_hours")} view.`,
        ]),
      ),
    !!unchecked && uncheckedPositions(),
    oddities.length > 0 && context(`In the feed: ${oddities.join(" · ")}.`),
  ];
}

function details({ market, overview, data, boundary }: MarketReport, now: Date): Blocks {
  const { key, timezone, shifts, vans, vanCapacity } = market;
  const named = (places: Place[]): string =>
    some(
      places.map(({ name }) => clip(name, 40)),
      3,
    ) || "none";
  return [
    section(md`${bold(marketTitle(market))} · ${code(key)}\n${marketStatus(overview, now)}`),
    section(
      lines([
        join([
          md`*Data:* ${plural(data.trips, "trip")}, ${plural(data.events, "event")}`,
          overview.dataUntil && md`up to ${dateTime(overview.dataUntil, timezone)}`,
        ]),
        md`*Feed:* ${describeDialects(market.dialects)} at ${new URL(market.mdsUrl).host}`,
        md`*Time zone:* ${timezone}`,
        md`*Shifts:* ${shifts.join(", ") || "none"}`,
        md`*Vans:* ${vans === null ? "not given" : count(vans)}${vanCapacity !== null && `, each for ${plural(vanCapacity, "vehicle")}`}`,
        md`*Warehouses:* ${named(market.warehouses)}`,
        md`*Deployment spots:* ${named(market.deploymentSpots)}`,
      ]),
    ),
    dataQuality(data, timezone),
    boundary ? boundaryBlocks(market, boundary) : section(md`*Boundary:* none yet`),
    actions(
      button("Edit", MARKET_ACTIONS.edit, key),
      ...boundaryButtons(market, boundary),
      button("Rotate credentials", MARKET_ACTIONS.credentials, key),
      overview.state === "active" && button("Pause", MARKET_ACTIONS.pause, key),
      overview.state === "paused" && button("Resume", MARKET_ACTIONS.resume, key),
      overview.state !== "retired" && retireButton(market),
    ),
  ];
}

const RETIRING =
  "stops its sync and every pipeline that runs for it. Its data stays, and onboarding it again brings it back.";

function retireButton(market: Market): Button {
  return button("Retire", MARKET_ACTIONS.retire, market.key, {
    style: "danger",
    confirm: `Retiring ${market.name} ${RETIRING}`,
  });
}

export function retireQuestion(market: Market): Message {
  const text = md`Retiring ${bold(marketTitle(market))} ${RETIRING}`;
  return message(text, [
    section(text),
    actions(button("Retire", MARKET_ACTIONS.retire, market.key, { style: "danger" })),
  ]);
}

export function marketMessage(report: MarketReport, now: Date): Message {
  return message(marketTitle(report.market), details(report, now));
}

export function marketModal(report: MarketReport, now: Date): ModalView {
  return modal({ title: report.market.name, blocks: details(report, now) });
}
