import { runDetail, runWhen } from "../../src/model/calendar/labels.ts";
import { count, durationText, firstLine, plural, some } from "../../src/model/text/words.ts";
import {
  currentDeadlines,
  type Incident,
  type IncidentDeadline,
  type IncidentDetail,
  type IncidentSummary,
} from "../../src/model/incident.ts";
import {
  type Absent,
  actorMention,
  bold,
  code,
  dateTime,
  join,
  md,
  type Mrkdwn,
  type Text,
} from "../text.ts";
import { deadlineLines } from "./deadline-lines.ts";
import { pipelinesOf } from "../../src/model/run.ts";
import { alertLines } from "./alert-lines.ts";
import { isHolding } from "../../src/model/outside-alert.ts";

/** More names than this would push the deadlines off a phone's screen. */
export const HELD_NAMES_IN_LINE = 4;
const ORDINALS = ["Second", "Third", "Fourth", "Fifth"];

export const WHAT_HAPPENED: Record<Incident["kind"], string> = {
  failure: "failed",
  late: "was late",
  outside: "fired",
};

const shortened = (subjects: string[]): string[] => subjects.map((subject) => firstLine(subject, 80));

/** What tells an incident's runs apart: their subjects, or else their partitions. */
export function namesOf({
  subjects,
  partitions,
}: Pick<IncidentSummary, "subjects" | "partitions">): string[] {
  return subjects.length > 0 ? shortened(subjects) : partitions;
}

function headlineOf(detail: IncidentDetail): Mrkdwn {
  const { kind, pipeline, run, resolvedAt, resolvedBy } = detail;
  const names = namesOf(detail);
  const name = bold(pipeline);
  if (kind === "late") return md`✅ ${resolvedBy ? "Closed" : "Resolved"}: the delay in ${name}`;
  const over = resolvedBy ? md`✅ Closed: the failure of ${name}` : md`✅ Resolved: ${name} recovered`;
  return join([
    resolvedAt ? over : md`🔴 ${name} failed`,
    run && (names.length > 1 ? runWhen(run) : runDetail({ ...run, partition: names[0] ?? "" })),
  ]);
}

/** Puts a resolved delay's cause in the past tense, but not what follows a colon, which a person typed. */
export function causeText({ kind, error, resolvedAt }: Incident): string {
  if (kind !== "late" || !resolvedAt) return error;
  return error.replace(/^[^:]*/, (ours) => ours.replace(/ is /g, " was ").replace(/ has /g, " had "));
}

function causeLine(detail: IncidentDetail): Mrkdwn {
  const { kind, pipeline, task, attempts, run } = detail;
  const cause = firstLine(causeText(detail), 300);
  if (kind === "late") {
    const names = namesOf(detail);
    const which = names.length > 1 ? some(names, 3) : run && runDetail({ ...run, partition: names[0] ?? "" });
    return md`Bottleneck: ${bold(pipeline)}${which && ` (${which})`}. ${cause}`;
  }
  return task ? md`${code(task)} failed${attempts > 1 && ` ${attempts} times`}: ${cause}` : md`${cause}`;
}

function spreadLine(detail: IncidentDetail): Text | Absent {
  const { runs, resolvedAt } = detail;
  if (runs < 2) return undefined;
  const names = namesOf(detail);
  if (names.length < 2) return `${count(runs)} runs have failed this way.`;
  const bySubject = detail.subjects.length > 0;
  const unrecovered = bySubject ? shortened(detail.unrecoveredSubjects) : detail.unrecovered;
  const back = resolvedAt ? 0 : names.length - unrecovered.length;
  const where = `${count(runs)} runs have failed this way, ${bySubject ? "for" : "in"} ${some(back > 0 && unrecovered.length > 0 ? unrecovered : names, 4)}.`;
  return back > 0 ? `${where} ${count(back)} of ${count(names.length)} have recovered.` : where;
}

export function heldPipelines({ held, stopped, resolvedAt }: IncidentDetail): string[] {
  const waiting = new Set(pipelinesOf(stopped?.waiting ?? []));
  return resolvedAt ? [] : pipelinesOf(held).filter((name) => !waiting.has(name));
}

function heldLine(detail: IncidentDetail): Text | Absent {
  const names = heldPipelines(detail);
  if (names.length === 0) return undefined;
  return `Holds up ${names.length > HELD_NAMES_IN_LINE ? plural(names.length, "pipeline") : some(names)}.`;
}

function statusLine(detail: IncidentDetail): Text | Absent {
  const { kind, run, resolvedAt, resolvedBy, openedAt, rerunning } = detail;
  if (!resolvedAt) {
    if (rerunning === 0) return undefined;
    return rerunning === 1 && run && !run.finishedAt
      ? md`🔄 Being rerun by ${actorMention(run.startedBy)}.`
      : `🔄 Rerunning ${plural(rerunning, "run")}.`;
  }
  const when = md`${dateTime(resolvedAt, run?.zone)}, after ${durationText(resolvedAt.getTime() - openedAt.getTime())}`;
  if (resolvedBy) return md`Closed by ${actorMention(resolvedBy)} ${when}.`;
  if (kind === "late") return undefined;
  const failed = detail.failed + detail.redone;
  return md`Resolved ${when}.${failed > 0 && ` ${plural(failed, "failed run was", "failed runs were")} not rerun.`}`;
}

function repeatLine({ timesThisWeek, resolvedAt }: IncidentDetail): Text | Absent {
  if (timesThisWeek < 2 || resolvedAt) return undefined;
  const ordinal = ORDINALS[timesThisWeek - 2];
  return ordinal ? `${ordinal} time this week.` : `${count(timesThisWeek)} times this week.`;
}

/** What happened, why, what it affects and where it stands: a line each. The first is the headline. */
export function incidentLines(detail: IncidentDetail, own?: IncidentDeadline[]): Text[] {
  const { kind, alert, resolvedAt, failed } = detail;
  const current = currentDeadlines(detail);
  const deadlines = deadlineLines(current, failed > 0 || isHolding(alert), own);
  const story = alert
    ? [...alertLines(detail, alert), heldLine(detail), ...deadlines]
    : kind === "late"
      ? [resolvedAt && headlineOf(detail), ...deadlines, causeLine(detail)]
      : [headlineOf(detail), causeLine(detail), spreadLine(detail), heldLine(detail), ...deadlines];
  return [...story, repeatLine(detail), statusLine(detail)].filter((line): line is Text => !!line);
}
