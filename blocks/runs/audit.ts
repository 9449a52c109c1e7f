import type { AuditRow } from "../../src/operations/audit.ts";
import { actions, button, sections } from "../layout.ts";
import { message, type Message } from "../message.ts";
import { actorMention } from "../people.ts";
import { bold, clip, firstLine, join, md } from "../text.ts";
import { dateTime } from "../times.ts";
import { plural } from "../words.ts";

export interface AuditFilter {
  subject?: string | undefined;
  actor?: string | undefined;
}

const DEEDS: Record<string, string> = {
  acknowledge: "acknowledged",
  "annotate-incident": "annotated an incident of",
  backfill: "backfilled",
  cancel: "cancelled",
  "close-incident": "closed an incident of",
  "create-token": "created the token",
  "edit-market": "edited",
  event: "sent the event",
  mark: "marked",
  mute: "muted",
  pause: "paused",
  "put-partition": "set",
  rerun: "reran",
  resume: "resumed",
  "revoke-token": "revoked the token",
  "set-credentials": "set the credentials of",
  subscribe: "subscribed to",
  trigger: "started",
  unmute: "unmuted",
  unsubscribe: "unsubscribed from",
};

export function auditMessage(filter: AuditFilter, entries: AuditRow[], next: string | null): Message {
  const scope = md`${filter.subject && md` to ${bold(filter.subject)}`}${filter.actor && md` by ${actorMention(filter.actor)}`}`;
  if (entries.length === 0) return message(md`No changes${scope} are on record.`);
  const headline = md`🧾 Changes${scope}, newest first`;
  const rows = entries.map(({ at, actor, action, subject, why, detail }) =>
    join([
      dateTime(at),
      md`${actorMention(actor)} ${DEEDS[action] ?? action} ${bold(clip(subject, 80))}`,
      typeof detail.runs === "number" && detail.runs > 1 && plural(detail.runs, "run"),
      typeof detail.downstreamOf === "string" && `downstream of ${detail.downstreamOf}`,
      why && `“${firstLine(why, 120)}”`,
    ]),
  );
  return message(headline, [
    sections([headline, ...rows]),
    actions(next !== null && button("Older", "audit.older", { ...filter, cursor: next })),
  ]);
}
