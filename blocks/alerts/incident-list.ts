import type { Button } from "@slack/web-api";
import { count, durationText, firstLine, plural, some } from "../../src/model/text/words.ts";
import {
  CAUSE_LABELS,
  type IncidentSummary,
  type IncidentView,
  type Reader,
} from "../../src/model/incident.ts";
import { slash } from "../environment.ts";
import { actions, type Block, type Blocks, button, context, flatten, headlined, section } from "../layout.ts";
import { correctionOf } from "./correction.ts";
import type { Message } from "../../src/model/message.ts";
import { actorMention, bold, code, dateTime, join, lines, md, type Mrkdwn } from "../text.ts";
import { causeText, namesOf, WHAT_HAPPENED } from "./incident-lines.ts";
import { mutedNote, unmuteButton } from "./mutes.ts";
import { alertIcon, liftButton, recoverButton } from "./alert-lines.ts";

/** As many open incidents as are read for one list. */
export const MOST_COUNTED = 1000;

function rowText(incident: IncidentSummary, { interest, mute }: IncidentView): Mrkdwn {
  const { id, kind, alert, task, runs, heldPipelines } = incident;
  const { openedAt, resolvedAt, rerunning, acknowledgedBy, escalatedTo } = incident;
  const names = namesOf(incident);
  const name = md`${bold(incident.name)}${names.length > 0 && ` (${some(names, 2)})`}`;
  const failure = kind === "failure";
  const since = dateTime(openedAt);
  if (resolvedAt) {
    const cause = incident.cause !== "unknown" && CAUSE_LABELS[incident.cause];
    return lines([
      md`✅ ${name} ${WHAT_HAPPENED[kind]} ${since}, ${incident.resolvedBy ? "closed" : "resolved"} after ${durationText(+resolvedAt - +openedAt)} · Incident ${id}`,
      join([cause, firstLine(incident.note ?? causeText(incident), 150)], ": "),
    ]);
  }
  const ofRuns = failure ? md`🔴 ${name} failing` : md`⏰ ${name} late`;
  const ofAlert =
    alert && md`${alertIcon(alert)} ${name} ${alert.status === "cleared" ? "has cleared; open" : "firing"}`;
  return lines([
    md`${ofAlert ?? ofRuns} since ${since}`,
    `${failure && task ? `${task}: ` : ""}${firstLine(incident.error, 150)}`,
    join([
      runs > 1 && `${plural(runs, "run")}${failure ? " have failed this way" : alert ? " failed" : ""}`,
      heldPipelines.length > 0 && `Holds up ${some(heldPipelines, 2)}`,
      rerunning > 0 && "🔄 Being rerun",
      acknowledgedBy && md`👀 ${actorMention(acknowledgedBy)} is on it`,
      !acknowledgedBy &&
        escalatedTo.length > 0 &&
        (interest === "escalated" ? md`📣 ${bold("Escalated to you")}` : "📣 Escalated"),
      mute && mutedNote(mute),
      `Incident ${id}`,
    ]),
  ]);
}

/** `full` gives each open incident a row of buttons rather than only its next step. */
export function incidentRows(
  incidents: IncidentSummary[],
  options: { limit: number; full?: boolean; reader?: Reader | undefined },
): Block[] {
  const rows = incidents.slice(0, options.limit).map((incident): Blocks => {
    const { id, kind, resolvedAt, acknowledgedAt, rerunnable, rerunning } = incident;
    const awaitsRerun = rerunnable > 0 || (kind === "failure" && !resolvedAt && rerunning === 0);
    const view = options.reader?.incidents.get(id) ?? {};
    const { mayRerun = true, mayHandle = true } = view;
    const text = rowText(incident, view);
    const details = button("Details", "incident.show", { id });
    const steps = [
      mayRerun &&
        awaitsRerun &&
        (incident.alert
          ? recoverButton(incident, rerunnable)
          : (correctionOf(incident)?.button ??
            button("Rerun", "incident.rerun", { id }, { style: "primary" }))),
      mayHandle && !resolvedAt && !acknowledgedAt && button("Acknowledge", "incident.acknowledge", { id }),
      mayHandle && liftButton(incident),
      unmuteButton(view),
    ].filter((step) => !!step);
    if (!options.full || steps.length === 0) return [section(text, steps[0] ?? details)];
    return [section(text), actions(...steps, details)];
  });
  const more = incidents.length - rows.length;
  return flatten([
    rows,
    more > 0 &&
      context(
        md`…and ${count(more)} more. Narrow it down: ${code(slash("pipelines", "incidents <pipeline or team>"))}`,
      ),
  ]);
}

/** Shows what `/pipelines incidents <words>` would, where the person is looking. */
export function incidentsButton(label: string, words = ""): Button {
  return button(label, "incident.list", words.trim());
}

export function incidentListMessage(
  incidents: IncidentSummary[],
  about: string | undefined,
  history: boolean,
  reader: Reader,
): Message {
  const open = incidents.filter(({ resolvedAt }) => !resolvedAt).length;
  const suffix = about ? ` for ${about}` : "";
  const counted = `${open >= MOST_COUNTED ? "At least " : ""}${plural(open, "open incident")}`;
  let title = open > 0 ? bold(`${counted}${suffix}`) : `✅ No open incidents${suffix}.`;
  if (history)
    title = incidents.length > 0 ? bold(`Latest incidents${suffix}`) : `✅ No incidents${suffix} so far.`;
  return headlined(title, [
    incidentRows(incidents, { limit: 8, full: true, reader }),
    actions(!history && incidentsButton("Show resolved ones too", `${about ?? ""} all`)),
  ]);
}

export function markAllQuestion(id: number, runIds: number[]): Message {
  const question = `Mark ${plural(runIds.length, "failed run")} as succeeded? They will not run again, and nothing will wait for them any more.`;
  return headlined(question, [
    actions(button("Mark succeeded", "incident.mark", { id, upTo: runIds.at(-1) }, { style: "danger" })),
  ]);
}
