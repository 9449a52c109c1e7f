import { incidentLines } from "../../../blocks/alerts/incident-lines.ts";
import { newsLine } from "../../../blocks/alerts/news.ts";
import { labelledText, slash, suffixed, withSuffix } from "../../../blocks/environment.ts";
import { clipMiddle, escapeText, plainOf } from "../../../blocks/text.ts";
import { sendEmail, type Email } from "../../platform/smtp.ts";
import { SECOND } from "../../model/clock.ts";
import type { Duty } from "../../model/duty.ts";
import { PermanentError } from "../../model/errors.ts";
import type { IncidentDetail, News } from "../../model/incident.ts";
import { enqueueFor, hashOf } from "../../platform/outbox/enqueue.ts";
import { transportDuty } from "../../platform/outbox/transport.ts";
import type { Services } from "../../services.ts";
import { recipientAt } from "../../model/recipient.ts";
import type { AlertWork } from "../incidents/incident-store.ts";

const WEBHOOK_TIMEOUT = 15 * SECOND;
const ERROR_IN_EMAIL = 4000;

/** Something to tell by email or webhook, neither of which can be edited afterwards. */
export interface OutsideNotice {
  to: string;
  sequence: number;
  first: boolean;
  news: News[];
}

interface WebhookCall {
  url: string;
  body: object;
}

function emailOf(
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
    [detail.runbook && `Runbook: ${detail.runbook}`, detail.link && `The job: ${detail.link}`]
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

function webhookOf(
  detail: IncidentDetail,
  { to, news }: OutsideNotice,
  suffix: string | undefined,
): WebhookCall {
  const { id, kind, pipeline, team, task, partitions, error, cause, link, runbook, openedAt, resolvedAt } =
    detail;
  return {
    url: to,
    body: {
      event: resolvedAt
        ? "resolved"
        : news.some((item) => item.kind === "escalated")
          ? "escalated"
          : "updated",
      // Escaped, so that the URL may be a Slack incoming webhook.
      text: labelledText(
        incidentLines(detail)
          .map((line) => escapeText(plainOf(line)))
          .join("\n"),
        suffix,
      ),
      environment: suffix,
      incident: {
        id,
        kind,
        pipeline,
        team,
        task,
        partitions,
        subjects: detail.subjects,
        error,
        cause,
        link,
        runbook,
        openedAt,
        resolvedAt,
      },
    },
  };
}

export async function enqueueOutside(
  { services, tx }: AlertWork,
  detail: IncidentDetail,
  notices: OutsideNotice[],
): Promise<void> {
  const { suffix } = services.project.settings.slack;
  const keyOf = ({ to, sequence }: OutsideNotice): string =>
    `incident:${detail.id}:${hashOf(to)}:${sequence}`;
  const by = (transport: string): OutsideNotice[] =>
    notices.filter(({ to }) => recipientAt(to).kind === transport);
  const emails = by("email").map((notice) => ({
    key: keyOf(notice),
    to: notice.to,
    payload: emailOf(detail, notice, suffix),
  }));
  // A webhook's path is often its password, and `to` is shown when it fails.
  const calls = by("webhook").map((notice) => ({
    key: keyOf(notice),
    to: new URL(notice.to).host,
    payload: webhookOf(detail, notice, suffix),
  }));
  await enqueueFor(services, tx, "email", emails);
  await enqueueFor(services, tx, "webhook", calls);
}

async function callWebhook(
  { url, body }: WebhookCall,
  { key, to }: { key: string; to: string },
): Promise<void> {
  const target = new URL(url);
  const login = `${decodeURIComponent(target.username)}:${decodeURIComponent(target.password)}`;
  target.username = target.password = "";
  const response = await fetch(target, {
    method: "POST",
    headers: {
      "content-type": "application/json",
      "idempotency-key": key,
      ...(login !== ":" && { authorization: `Basic ${Buffer.from(login).toString("base64")}` }),
    },
    body: JSON.stringify(body),
    redirect: "manual",
    signal: AbortSignal.timeout(WEBHOOK_TIMEOUT),
  });
  await response.body?.cancel();
  if (response.ok) return;
  const problem = `The webhook at ${to} answered ${response.status}.`;
  throw response.status >= 500 || [408, 429].includes(response.status)
    ? new Error(problem)
    : new PermanentError(problem);
}

async function mail({ env, project }: Services, email: Omit<Email, "from">): Promise<void> {
  const { from } = project.settings.email;
  if (!from) throw new PermanentError("Alert emails have no sender. Set email.from in signalbox.yml.");
  await sendEmail(env.SMTP_URL, { ...email, from });
}

export function outsideTransports(services: Services): Duty[] {
  return [
    transportDuty(services, { name: "email", send: (email: Omit<Email, "from">) => mail(services, email) }),
    transportDuty(services, { name: "webhook", send: callWebhook }),
  ];
}
