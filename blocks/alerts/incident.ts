import { CAUSE_LABELS, isThreatened, type IncidentDetail } from "../../src/model/incident.ts";
import { actions, button, context, overflow, section, type Block } from "../layout.ts";
import { message, type Message } from "../message.ts";
import { actorMention, mentions } from "../people.ts";
import { logsButton, rerunButton, showButton, whyButton } from "../run-buttons.ts";
import { runDetail, runWhen } from "../run-label.ts";
import {
  bold,
  clip,
  code,
  codeBlock,
  firstLine,
  join,
  lines,
  link,
  md,
  plainOf,
  type Absent,
  type Mrkdwn,
  type Text,
} from "../text.ts";
import { dateTime, duration } from "../times.ts";
import { count, plural, some } from "../words.ts";
import { deadlineLines } from "./deadline-lines.ts";

const TRACE_CHARACTERS = 700;
const HELD_NAMES = 50;
const ORDINALS = ["Second", "Third", "Fourth", "Fifth"];

function lateHeadline({ pipeline, deadlines, resolvedAt, resolvedBy }: IncidentDetail): Mrkdwn {
  const missed = deadlines.filter(({ state }) => state === "missed");
  const late = missed.length > 0 ? missed : deadlines;
  const names = [...new Set(late.map((deadline) => deadline.pipeline))];
  const subject = bold(names.length > 1 ? plural(names.length, "pipeline") : (names[0] ?? pipeline));
  const their = names.length > 1 ? "their deadlines" : "its deadline";
  if (resolvedBy) return md`✅ ${subject} was late, and this is closed`;
  if (resolvedAt && missed.length === 0) {
    return deadlines.some(({ state }) => state === "met")
      ? md`✅ ${subject} met ${their} after all`
      : md`✅ The warning about ${subject} is over`;
  }
  if (resolvedAt) return md`✅ Resolved: ${subject} missed ${their}`;
  if (missed.length > 0) return md`⏰ ${subject} missed ${their}`;
  return deadlines.some(isThreatened)
    ? md`⚠️ ${subject} may miss ${their}`
    : md`🟢 ${subject} should now meet ${their}`;
}

export function incidentHeadline(detail: IncidentDetail): Mrkdwn {
  const { pipeline, run, partitions, resolvedAt, resolvedBy } = detail;
  if (detail.kind === "late") return lateHeadline(detail);
  const name = bold(pipeline);
  const title = resolvedBy
    ? md`✅ ${name} failed, and this is closed`
    : resolvedAt
      ? md`✅ Resolved: ${name} recovered`
      : md`🔴 ${name} failed`;
  return join([title, run && (partitions.length > 1 ? runWhen(run) : runDetail(run))]);
}

function causeLine({ kind, pipeline, task, attempts, error, run, partitions }: IncidentDetail): Mrkdwn {
  const cause = firstLine(error, 300);
  if (kind === "late") {
    const which = partitions.length > 1 ? some(partitions, 3) : run && runDetail(run);
    return md`Bottleneck: ${bold(pipeline)}${which && ` (${which})`}. ${cause}`;
  }
  return task ? md`${code(task)} failed${attempts > 1 && ` ${attempts} times`}: ${cause}` : md`${cause}`;
}

function spreadLine({ runs, partitions, unrecovered, resolvedAt }: IncidentDetail): Text | Absent {
  if (runs < 2) return undefined;
  if (partitions.length < 2) return `${count(runs)} runs have failed this way.`;
  const back = resolvedAt ? 0 : partitions.length - unrecovered.length;
  const where = `${count(runs)} runs have failed this way, in ${some(back > 0 && unrecovered.length > 0 ? unrecovered : partitions, 4)}.`;
  return back > 0 ? `${where} ${count(back)} of ${count(partitions.length)} have recovered.` : where;
}

function heldLine({ held, resolvedAt }: IncidentDetail): Text | Absent {
  const names = [...new Set(held.map(({ pipeline }) => pipeline))];
  if (names.length === 0 || resolvedAt) return undefined;
  return clip(
    names.length === 1
      ? `Holds up ${names[0]}.`
      : `Holds up ${plural(names.length, "pipeline")}: ${some(names, HELD_NAMES)}.`,
    1200,
  );
}

