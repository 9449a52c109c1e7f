import { day } from "../../src/model/calendar/labels.ts";
import { actions, button, message, sections } from "../layout.ts";
import type { Message } from "../../src/model/message.ts";
import { actorMention, bold, code, dateTime, join, md, mention, type Mrkdwn } from "../text.ts";
import { type State, stateLabel } from "../run-text.ts";
import { clip, firstLine, plural } from "../../src/model/text/words.ts";
import { partitionWord } from "../../src/model/partition.ts";
import type { AuditRow } from "../../src/scheduler/tables/audit.ts";

export interface AuditFilter {
  subject?: string | undefined;
  actor?: string | undefined;
}

const DEEDS: Record<string, string> = {
  acknowledge: "acknowledged",
  "annotate-incident": "annotated an incident of",
  approve: "approved",
  backfill: "backfilled",
  cancel: "cancelled",
  "close-incident": "closed an incident of",
  "create-token": "created the token",
  deploy: "deployed",
  event: "sent the event",
  "lift-hold": "lifted the hold of",
  mark: "marked",
  mute: "muted",
  pause: "paused",
  "put-partition": "set",
  reject: "rejected",
  "remove-pipeline": "removed",
  "rename-pipeline": "renamed",
  rerun: "reran",
  resume: "resumed",
  "revoke-token": "revoked the token",
  rollback: "rolled back",
  "set-credentials": "set the credentials of",
  "start-past-slots": "started the past slots of",
  subscribe: "subscribed to",
  trigger: "started",
  unmute: "unmuted",
  unsubscribe: "unsubscribed from",
};

function auditLine({ at, actor, action, subject, why, detail }: AuditRow): Mrkdwn {
  const text = (name: string): string | undefined =>
    typeof detail[name] === "string" ? detail[name] : undefined;
  const [date, lastDate, task, recipient] = ["date", "lastDate", "task", "recipient"].map(text);
  const dates = date && join([day(date), text("time"), lastDate && `to ${day(lastDate)}`], " ");
  const [from, until] = ["from", "until"].map(text).map((time) => (time ? new Date(time) : undefined));
  const deed = [
    actorMention(actor),
    DEEDS[action] ?? (action === `edit-${partitionWord()}` ? "edited" : action),
    task && md`${code(task)} of`,
    bold(clip(subject, 80)),
    dates && md`(${join([dates, text("partition")], ", ")})`,
    action === "rename-pipeline" && md`to ${bold(text("to") ?? "")}`,
    action === "mark" && `as ${stateLabel(detail.state as State)}`,
    recipient && `slack:${recipient}` !== actor && md`for ${mention(recipient)}`,
    from && from > at && md`from ${dateTime(from)}`,
    until ? md`until ${dateTime(until)}` : action === "pause" && "until resumed",
  ];
  return join([
    dateTime(at),
    join(deed, " "),
    typeof detail.incident === "number" && `incident ${detail.incident}`,
    typeof detail.release === "number" && `release ${detail.release}`,
    typeof detail.runs === "number" && detail.runs > 1 && plural(detail.runs, "run"),
    text("downstreamOf") && `downstream of ${text("downstreamOf")}`,
    why && `“${firstLine(why, 120)}”`,
  ]);
}

export function auditMessage(filter: AuditFilter, entries: AuditRow[], next: string | null): Message {
  const scope = md`${filter.subject && md` to ${bold(filter.subject)}`}${filter.actor && md` by ${actorMention(filter.actor)}`}`;
  if (entries.length === 0) return message(md`No changes${scope} are on record.`);
  const headline = md`🧾 Changes${scope}, newest first`;
  return message(headline, [
    sections([headline, ...entries.map(auditLine)]),
    actions(next !== null && button("Older", "audit.older", { ...filter, cursor: next })),
  ]);
}
