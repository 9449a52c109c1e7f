import type { MarketOverview } from "../../src/markets/market.ts";
import { slash } from "../environment.ts";
import { actions, type Blocks, button, context, header, message, section } from "../layout.ts";
import type { Message } from "../../src/model/message.ts";
import { verbButton } from "../run-buttons.ts";
import { bold, code, join, md, type Mrkdwn, relative } from "../text.ts";
import { count, plural } from "../../src/model/text/words.ts";
import { OPEN_FORM_ACTION } from "./batch-forms.ts";

export const SHOW_ACTION = "markets.show";
export const PAGE_ACTION = "markets.page";
const PAGE_SIZE = 15;

export function marketStatus(
  { state, behind, syncing, paused, syncedAt, gapHours }: MarketOverview,
  now: Date,
): Mrkdwn {
  const synced = syncedAt && `synced ${relative(syncedAt, now)}`;
  const gaps = gapHours > 0 && `${plural(gapHours, "hour")} missing`;
  if (state === "onboarding" && paused) return join(["⏸️ Paused, history not complete", synced]);
  if (state === "onboarding")
    return join(syncing ? ["⏳ Syncing, history not complete", synced] : ["⏳ Onboarding not finished"]);
  if (state === "retired") return join(["⚪ Retired"]);
  if (state === "paused") return join(["⏸️ Paused", synced, gaps]);
  return join([behind ? "🔴 Behind" : "✅ Fresh", synced, gaps]);
}

/** One row a market, each with its own button. They work in App Home too. */
function marketRows(markets: MarketOverview[], now: Date, action?: string): Blocks {
  return markets.map((market) =>
    section(
      md`${bold(market.name)} (${market.operator})\n${marketStatus(market, now)}`,
      action
        ? verbButton(
            action.replace(/^./, (first) => first.toUpperCase()),
            `markets ${action} ${market.key}`,
          )
        : button("Show", SHOW_ACTION, market.key),
    ),
  );
}

function marketCounts(markets: MarketOverview[]): Mrkdwn {
  const tally = (word: string, matches: (market: MarketOverview) => boolean): string | false =>
    markets.some(matches) && `${count(markets.filter(matches).length)} ${word}`;
  return join([
    bold(plural(markets.length, "market")),
    tally("fresh", ({ state, behind }) => state === "active" && !behind),
    tally("behind", ({ behind }) => behind),
    tally("onboarding", ({ state, paused }) => state === "onboarding" && !paused),
    tally("paused", ({ paused }) => paused),
    tally("retired", ({ state }) => state === "retired"),
  ]);
}

export interface ListPage {
  search: string;
  from: number;
  /** The list asks which market to do this to. */
  action?: string | undefined;
}

export function marketList(
  markets: MarketOverview[],
  now: Date,
  page: ListPage,
  mayOnboard: boolean,
): Message {
  const { search, from, action } = page;
  const onboard =
    mayOnboard &&
    !action &&
    button("Onboard a city", OPEN_FORM_ACTION, undefined, {
      style: markets.length === 0 ? "primary" : undefined,
    });
  if (markets.length === 0) {
    const text = action
      ? `There is no market to use "${action}" on.`
      : search
        ? `No market matches "${search}".`
        : "There are no markets yet. Onboarding the first takes its MDS URL and a token.";
    return message(text, [section(text), actions(onboard)]);
  }
  const to = Math.min(from + PAGE_SIZE, markets.length);
  return message(plural(markets.length, "market"), [
    section(action ? "Which market?" : marketCounts(markets)),
    marketRows(markets.slice(from, to), now, action),
    markets.length > PAGE_SIZE &&
      context(
        md`${from + 1} to ${to} of ${count(markets.length)}. Narrow it with ${code(slash("pipelines", `markets ${action ? `${action} <market>` : "<city, operator or state>"}`))}.`,
      ),
    actions(
      from > 0 && button("Previous", PAGE_ACTION, { ...page, from: Math.max(0, from - PAGE_SIZE) }),
      to < markets.length && button("Next", PAGE_ACTION, { ...page, from: to }),
      onboard,
    ),
  ]);
}

const ROWS_IN_HOME = 6;

export function marketsInHome(markets: MarketOverview[], now: Date, mayOnboard: boolean): Blocks {
  return [
    header("Markets"),
    section(markets.length > 0 ? marketCounts(markets) : "No city has been onboarded yet."),
    marketRows(markets.slice(0, ROWS_IN_HOME), now),
    actions(
      mayOnboard && verbButton("Onboard a city", "onboard-city"),
      markets.length > ROWS_IN_HOME && verbButton("All markets", "markets"),
    ),
  ];
}
