// What an incident's message says of an outside alert, and of the work that it stops.
import type { Button } from "@slack/web-api";
import { button } from "../layout.ts";
import { targetsText } from "../../src/model/hold.ts";
import type { Incident, IncidentDetail } from "../../src/model/incident.ts";
import { isHolding, type OutsideAlert, SETTLES_AFTER } from "../../src/model/outside-alert.ts";
import { pipelinesOf } from "../../src/model/run.ts";
import { clip, durationText, firstLine, plural, some } from "../../src/model/text/words.ts";
import { type Absent, actorMention, bold, dateTime, join, md, type Mrkdwn, type Text } from "../text.ts";

const SHOWN_ELSEWHERE = ["alertname", "severity"];
const MOST_LABELS = 8;

export function alertIcon({ status, labels }: OutsideAlert): string {
  if (status === "cleared") return "🟡";
  return /^(warn(ing)?|info|low|none)$/i.test(labels.severity ?? "") ? "🟠" : "🔴";
}

function headlineOf({ resolvedAt, resolvedBy }: IncidentDetail, alert: OutsideAlert): Mrkdwn {
  const name = bold(alert.name);
  if (resolvedAt) return md`✅ ${resolvedBy ? "Closed" : "Resolved"}: ${name}`;
  if (alert.status === "cleared")
    return md`${alertIcon(alert)} ${name} has cleared, but work is still behind`;
  return join([
    md`${alertIcon(alert)} ${name} is ${alert.flapping ? "flapping" : "firing"}`,
    alert.labels.severity,
    alert.count > 1 && plural(alert.count, "alert"),
  ]);
}

export function silenceLine({ sender, heardAt, holds }: OutsideAlert): Mrkdwn {
  return md`❓ ${sender} has said nothing of this since ${dateTime(new Date(heardAt))}, and work still waits on ${targetsText(holds)}. If it is over, lift the hold.`;
}

function holdLine({ resolvedAt, stopped }: IncidentDetail, alert: OutsideAlert): Text | Absent {
  if (resolvedAt || alert.status === "cleared" || alert.holds.length === 0) return undefined;
  const targets = targetsText(alert.holds);
  if (alert.liftedBy) return md`▶️ ${actorMention(alert.liftedBy)} lifted the hold on ${targets}.`;
  const { waiting = [], waitingRuns = 0 } = stopped ?? {};
  const waits = `${plural(waitingRuns, "run waits", "runs wait")}, in ${some(pipelinesOf(waiting), 3)}.`;
  return `⏸️ Nothing new starts on ${targets} until it resolves.${waitingRuns > 0 ? ` ${waits}` : ""}`;
}

export function failedLine({ failed, stopped }: IncidentDetail): string | Absent {
  const names = pipelinesOf(stopped?.failed ?? []);
  return failed > 0 && names.length > 0 && `${plural(failed, "run")} failed during it, in ${some(names, 3)}.`;
}

/** The headline first. */
export function alertLines(detail: IncidentDetail, alert: OutsideAlert): (Text | Absent)[] {
  const title = firstLine(detail.error, 300);
  const open = !detail.resolvedAt;
  return [
    headlineOf(detail, alert),
    title !== alert.name && title,
    open &&
      alert.flapping &&
      alert.status !== "cleared" &&
      `It counts as resolved once it has stayed so for ${durationText(SETTLES_AFTER)}.`,
    holdLine(detail, alert),
    open && isHolding(alert) && !!alert.silences && silenceLine(alert),
    open && failedLine(detail),
  ];
}

/** While the hold is on, a rerun would only wait. */
export function recoverButton({ id, alert, resolvedAt }: Incident, failed: number): Button | false {
  const label = `Rerun ${plural(failed, "failed run")}…`;
  return (
    failed > 0 &&
    (!!resolvedAt || !isHolding(alert)) &&
    button(label, "incident.recover", { id }, { style: "primary" })
  );
}

export function liftButton({ id, alert, resolvedAt }: Incident): Button | false {
  if (resolvedAt || !isHolding(alert)) return false;
  const confirm = `Work will start on ${targetsText(alert.holds)}, although the alert has not resolved.`;
  return button("Lift the hold", "incident.lift", { id }, { confirm });
}

export function labelsText({ labels }: OutsideAlert): string {
  const pairs = Object.entries(labels).filter(([label]) => !SHOWN_ELSEWHERE.includes(label));
  const shown = pairs.sort(([a], [b]) => a.localeCompare(b)).slice(0, MOST_LABELS);
  return shown.map(([label, value]) => clip(`${label}=${value}`.replace(/\s+/g, " "), 60)).join(" · ");
}
