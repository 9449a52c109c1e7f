import { addDays } from "../../src/model/calendar/dates.ts";
import { day, longDay, runDetail } from "../../src/model/calendar/labels.ts";
import { timeIn } from "../../src/model/calendar/zones.ts";
import { groupedBy } from "../../src/model/group-by.ts";
import type { Reader } from "../../src/model/incident.ts";
import {
  GROUPINGS,
  type Board,
  type BoardRow,
  type Grouping,
  type Trouble,
} from "../../src/reports/board.ts";
import { incidentRows, incidentsButton } from "../alerts/incident-list.ts";
import { search } from "../forms.ts";
import {
  actions,
  type Blocks,
  button,
  context,
  type Control,
  header,
  LONGEST_OPTION,
  message,
  section,
  sections,
} from "../layout.ts";
import type { Message } from "../../src/model/message.ts";
import { table } from "../native.ts";
import { rerunButton, verbButton, whyButton } from "../run-buttons.ts";
import { reasonOf, stateEmoji } from "../run-text.ts";
import { staleRow } from "../runs/stale.ts";
import { bold, join, lines, md, plainOf, type Mrkdwn, type Text } from "../text.ts";
import { andMore, count, plural, progressBar, some } from "../../src/model/text/words.ts";
import {
  deadlinesMet,
  listed,
  nextDeadline,
  riskLine,
  shortName,
  standings,
  successes,
  withScope,
} from "./phrases.ts";
import { partitionWord } from "../../src/model/partition.ts";
import { PARTITION_SCOPE, scopeWord } from "../../src/model/subscription.ts";
import { consoleLink } from "../console.ts";

const ROWS_IN_MESSAGE = 20;
const headingOf = (by: Grouping): string => scopeWord(by).replace(/^./, (first) => first.toUpperCase());

export function boardTitle({ isToday, date }: Board): string {
  return isToday ? `Today · ${longDay(date)}` : longDay(date);
}

function score({ totals, deadlines, isToday }: Board): Mrkdwn {
  const { expected, succeeded, toCome } = totals;
  if (expected === 0)
    return md`Nothing is scheduled${isToday ? " today, and nothing has run" : ", and nothing ran"}.`;
  const soFar = toCome > 0 && " so far";
  return join([
    bold(`${plural(expected, "run")} expected`),
    expected > toCome && md`${successes(succeeded, expected - toCome)}${soFar}`,
    deadlinesMet(deadlines),
  ]);
}

export function boardSummary(board: Board): Blocks {
  const { totals } = board;
  return [
    section(lines([score(board), totals.expected > 0 && progressBar(totals.succeeded, totals.expected)])),
    context(join(standings(totals))),
  ];
}

export function boardDeadlines({ ahead, zone }: Board): Blocks {
  if (!ahead) return [];
  return sections([
    listed("At risk", ahead.atRisk, 3, (each) => riskLine(each, zone)),
    nextDeadline(ahead, zone),
  ]);
}

const isYetToRun = (row: BoardRow): row is BoardRow & { nextAt: Date } =>
  row.nextAt !== null && row.succeeded + row.toCome === row.expected;

export function statusOf(row: BoardRow, timeOf: (next: Date) => Text): Text {
  if (isYetToRun(row)) return md`${stateEmoji("scheduled")} next ${timeOf(row.nextAt)}`;
  const [worst = `${stateEmoji("succeeded")} succeeded`, second] = standings(row);
  return [worst, second].filter(Boolean).join("  ");
}

export function doneOf({ succeeded, expected }: BoardRow): string {
  return `${count(succeeded)} of ${count(expected)}`;
}

export function rowsLeftOut({ rows, by }: Board, shown: number, opening = "The first"): string | false {
  return rows.length > shown && `${opening} ${shown} of ${plural(rows.length, scopeWord(by))}, worst first`;
}

