import { CAUSE_LABELS, type IncidentDeadline, type IncidentDetail } from "../../src/model/incident.ts";
import { actions, button, context, overflow, section, type Block } from "../layout.ts";
import { message, type Message } from "../message.ts";
import { actorMention, mentions } from "../people.ts";
import { logsButton, rerunButton, showButton, whyButton } from "../run-buttons.ts";
import { clip, codeBlock, join, lines, link, md, plainOf } from "../text.ts";
import { dateTime } from "../times.ts";
import { count, some } from "../words.ts";
import { HELD_NAMES_IN_LINE, heldPipelines, incidentLines } from "./incident-lines.ts";

const TRACE_CHARACTERS = 700;
const HELD_NAMES = 50;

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
      item("Close incident", "close"),
    ]),
  );
}

/** `why` says how a direct message came to its reader, and `own` which of the deadlines are theirs. */
export function incidentMessage(detail: IncidentDetail, why?: string, own?: IncidentDeadline[]): Message {
  const { id, resolvedAt, acknowledgedBy, mutedUntil, escalatedTo, runbook, cause, note, owners } = detail;
  const [headline = "", ...facts] = incidentLines(detail, own);
  const held = heldPipelines(detail);
  const trace = detail.error.trim().split("\n").slice(1).join("\n").trim();
  const open = !resolvedAt;
  return message(plainOf(join([headline, facts[0]])), [
    section(lines([join([headline, open && !why && mentions(owners)]), ...facts])),
    open && trace && section(codeBlock(trace, TRACE_CHARACTERS)),
    note && section(md`📝 ${note}`),
    held.length > HELD_NAMES_IN_LINE && context(clip(`Held up: ${some(held, HELD_NAMES)}`, 1200)),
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
