import {
  CAUSE_LABELS,
  type IncidentDeadline,
  type IncidentDetail,
  type IncidentView,
} from "../../src/model/incident.ts";
import { actions, type Block, button, context, message, overflow, section } from "../layout.ts";
import { correctionOf } from "./correction.ts";
import type { Message } from "../../src/model/message.ts";
import { actorMention, codeBlock, dateTime, join, lines, link, md, mentions, plainOf } from "../text.ts";
import { recentDeployBlock } from "../projects/releases.ts";
import { logsButton, rerunButton, showButton, whyButton } from "../run-buttons.ts";
import { clip, count, some } from "../../src/model/text/words.ts";
import { HELD_NAMES_IN_LINE, heldPipelines, incidentLines } from "./incident-lines.ts";
import { mutedNote, unmuteButton } from "./mutes.ts";
import { consoleLink } from "../console.ts";
import { labelsText, liftButton, recoverButton } from "./alert-lines.ts";

const TRACE_CHARACTERS = 700;
const HELD_NAMES = 50;

function controlsOf(detail: IncidentDetail, view: IncidentView): Block | undefined {
  const { id, kind, run, task, failed, acknowledgedAt, resolvedAt } = detail;
  const { mayRerun = true, mayHandle = true } = view;
  const item = (label: string, choice: string): { label: string; value: unknown } => ({
    label,
    value: { id, choice },
  });
  const stopped = run?.state === "failed" || run?.state === "cancelled" || run?.state === "skipped";
  const correction = correctionOf(detail);
  const rerun = detail.alert
    ? recoverButton(detail, failed)
    : !correction?.replacesRerun &&
      (failed > 1
        ? button(`Rerun ${count(failed)} runs`, "incident.rerun", { id }, { style: "primary" })
        : run && (failed === 1 || (stopped && !resolvedAt)) && rerunButton(run));
  if (resolvedAt)
    return actions(
      mayRerun && failed > 0 && correction?.button,
      mayRerun && failed > 0 && rerun,
      mayHandle && button("Cause and note", "incident.review", { id }),
    );
  return actions(
    mayRerun && correction?.button,
    mayRerun && rerun,
    mayHandle && !acknowledgedAt && button("Acknowledge", "incident.acknowledge", { id }),
    mayHandle && liftButton(detail),
    run &&
      kind === "failure" &&
      (task || run.startedAt ? logsButton(run, task || undefined) : whyButton(run)),
    run && kind === "late" && (run.startedAt ? showButton(run, "Show the bottleneck") : whyButton(run)),
    unmuteButton(view),
    overflow("incident.more", [
      item("Mute", "mute"),
      mayRerun && kind === "failure" && failed > 0 && item("Mark succeeded", "mark"),
      mayHandle && item("Cause and note", "review"),
      mayHandle && item("Close incident", "close"),
    ]),
  );
}

interface Address {
  /** Why the reader of a direct message got it. */
  why?: string | undefined;
  /** The deadlines that are the reader's own. */
  own?: IncidentDeadline[];
  /** Whom to name beside the headline. */
  owners?: string[];
}

export function incidentMessage(
  detail: IncidentDetail,
  view: IncidentView = {},
  address: Address = {},
): Message {
  const { id, alert, resolvedAt, acknowledgedBy, mutedUntil, escalatedTo, runbook, cause, note } = detail;
  const { why, own, owners = detail.owners } = address;
  const [headline = "", ...facts] = incidentLines(detail, own);
  const held = heldPipelines(detail);
  const trace = detail.error.trim().split("\n").slice(1).join("\n").trim();
  const open = !resolvedAt;
  return message(plainOf(join([headline, facts[0]])), [
    section(lines([join([headline, open && !why && mentions(owners)]), ...facts])),
    open && trace && section(codeBlock(trace, TRACE_CHARACTERS)),
    open && alert && labelsText(alert) && context(labelsText(alert)),
    note && section(md`📝 ${note}`),
    held.length > HELD_NAMES_IN_LINE && context(clip(`Held up: ${some(held, HELD_NAMES)}`, 1200)),
    open &&
      detail.recentDeploy &&
      recentDeployBlock(detail.recentDeploy, detail.openedAt, view.mayRerun ?? true),
    context(
      join([
        acknowledgedBy && md`👀 Acknowledged by ${actorMention(acknowledgedBy)}`,
        open && !acknowledgedBy && escalatedTo.length > 0 && md`📣 Escalated to ${mentions(escalatedTo)}`,
        open && (view.mute ? mutedNote(view.mute) : mutedUntil && md`🔕 Muted until ${dateTime(mutedUntil)}`),
        detail.run && consoleLink(`/runs/${detail.run.id}`, { task: detail.task }),
        runbook && link(runbook, "Runbook"),
        detail.link && link(detail.link, alert ? "Open the alert" : "Open the job"),
        cause !== "unknown" && `Cause: ${CAUSE_LABELS[cause].toLowerCase()}`,
        alert && `From ${alert.sender}`,
        `Incident ${id}`,
        why && `Sent because ${why}`,
      ]),
    ),
    controlsOf(detail, view),
  ]);
}