function troubleRow({ name, run, failed, blocked, overdue }: Trouble, reader: Reader): Blocks {
  if (!run) {
    const text = md`⚠️ ${bold(name)}: ${plural(overdue, "run")} should have started by now`;
    return [section(text, verbButton("Show", `show ${name}`))];
  }
  const others = failed + blocked > 1 && `, and ${plural(failed + blocked - 1, "other run")}`;
  const what = md`${stateEmoji(run.state)} ${bold(name)} (${runDetail(run)}) ${run.state}${others}`;
  return [
    section(
      lines([what, reasonOf(run, 140)]),
      run.state === "failed" && reader.mayChange(name) ? rerunButton(run) : whyButton(run),
    ),
  ];
}

/** Pipelines that one cause blocks share a row. */
function troubleRows(troubles: Trouble[], reader: Reader): Blocks {
  const causeOf = ({ name, run }: Trouble): string => (run?.state === "blocked" && run.reason) || name;
  return [...groupedBy(troubles, causeOf).values()].map((alike) => {
    if (alike.length === 1) return troubleRow(alike[0]!, reader);
    const run = alike[0]!.run!;
    const what = md`${stateEmoji("blocked")} ${bold(some(alike.map(({ name }) => name)))} are blocked`;
    return [section(lines([what, reasonOf(run, 140)]), whyButton(run))];
  });
}

/** Repeats the table's troubled groups as text, since Slack may not show a table in a private reply. */
function groupsInTrouble({ rows, by }: Board): Blocks {
  const names = rows
    .filter(({ failed, blocked, overdue }) => failed + blocked + overdue > 0)
    .map(({ name }) => name);
  return sections([
    by !== "pipeline" && names.length > 0 && md`*${headingOf(by)}s in trouble:* ${some(names)}`,
  ]);
}

/** The type-ahead that narrows today's board, in a message or in App Home. */
export function boardPicker({ scope }: Board): Control {
  const initial = scope !== null && scope.length <= LONGEST_OPTION ? scope : undefined;
  return search("today.filter", { initial, placeholder: `Team or ${partitionWord()}` });
}

function controls(board: Board): Control[] {
  const { date, isToday, scope, by, hasPartitions } = board;
  const show = (label: string, words: string): Control =>
    button(label, "today.show", withScope(words, scope));
  const when = isToday ? "today" : date;
  const groupings = GROUPINGS.filter((other) => other !== by && (other !== PARTITION_SCOPE || hasPartitions));
  return [
    show(`← ${day(addDays(date, -1))}`, `${addDays(date, -1)} by ${scopeWord(by)}`),
    show(isToday ? "Refresh" : "Today", `today by ${scopeWord(by)}`),
    ...(board.rows.length > 0 ? groupings : [])
      .map(scopeWord)
      .map((other) => show(`By ${other}`, `${when} by ${other}`)),
    ...(isToday ? [boardPicker(board)] : []),
  ];
}

export function boardMessage(board: Board, reader: Reader): Message {
  const { rows, zone, by, scope, troubles, troubled, otherIncidents, otherDates } = board;
  const more = andMore(otherIncidents.total - otherIncidents.incidents.length, "open incident");
  const shown = rows.slice(0, ROWS_IN_MESSAGE);
  return message(join([boardTitle(board), scope, score(board)]), [
    header(scope ? `${boardTitle(board)} · ${scope}` : boardTitle(board)),
    boardSummary(board),
    incidentRows(otherIncidents.incidents, { limit: otherIncidents.incidents.length, reader }),
    more && section(more, incidentsButton("Incidents")),
    troubleRows(troubles, reader),
    troubled > troubles.length &&
      context(`…and ${plural(troubled - troubles.length, "more pipeline")} in trouble`),
    staleRow(board.stale, reader.mayChange),
    boardDeadlines(board),
    groupsInTrouble(board),
    shown.length > 0 &&
      table(
        [headingOf(by), "Status", "Done"],
        shown.map((row) => [
          shortName(row.name),
          plainOf(statusOf(row, (next) => timeIn(next, zone))),
          doneOf(row),
        ]),
      ),
    context(
      join([
        rowsLeftOut(board, shown.length, "The table has the first"),
        shown.some(isYetToRun) && `The table's times are in ${zone}`,
        otherDates.length > 0 && `Includes ${some(otherDates.map(day))} where that is the local date`,
        consoleLink("/today", { date: board.isToday ? undefined : board.date }),
      ]),
    ),
    actions(...controls(board)),
  ]);
}
