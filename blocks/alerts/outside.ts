// Alerts as emails and as the body of a webhook.
import type { IncidentDetail, News } from "../../src/model/incident.ts";
import type { OutsideNotice, Warning } from "../../src/model/notices.ts";
import type { Email } from "../../src/platform/smtp.ts";
import { labelledText, slash, suffixed, withSuffix } from "../environment.ts";
import { clipMiddle, escapeText, plainOf } from "../text.ts";
import { incidentLines } from "./incident-lines.ts";
import { newsLine } from "./news.ts";
import { taskWarningLines } from "./notices.ts";

const ERROR_IN_EMAIL = 4000;

export function incidentEmail(
  detail: IncidentDetail,
  { to, sequence, first, news }: OutsideNotice,
  suffix: string | undefined,
): Omit<Email, "from"> {
  const thread = `incident-${detail.id}-${detail.openedAt.getTime()}`;
  const idOf = (ending: string): string => `<${thread}${ending}@signalbox.invalid>`;
  const story = incidentLines(detail).map(plainOf);
  const paragraphs = [
    !first && news.map((item) => plainOf(newsLine(detail, item))).join("\n"),
    story.join("\n"),
    !detail.resolvedAt && detail.error.includes("\n") && clipMiddle(detail.error, ERROR_IN_EMAIL),
    [
      detail.runbook && `Runbook: ${detail.runbook}`,
      detail.link && `The ${detail.alert ? "alert" : "job"}: ${detail.link}`,
    ]
      .filter(Boolean)
      .join("\n"),
    `Incident ${detail.id}. To act on it, type ${slash("pipelines", "incidents")} ${detail.id} in Slack.`,
  ];
  return {
    to: [to.slice("mailto:".length)],
    subject: `[${suffixed("Signalbox", suffix)}] ${story[0]}`,
    text: withSuffix(paragraphs.filter(Boolean).join("\n\n"), suffix),
    messageId: idOf(first ? "" : `-${sequence}`),
    references: first ? undefined : idOf(""),
  };
}

export function taskWarningEmail(
  run: Warning,
  address: string,
  suffix: string | undefined,
): Omit<Email, "from"> {
  const [title, cause, note] = taskWarningLines(run);
  return {
    to: [address],
    subject: `[${suffixed("Signalbox", suffix)}] ${plainOf(title)}`,
    text: [plainOf(title), plainOf(cause), run.kind === "print" && run.error, note]
      .filter(Boolean)
      .join("\n\n"),
  };
}

export function incidentWebhook(detail: IncidentDetail, news: News[], suffix: string | undefined): object {
  const { id, kind, pipeline, team, task, partitions, subjects, error, cause, link, runbook } = detail;
  const { openedAt, resolvedAt } = detail;
  const about = {
    id,
    kind,
    name: detail.name,
    labels: detail.alert?.labels,
    pipeline,
    team,
    task,
    partitions,
    subjects,
  };
  // Escaped, so that the URL may be a Slack incoming webhook.
  const lines = incidentLines(detail).map((line) => escapeText(plainOf(line)));
  const escalated = news.some((item) => item.kind === "escalated");
  return {
    event: resolvedAt ? "resolved" : escalated ? "escalated" : "updated",
    text: labelledText(lines.join("\n"), suffix),
    environment: suffix,
    incident: { ...about, error, cause, link, runbook, openedAt, resolvedAt },
  };
}
