import { runLabel } from "../../src/model/calendar/labels.ts";
import { durationText, firstLine, some } from "../../src/model/text/words.ts";
import type { IncidentDetail, News } from "../../src/model/incident.ts";
import { button, message, section } from "../layout.ts";
import type { Message } from "../../src/model/message.ts";
import { bold, join, lines, md, mentions, type Text } from "../text.ts";
import { deadlineLines } from "./deadline-lines.ts";
import { connectionAt } from "../../src/model/escalation.ts";
import { pipelinesOf } from "../../src/model/run.ts";
import { failedLine, liftButton, recoverButton, silenceLine } from "./alert-lines.ts";
import { isHolding } from "../../src/model/outside-alert.ts";

export function newsLine(detail: IncidentDetail, news: News): Text {
  const { kind, alert, run, held, openedAt, resolvedAt, resolvedBy } = detail;
  const name = bold(run ? runLabel(run) : detail.name);
  const cause = firstLine(detail.error);
  switch (news.kind) {
    case "failed":
      return md`🔴 ${name} has now failed: ${cause}`;
    case "failed-again":
      return md`🔴 ${name} failed too: ${cause}`;
    case "rerun-failed":
      return alert
        ? md`🔴 A rerun failed while ${name} was firing.`
        : md`🔴 The rerun of ${name} failed: ${cause}`;
    case "fired-again":
      return md`🔴 ${name} is firing again.`;
    case "cleared":
      return join([md`🟢 ${name} has cleared, and work goes on.`, failedLine(detail)], " ");
    case "silent":
      return silenceLine(alert!);
    case "at-risk":
    case "missed":
      return lines(deadlineLines(news.deadlines, detail.failed > 0 || isHolding(alert)));
    case "escalated": {
      const people = news.to.filter((target) => !target.includes("/") && !connectionAt(target));
      const pagers = some(news.to.flatMap((target) => connectionAt(target) ?? []));
      const named = [people.length > 0 && mentions(people), pagers && md`${pagers}`].filter(Boolean);
      return md`📣 Nobody has acknowledged this, so it goes to ${named.length > 0 ? join(named, " and ") : "the escalation webhook"}.`;
    }
    case "unmuted":
      return md`🔔 The mute is over, and ${bold(detail.name)} is still ${{ failure: "failing", late: "late", outside: "open" }[kind]}.`;
    case "reopened":
      return md`🔴 Reopened: ${name} now holds up ${some(pipelinesOf(held)) || "another deadline"}.`;
    case "resolved":
      return `✅ ${resolvedBy ? "Closed" : "Resolved"} after ${durationText(resolvedAt!.getTime() - openedAt.getTime())}.`;
  }
}

/** A reply in the incident's thread. Bad news mentions the owners, since a reply alone notifies only those in the thread. */
export function newsMessage(detail: IncidentDetail, news: News[], owners: string[]): Message {
  const bad = news.some(({ kind }) =>
    detail.resolvedAt ? kind === "missed" : !["resolved", "cleared", "escalated"].includes(kind),
  );
  const text = lines([...news.map((item) => newsLine(detail, item)), bad && mentions(owners)]);
  const has = (kind: News["kind"]): boolean => news.some((item) => item.kind === kind);
  const step = has("cleared") ? recoverButton(detail, detail.failed) : has("silent") && liftButton(detail);
  return step ? message(text, [section(text, step)]) : message(text);
}

/** The end of a mute, for someone who has no message of the incident. */
export function reminderMessage(detail: IncidentDetail): Message {
  const text = newsLine(detail, { kind: "unmuted" });
  return message(text, [section(text, button("Details", "incident.show", { id: detail.id }))]);
}
