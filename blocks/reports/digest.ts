import { day, longDay } from "../../src/model/calendar/labels.ts";
import { dateIn, timeIn } from "../../src/model/calendar/zones.ts";
import { HOUR } from "../../src/model/clock.ts";
import { clip, count, durationText, firstLine, plural, some } from "../../src/model/text/words.ts";
import type { Reader } from "../../src/model/incident.ts";
import { type Pause, pauseName } from "../../src/model/pause.ts";
import type { Miss } from "../../src/alerts/tables/deadlines/reported.ts";
import type { Digest, Present } from "../../src/reports/digest.ts";
import { incidentRows, incidentsButton } from "../alerts/incident-list.ts";
import { actions, type Block, type Blocks, button, context, header, message, section } from "../layout.ts";
import type { Message } from "../../src/model/message.ts";
import { chart } from "../native.ts";
import { verbButton } from "../run-buttons.ts";
import { staleRow } from "../runs/stale.ts";
import { bold, code, dateTime, join, lines, md, type Mrkdwn } from "../text.ts";
import {
  deadlinesMet,
  listed,
  named,
  nextDeadline,
  riskLine,
  standings,
  successes,
  withScope,
} from "./phrases.ts";
import type { Slowdown } from "../../src/reports/tables/tallies/read.ts";

const MOST_LINES = 3;
const MOST_PAUSES = { inFull: 3, byName: 5 };

/** The one thing to know, for someone who reads no further. */
function verdictOf({ totals, deadlines, present }: Digest): [emoji: string, words: string] {
  const open = present?.open.total ?? 0;
  const atRisk = present?.ahead.atRisk.length ?? 0;
  if (open > 0) return ["🔴", `${plural(open, "incident is", "incidents are")} open`];
  if (totals.overdue > 0) return ["⚠️", `${plural(totals.overdue, "run")} did not start`];
  if (totals.blocked > 0) return ["⛔", `${plural(totals.blocked, "run is", "runs are")} blocked`];
  if (atRisk > 0) return ["⚠️", `${plural(atRisk, "deadline is", "deadlines are")} at risk`];
  if (present?.stale.length) return ["🟡", "Some work is stale"];
  if (totals.failed + deadlines.missed > 0) {
    if (present) return ["🟡", "Some trouble, but nothing is open now"];
    return ["🟡", totals.failed > 0 ? `${plural(totals.failed, "run")} failed` : "Late, but nothing failed"];
  }
  if (totals.expected === 0) return ["💤", "No runs were due"];
  return ["✅", totals.succeeded === totals.expected ? "All clear" : "No failures"];
}

function missLine(miss: Miss, zone: string): Mrkdwn {
  const { pipeline, task, dueAt, finishedAt, heldUpBy, misses } = miss;
  const lateness = finishedAt
    ? `was ${durationText(+finishedAt - +dueAt)} late`
    : md`was due ${dateTime(dueAt, zone)} and is not done`;
  return join(
    [
      md`⏰ ${named(miss)}${task && ` at ${task}`} ${lateness}`,
      heldUpBy !== null && heldUpBy !== pipeline && `held up by ${heldUpBy}`,
      misses > 1 && `the worst of ${count(misses)}`,
    ],
    ", ",
  );
}

function slowLine({ pipeline, took, usually, runs }: Slowdown): Mrkdwn {
  return md`🐢 ${bold(pipeline)} took ${durationText(took)}${runs > 1 && " a run"}, usually ${durationText(usually)}`;
}

function pauseLine(pause: Pause, { madeAt, zone }: Digest): Mrkdwn {
  const { startsAt, endsAt, reason } = pause;
  const from = md`${startsAt > madeAt ? "from" : "since"} ${dateTime(startsAt, zone)}`;
  const until = endsAt ? md`until ${dateTime(endsAt, zone)}` : "with no end set";
  return md`⏸️ ${bold(pauseName(pause))} ${from}, ${until}${reason && `: ${firstLine(reason, 80)}`}`;
}

function pausesPart({ pauses }: Present, digest: Digest): Mrkdwn | undefined {
  const { inFull, byName } = MOST_PAUSES;
  const first = listed("Paused", pauses.slice(0, inFull), inFull, (pause) => pauseLine(pause, digest));
  const others = pauses.slice(inFull).map(pauseName);
  return first && lines([first, others.length > 0 && `⏸️ Also ${some(others, byName)}`]);
}

