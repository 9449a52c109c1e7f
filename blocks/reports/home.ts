import type { HomeView } from "@slack/web-api";
import type { MarketOverview } from "../../src/markets/overview.ts";
import type { Home } from "../../src/operations/home.ts";
import { incidentRows } from "../alerts/incident-list.ts";
import { subscriptionRows } from "../alerts/subscriptions.ts";
import { home } from "../forms.ts";
import { actions, type Blocks, button, context, divider, header, section, sections } from "../layout.ts";
import { showButton, verbButton } from "../run-buttons.ts";
import { runName } from "../run-label.ts";
import { bold, join, lines, md, type Mrkdwn } from "../text.ts";
import { duration, relative, time } from "../times.ts";
import { count, plural } from "../words.ts";
import { boardPicker, boardSummary, boardTitle, doneOf, rowsLeftOut, statusOf } from "./board.ts";

const BOARD_ROWS = 15;
const MARKET_ROWS = 6;

function needsYou({ mine, otherIncidents }: Home): Blocks {
  const more = mine.total - mine.incidents.length;
  const rest = join([
    more > 0 && `…and ${count(more)} more`,
    otherIncidents > 0 &&
      `${plural(otherIncidents, "incident is", "incidents are")} open in pipelines you do not follow.`,
  ]);
  return [
    header("Needs you"),
    mine.total > 0
      ? incidentRows(mine.incidents, { limit: mine.incidents.length })
      : section("✅ Nothing needs you."),
    rest.source && section(rest, verbButton("All incidents", "incidents")),
  ];
}

function todaysBoard({ board }: Home): Blocks {
  const rows = board.rows.slice(0, BOARD_ROWS);
  return [
    header(boardTitle(board)),
    actions(boardPicker(board)),
    boardSummary(board),
    sections(rows.map((row) => md`${bold(row.name)}  ${doneOf(row)} · ${statusOf(row, board.zone)}`)),
    context(rowsLeftOut(board, BOARD_ROWS)),
  ];
}

function runningNow({ running, runningInAll, madeAt }: Home): Blocks {
  return [
    header("Running now"),
    running.length === 0 && section("Nothing is running."),
    running.map((run) =>
      section(md`🔄 ${runName(run)} running for ${duration(+madeAt - +run.startedAt!)}`, showButton(run)),
    ),
    runningInAll > running.length && context(`…and ${count(runningInAll - running.length)} more`),
  ];
}

function marketLine({ name, operator, state, behind, syncedAt }: MarketOverview, now: Date): Mrkdwn {
  const emoji = behind ? "⚠️" : { onboarding: "🔄", active: "✅", paused: "⏸️", retired: "⏭️" }[state];
  const synced = syncedAt && `synced ${relative(syncedAt, now)}`;
  return md`${emoji} ${bold(name)} (${operator}) ${join([behind ? "behind" : state, synced], ", ")}`;
}

function marketsPart({ markets, mayOnboard, madeAt }: Home): Blocks {
  const behind = markets.filter((market) => market.behind).length;
  const shown = markets.slice(0, MARKET_ROWS).map((market) => marketLine(market, madeAt));
  return [
    header("Markets"),
    section(markets.length > 0 ? lines(shown) : "No city has been onboarded yet."),
    markets.length > MARKET_ROWS &&
      context(`${plural(markets.length, "market")} in all, ${count(behind)} behind`),
    actions(
      mayOnboard && verbButton("Onboard a city", "onboard-city"),
      markets.length > 0 && verbButton("All markets", "markets"),
    ),
  ];
}

/** `filter` comes back with each click, so that the board stays narrowed. */
export function homeView(data: Home, filter: string): HomeView {
  const { subscriptions, mutes, madeAt, board } = data;
  return home(
    [
      section(md`As of ${time(madeAt, board.zone)}`, button("Refresh", "home.refresh")),
      needsYou(data),
      divider(),
      todaysBoard(data),
      divider(),
      runningNow(data),
      divider(),
      marketsPart(data),
      divider(),
      header("My subscriptions"),
      subscriptionRows({ subscriptions, mutes }),
    ],
    { filter },
  );
}
