import type { HomeView } from "@slack/web-api";
import { andMore, durationText, plural } from "../../src/model/text/words.ts";
import type { Home } from "../../src/operations/reports/daily.ts";
import { incidentRows, incidentsButton } from "../alerts/incident-list.ts";
import { subscriptionRows } from "../alerts/subscriptions.ts";
import { approvalList } from "../approvals/approval.ts";
import { home } from "../forms.ts";
import { actions, type Blocks, button, context, divider, header, section, sections } from "../layout.ts";
import { showButton, whyButton } from "../run-buttons.ts";
import { runName } from "../run-text.ts";
import { staleRow } from "../runs/stale.ts";
import { bold, join, md, time } from "../text.ts";
import {
  boardDeadlines,
  boardPicker,
  boardSummary,
  boardTitle,
  doneOf,
  rowsLeftOut,
  statusOf,
} from "./board.ts";
import { riskLine } from "./phrases.ts";

const BOARD_ROWS = 15;
const RISK_ROWS = 3;

function needsYou({ reader, mine, atRisk, stale, approvals, otherIncidents, board }: Home): Blocks {
  const more = mine.total - mine.incidents.length + Math.max(0, atRisk.length - RISK_ROWS);
  const rest = join([
    andMore(more),
    otherIncidents > 0 &&
      `${plural(otherIncidents, "incident is", "incidents are")} open in pipelines you do not follow.`,
  ]);
  return [
    header("Needs you"),
    mine.total + atRisk.length + approvals.length + stale.length === 0 && section("✅ Nothing needs you."),
    approvals.length > 0 && approvalList(approvals).blocks,
    incidentRows(mine.incidents, { limit: mine.incidents.length, full: true, reader }),
    atRisk
      .slice(0, RISK_ROWS)
      .map((deadline) => section(riskLine(deadline, board.zone), whyButton({ id: deadline.runId }))),
    staleRow(stale, reader.mayChange),
    rest.source && section(rest, incidentsButton("All incidents")),
  ];
}

function todaysBoard({ board, madeAt }: Home): Blocks {
  const rows = board.rows.slice(0, BOARD_ROWS);
  return [
    header(boardTitle(board)),
    actions(boardPicker(board), button("Refresh", "home.refresh")),
    boardSummary(board),
    boardDeadlines(board),
    sections(
      rows.map(
        (row) => md`${bold(row.name)}  ${doneOf(row)} · ${statusOf(row, (next) => time(next, board.zone))}`,
      ),
    ),
    context(join([rowsLeftOut(board, BOARD_ROWS), md`As of ${time(madeAt, board.zone)}`])),
  ];
}

function runningNow({ running, runningInAll, madeAt }: Home): Blocks {
  const more = running.reduce((left, { alike }) => left - alike, runningInAll);
  return [
    header("Running now"),
    running.length === 0 && section("Nothing is running."),
    running.map((run) => {
      const what =
        run.alike > 1 ? md`${plural(run.alike, "run")} of ${bold(run.pipeline)}, the oldest` : runName(run);
      return section(md`🔄 ${what} running for ${durationText(+madeAt - +run.startedAt!)}`, showButton(run));
    }),
    context(andMore(more)),
  ];
}

/** `filter` comes back with each click, so that the board stays narrowed. `added`: the extensions' sections. */
export function homeView(data: Home, filter: string, added: Blocks[] = []): HomeView {
  const { subscriptions, mutes } = data;
  return home(
    [
      needsYou(data),
      divider(),
      todaysBoard(data),
      divider(),
      runningNow(data),
      divider(),
      added.map((blocks) => [blocks, divider()]),
      header("My subscriptions"),
      subscriptionRows({ subscriptions, mutes }),
    ],
    { filter },
  );
}