/** The failures that have no open incident, and what was fixed or closed. */
function pastTrouble({ failures, ended, recovery, totals, present }: Digest): Mrkdwn | undefined {
  const shown = new Set(present?.open.incidents.map(({ pipeline }) => pipeline));
  const others = failures.filter(({ pipeline }) => !shown.has(pipeline));
  const names = others.map(({ pipeline, failed }) =>
    failed > 1 ? `${pipeline} (${count(failed)})` : pipeline,
  );
  const { resolved, timeToRecover } = recovery;
  const namesOf = (closed: boolean): string =>
    some(
      [...new Set(ended.filter(({ resolvedBy }) => !!resolvedBy === closed).map(({ name }) => name))],
      MOST_LINES,
    );
  const fixed = [
    timeToRecover !== null &&
      `${plural(resolved, "incident")} resolved${resolved > 1 ? ", typically" : ""} in ${durationText(timeToRecover)} (${namesOf(false)})`,
    totals.recovered > 0 && `${plural(totals.recovered, "failed run")} put right`,
  ].filter(Boolean);
  const all = lines([
    names.length > 0 && md`*${shown.size > 0 ? "Also failed" : "Failed"}:* ${some(names, MOST_LINES)}`,
    fixed.length > 0 && md`*Fixed:* ${fixed.join(" · ")}`,
    recovery.closed > 0 && md`*Closed without a fix:* ${namesOf(true)}`,
  ]);
  return all.source ? all : undefined;
}

function needsYou({ open }: Present, reader: Reader): Blocks {
  if (open.total === 0) return [];
  const more = open.total - open.incidents.length;
  return [
    section(bold("Needs you")),
    incidentRows(open.incidents, { limit: open.incidents.length, reader }),
    more > 0 && section(`…and ${count(more)} more`, incidentsButton("All incidents")),
  ];
}

function restOfDay({ toCome, ahead }: Present, zone: string): Mrkdwn {
  const runs = toCome > 0 ? `${plural(toCome, "run")} to come` : "nothing more is scheduled";
  return lines([md`*Today:* ${runs}`, nextDeadline(ahead, zone)]);
}

function runsChart({ stretches, zone }: Digest): Block | undefined {
  const series = [
    { name: "Succeeded", values: stretches.map(({ succeeded }) => succeeded) },
    { name: "Failed", values: stretches.map(({ failed }) => failed) },
    { name: "Blocked", values: stretches.map(({ blocked }) => blocked) },
    { name: "Other", values: stretches.map(({ other }) => other) },
  ].filter(({ values }) => values.some((value) => value > 0));
  // Slack wants distinct labels, and a digest of over 24 hours has some times of day twice.
  const labels = stretches.map(({ from }) => timeIn(from, zone));
  const categories = stretches.map(({ from }, index) =>
    labels.indexOf(labels[index]!) < index ? `${day(dateIn(from, zone))} ${labels[index]}` : labels[index]!,
  );
  const [first, second] = stretches;
  const hours = first && second ? (+second.from - +first.from) / HOUR : 1;
  const title = hours === 1 ? "Runs by hour" : `Runs, ${hours} hours to a bar`;
  return chart({ title: `${title} (${zone})`, categories, series });
}

export function digestMessage(digest: Digest, reader: Reader): Message {
  const { date, zone, scope, since, totals, present } = digest;
  const [emoji, verdict] = verdictOf(digest);
  const score = [
    totals.expected > 0 && successes(totals.succeeded, totals.expected),
    deadlinesMet(digest.deadlines),
  ];
  const topics = [
    present && listed("At risk", present.ahead.atRisk, MOST_LINES, (deadline) => riskLine(deadline, zone)),
    listed("Late", digest.misses, MOST_LINES, (miss) => missLine(miss, zone)),
    listed("Slower than usual", digest.slowdowns, MOST_LINES, slowLine),
    present && pausesPart(present, digest),
    pastTrouble(digest),
    present && restOfDay(present, zone),
  ];
  return message(join([`📋 ${longDay(date)}`, `${emoji} ${verdict}`, ...score]), [
    header(`📋 ${longDay(date)}`),
    section(join([md`${emoji} ${bold(verdict)}`, ...score])),
    context(
      join([
        since ? md`Since ${dateTime(since, zone)}` : `Runs dated ${day(date)}`,
        scope && code(clip(scope, 200)),
        ...standings(totals),
      ]),
    ),
    present && [needsYou(present, reader), staleRow(present.stale, reader.mayChange)],
    topics.map((topic) => topic && section(topic)),
    runsChart(digest),
    actions(
      present
        ? verbButton("Today", withScope("today", scope))
        : verbButton("That day", withScope(`today ${date}`, scope)),
      button(
        present ? "This week" : "That week",
        "report.show",
        withScope(present ? "week" : `week ${date}`, scope),
      ),
    ),
  ]);
}
