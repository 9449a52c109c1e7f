import { addDays } from "../../src/model/calendar/dates.ts";
import { day, longDay } from "../../src/model/calendar/labels.ts";
import { count, durationText, firstLine, plural, some } from "../../src/model/text/words.ts";
import { CAUSE_LABELS } from "../../src/model/incident.ts";
import { total } from "../../src/reports/counts.ts";
import { type CauseRow, type Report, startOfSpan } from "../../src/reports/report.ts";
import { actions, type Block, button, context, header, message, section } from "../layout.ts";
import type { Message } from "../../src/model/message.ts";
import { chart, table } from "../native.ts";
import { bold, join, lines, md, type Mrkdwn } from "../text.ts";
import { deadlinesMet, listed, shortName, successes, withScope } from "./phrases.ts";
import type { FlakyTask } from "../../src/reports/tables/tallies/read.ts";
import type { PastIncident } from "../../src/alerts/tables/incidents/reported.ts";
import { pipelinesOf } from "../../src/model/run.ts";

const MOST_PIPELINES = 10;
const MOST_POINTS = 20;

export function reportTitle({ period, totals, soFar }: Report): string {
  const name = {
    days: days(totals),
    week: `Week of ${day(totals.from)}`,
    month: `${longDay(totals.from).split(" ")[2]} ${totals.from.slice(0, 4)}`,
  }[period];
  return `📊 ${name}${soFar ? " so far" : ""}`;
}

const days = ({ from, to }: { from: string; to: string }): string =>
  from === to ? day(from) : `${day(from)} to ${day(to)}`;

function trend(now: number, before: number | null, write: (value: number) => string): string {
  if (before === null) return "";
  if (write(now) === write(before)) return ", the same as before";
  return `, ${now > before ? "▲ up" : "▼ down"} from ${write(before)}`;
}

function trends({ totals, before }: Report): Mrkdwn {
  const compared = (value: number | null): number | null => (before.runs > 0 ? value : null);
  const line = (label: string, figure: "failures" | "missed" | "incidents", remark = ""): Mrkdwn =>
    md`*${label}:* ${count(totals[figure])}${remark}${trend(totals[figure], compared(before[figure]), count)}`;
  const { recovered, timeToRecover } = totals;
  const stillOpen = totals.incidents - totals.resolved - totals.closed;
  const unfixed = [
    stillOpen > 0 && `${count(stillOpen)} still open`,
    totals.closed > 0 && `${count(totals.closed)} closed without a fix`,
  ].filter(Boolean);
  return lines([
    line("Failures", "failures", recovered > 0 ? ` (${count(recovered)} since put right)` : ""),
    totals.met + totals.missed + before.missed > 0 && line("Deadlines missed", "missed"),
    line("Incidents", "incidents", unfixed.length > 0 ? ` (${unfixed.join(", ")})` : ""),
    timeToRecover !== null &&
      md`*Median time to recover:* ${durationText(timeToRecover)}${trend(timeToRecover, before.timeToRecover, durationText)}`,
  ]);
}

function causeLine({ cause, incidents, failedRuns, missedDeadlines, timeToRecover }: CauseRow): Mrkdwn {
  const facts = [
    plural(incidents, "incident"),
    failedRuns > 0 && plural(failedRuns, "failed run"),
    missedDeadlines > 0 && plural(missedDeadlines, "missed deadline"),
    timeToRecover !== null && `${durationText(timeToRecover)} to recover`,
  ];
  return md`• ${CAUSE_LABELS[cause]}: ${join(facts, ", ")}`;
}

function flakyLine({ pipeline, task, flakyRuns, failedAttempts }: FlakyTask): string {
  const attempts = plural(failedAttempts, "failed attempt");
  return `• ${pipeline} › ${task}: ${plural(flakyRuns, "run")} needed another try (${attempts})`;
}

function incidentLine({ name, cause, note, openedAt, resolvedAt, resolvedBy }: PastIncident): string {
  const length = resolvedAt
    ? `${resolvedBy ? "closed after " : ""}${durationText(+resolvedAt - +openedAt)}`
    : "still open";
  return `• ${name}: ${length} · ${CAUSE_LABELS[cause]}${note ? ` · “${firstLine(note, 150)}”` : ""}`;
}

function troubleChart({ days }: Report): Block | undefined {
  const width = Math.ceil(days.length / MOST_POINTS);
  const groups = days
    .filter((_, index) => index % width === 0)
    .map((_, index) => days.slice(index * width, (index + 1) * width));
  const series = [
    { name: "Failures", values: groups.map((group) => total(group, "failures")) },
    { name: "Deadlines missed", values: groups.map((group) => total(group, "missed")) },
  ].filter(({ values }) => values.some((value) => value > 0));
  const title = width === 1 ? "Trouble by day" : `Trouble, ${width} days to a bar`;
  return chart({ title, categories: groups.map(([first]) => day(first!.date)), series });
}

/** `csvNote` says where the CSV went, if it has been sent. */
export function reportMessage(report: Report, csvNote?: string): Message {
  const { period, scope, totals, before } = report;
  const troubled = report.pipelines.filter(({ failures, missed }) => failures + missed > 0);
  const score = join([
    totals.runs > 0 ? successes(totals.succeeded, totals.runs) : "No runs",
    deadlinesMet(totals),
  ]);
  const topics = [
    listed("By cause", report.causes, Infinity, causeLine),
    listed("Flakiest tasks", report.flakiest.slice(0, 5), Infinity, flakyLine),
    listed("Longest incidents", report.longest, Infinity, incidentLine),
  ];
  const span = { period, date: totals.from, to: totals.to };
  const wordsFor = (shift: number): string => {
    const from = startOfSpan(span, shift);
    const to = addDays(startOfSpan(span, shift + 1), -1);
    return withScope(period === "days" ? `${from} to ${to}` : `${period} ${from}`, scope);
  };
  const isQuiet = [totals, before].every(
    ({ failures, missed, incidents }) => failures + missed + incidents === 0,
  );
  return message(join([reportTitle(report), scope, score]), [
    header(scope ? `${reportTitle(report)} · ${scope}` : reportTitle(report)),
    section(bold(score.source.replace(/^a/, "A"))),
    isQuiet
      ? totals.runs > 0 && section("✅ No failures, no missed deadlines and no incidents.")
      : section(trends(report)),
    // Slack does not promise to show a table in a private reply.
    troubled.length > 0 && section(md`*Most trouble:* ${some(pipelinesOf(troubled), 3)}`),
    troubled.length > 0 &&
      table(
        ["Pipeline", "Failures", "Late", ...(before.runs > 0 ? ["Failures before"] : [])],
        troubled
          .slice(0, MOST_PIPELINES)
          .map((row) => [
            shortName(row.pipeline),
            `${count(row.failures)} of ${count(row.runs)}`,
            count(row.missed),
            ...(before.runs > 0 ? [count(row.failuresBefore)] : []),
          ]),
      ),
    troubled.length > MOST_PIPELINES &&
      context(`The CSV has all ${count(troubled.length)} pipelines that had trouble.`),
    topics.map((topic) => topic && section(topic)),
    troubleChart(report),
    context(join([days(totals), before.runs > 0 && `against ${days(before)}`, csvNote])),
    actions(
      button(
        `← ${{ days: "Days", week: "Week", month: "Month" }[period]} before`,
        "report.turn",
        wordsFor(-1),
      ),
      !report.soFar && button(`Next ${period} →`, "report.turn", wordsFor(1)),
      totals.runs > 0 && !csvNote && button("Send me the CSV", "report.csv", wordsFor(0)),
    ),
  ]);
}
