import type { Button, ModalView } from "@slack/web-api";
import { type Boundary, describeBoundary } from "../../src/markets/boundary/measure.ts";
import { boundarySvg } from "../../src/markets/boundary/picture.ts";
import { describeDialects } from "../../src/markets/feed-access.ts";
import {
  type DataReport,
  describeDeviations,
  GAP_WORDS,
  type GapRange,
  UNCHECKED_POSITIONS,
} from "../../src/markets/ingest/data-report.ts";
import { allows, type Market } from "../../src/markets/market.ts";
import type { MarketReport } from "../../src/markets/operations/read.ts";
import type { Place } from "../../src/markets/places.ts";
import { HOUR } from "../../src/model/clock.ts";
import type { Message } from "../../src/model/message.ts";
import { clip, count, plural, some } from "../../src/model/text/words.ts";
import { modal } from "../forms.ts";
import { actions, type Block, type Blocks, button, context, message, picture, section } from "../layout.ts";
import { bold, code, dateTime, join, lines, md, type Mrkdwn } from "../text.ts";
import { marketStatus } from "./market-list.ts";
import { consoleLink } from "../console.ts";

export const MARKET_ACTIONS = {
  edit: "markets.edit",
  geoJson: "markets.geojson",
  boundary: "markets.boundary",
  credentials: "markets.credentials",
  pause: "markets.pause",
  resume: "markets.resume",
  retire: "markets.retire",
  restore: "markets.restore",
  delete: "markets.delete",
} as const;

const GAPS_LISTED = 4;

export const marketTitle = ({ name, operator }: Pick<Market, "name" | "operator">): string =>
  `${name} (${operator})`;

export const mapLink = ({ key }: Market): Mrkdwn | undefined =>
  consoleLink(`/markets/${key}`, {}, "Open the map");

export function boundaryPicture(market: Market, boundary: Boundary): Block {
  return picture(
    boundarySvg(boundary, market),
    `The boundary of ${market.name} over its trips: ${describeBoundary(boundary)}`,
  );
}

export function provisionalNote({ provisional }: Boundary): Blocks {
  return [
    provisional && context("This boundary is provisional: it is redrawn once the whole history is read."),
  ];
}

export function boundaryBlocks(market: Market, boundary: Boundary): Blocks {
  const facts = md`*Boundary:* ${describeBoundary(boundary)}${boundary.source === "uploaded" && " · uploaded"}`;
  return [
    section(lines([facts, mapLink(market)])),
    boundaryPicture(market, boundary),
    provisionalNote(boundary),
  ];
}

const geoJsonButton = ({ key }: Market): Button => button("GeoJSON", MARKET_ACTIONS.geoJson, key);

export function boundaryButtons(market: Market, boundary: Boundary | undefined): Button[] {
  const change = button(boundary ? "Change boundary" : "Add a boundary", MARKET_ACTIONS.boundary, market.key);
  return boundary ? [geoJsonButton(market), change] : [change];
}

function gapLine({ from, to, kinds, reason, nextTryAt }: GapRange, zone: string, syncs: boolean): Mrkdwn {
  const hours = plural((to.getTime() - from.getTime()) / HOUR, "hour");
  return md`• ${hours} of ${kinds.join(" and ")} from ${dateTime(from, zone)}: ${GAP_WORDS[reason]}, ${nextTryAt ? `will be tried again${syncs ? "" : " once it syncs"}` : "given up"}`;
}

/** `cities` names those that it is true of, in a message about several. */
export function uncheckedPositions(cities: string[] = []): Block {
  const which = cities.length > 0 && `${some(cities)}: `;
  return section(
    md`⚠️ ${which}${UNCHECKED_POSITIONS} If the boundary is in the wrong place, set the market's time zone.`,
  );
}

/** What the feed lacked or got wrong. Nothing when all was well. */
export function dataQuality({ gapHours, gaps, deviations }: DataReport, zone: string, syncs = true): Blocks {
  const { unchecked_coordinates: unchecked, ...others } = deviations;
  const oddities = describeDeviations(others);
  return [
    gapHours > 0 &&
      section(
        lines([
          md`⚠️ *${plural(gapHours, "hour")} missing*`,
          ...gaps.slice(0, GAPS_LISTED).map((gap) => gapLine(gap, zone, syncs)),
          gaps.length > GAPS_LISTED && md`…and earlier ones, listed in the ${code("market_hours")} view.`,
        ]),
      ),
    !!unchecked && uncheckedPositions(),
    oddities.length > 0 && context(`In the feed: ${oddities.join(" · ")}.`),
  ];
}

function details(report: MarketReport, now: Date, mayChange: boolean): Blocks {
  const { market, overview, data, boundary } = report;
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
    dataQuality(data, timezone, overview.state === "active"),
    boundary ? boundaryBlocks(market, boundary) : section(md`*Boundary:* none yet`),
    mayChange ? changeButtons(report) : boundary && actions(geoJsonButton(market)),
  ];
}

function changeButtons({ market, overview: { state, paused }, boundary }: MarketReport): Blocks {
  const { key } = market;
  const asking = (ending: Ending): Button | false =>
    allows(state, ending) &&
    endButton(market, ending, `${ENDINGS[ending].doing} ${market.name} ${ENDINGS[ending].does}`);
  return [
    actions(
      allows(state, "restore") && button("Bring back", MARKET_ACTIONS.restore, key, { style: "primary" }),
      button("Edit", MARKET_ACTIONS.edit, key),
      ...boundaryButtons(market, boundary),
      button("Rotate credentials", MARKET_ACTIONS.credentials, key),
      state === "active" && button("Pause", MARKET_ACTIONS.pause, key),
      paused && button("Resume", MARKET_ACTIONS.resume, key),
      asking("retire"),
      asking("delete"),
    ),
  ];
}

const ENDINGS = {
  retire: {
    label: "Retire",
    doing: "Retiring",
    does: "stops its sync and every pipeline that runs for it; runs under way finish. Its data stays, and it can be brought back.",
  },
  delete: {
    label: "Delete",
    doing: "Deleting",
    does: "removes its settings, trips, events and boundary. This cannot be undone.",
  },
};
export type Ending = keyof typeof ENDINGS;

/** Deleting carries the id, so that an old button cannot delete a later market of the same name. */
function endButton({ key, id }: Market, ending: Ending, confirm?: string): Button {
  const value = ending === "delete" ? { key, id } : key;
  return button(ENDINGS[ending].label, MARKET_ACTIONS[ending], value, { style: "danger", confirm });
}

export function endingQuestion(market: Market, ending: Ending): Message {
  const text = md`${ENDINGS[ending].doing} ${bold(marketTitle(market))} ${ENDINGS[ending].does}`;
  return message(text, [section(text), actions(endButton(market, ending))]);
}

export function marketMessage(report: MarketReport, now: Date, mayChange: boolean): Message {
  return message(marketTitle(report.market), details(report, now, mayChange));
}

export function marketModal(report: MarketReport, now: Date, mayChange: boolean): ModalView {
  return modal({ title: report.market.name, blocks: details(report, now, mayChange) });
}