function statusLine(detail: IncidentDetail): Text | Absent {
  const { kind, run, resolvedAt, resolvedBy, openedAt, failed, rerunning } = detail;
  if (!resolvedAt) {
    if (rerunning === 0) return undefined;
    return rerunning === 1 && run && !run.finishedAt
      ? md`🔄 Being rerun by ${actorMention(run.startedBy)}.`
      : `🔄 Rerunning ${plural(rerunning, "run")}.`;
  }
  const when = md`${dateTime(resolvedAt, run?.zone)}, after ${duration(resolvedAt.getTime() - openedAt.getTime())}`;
  if (resolvedBy) return md`Closed by ${actorMention(resolvedBy)} ${when}.`;
  if (kind === "late") return undefined;
  return md`Resolved ${when}.${failed > 0 && ` ${plural(failed, "failed run was", "failed runs were")} not rerun.`}`;
}

/** Why, what it affects, and where it stands: a line each. */
export function incidentFacts(detail: IncidentDetail): Text[] {
  const { kind, timesThisWeek, resolvedAt, rerunning, failed } = detail;
  const deadlines = deadlineLines(
    detail.deadlines,
    !resolvedAt && (kind === "late" || failed > 0 || rerunning === 0),
  );
  const facts =
    kind === "late"
      ? [...deadlines, causeLine(detail)]
      : [causeLine(detail), spreadLine(detail), heldLine(detail), ...deadlines];
  const repeat =
    timesThisWeek > 1 &&
    !resolvedAt &&
    (ORDINALS[timesThisWeek - 2]?.concat(" time this week.") ?? `${count(timesThisWeek)} times this week.`);
  return [...facts, repeat, statusLine(detail)].filter((fact): fact is Text => !!fact);
}

function controlsOf({
  id,
  kind,
  run,
  task,
  failed,
  acknowledgedAt,
  resolvedAt,
}: IncidentDetail): Block | undefined {
  const item = (label: string, choice: string): { label: string; value: unknown } => ({
    label,
    value: { id, choice },
  });
  const stopped = run?.state === "failed" || run?.state === "cancelled" || run?.state === "skipped";
  const rerun =
    failed > 1
      ? button(`Rerun ${count(failed)} runs`, "incident.rerun", { id }, { style: "primary" })
      : run && (failed === 1 || (stopped && !resolvedAt)) && rerunButton(run);
  if (resolvedAt) return actions(failed > 0 && rerun, button("Cause and note", "incident.review", { id }));
  return actions(
    rerun,
    !acknowledgedAt && button("Acknowledge", "incident.acknowledge", { id }),
    run && kind === "failure" && logsButton(run, task || undefined),
    run && kind === "late" && (run.startedAt ? showButton(run, "Show the bottleneck") : whyButton(run)),
    overflow("incident.more", [
      item("Mute", "mute"),
      kind === "failure" && failed > 0 && item("Mark succeeded", "mark"),
      item("Cause and note", "review"),
    ]),
  );
}

/** `why` says how a direct message came to its reader. */
export function incidentMessage(detail: IncidentDetail, why?: string): Message {
  const { id, resolvedAt, acknowledgedBy, mutedUntil, escalatedTo, runbook, cause, note, owners } = detail;
  const headline = incidentHeadline(detail);
  const facts = incidentFacts(detail);
  const trace = detail.error.trim().split("\n").slice(1).join("\n").trim();
  const open = !resolvedAt;
  return message(`${plainOf(headline)}: ${plainOf(facts[0] ?? "")}`, [
    section(lines([join([headline, open && !why && mentions(owners)]), ...facts])),
    open && trace && section(codeBlock(trace, TRACE_CHARACTERS)),
    note && section(md`📝 ${note}`),
    context(
      join([
        acknowledgedBy && md`👀 Acknowledged by ${actorMention(acknowledgedBy)}`,
        open && !acknowledgedBy && escalatedTo.length > 0 && md`📣 Escalated to ${mentions(escalatedTo)}`,
        open && mutedUntil && md`🔕 Muted until ${dateTime(mutedUntil)}`,
        runbook && link(runbook, "Runbook"),
        detail.link && link(detail.link, "Open the job"),
        cause !== "unknown" && `Cause: ${CAUSE_LABELS[cause].toLowerCase()}`,
        `Incident ${id}`,
        why && `Sent because ${why}`,
      ]),
    ),
    controlsOf(detail),
  ]);
}
