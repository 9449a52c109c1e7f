import type { OutsideNotice } from "../../model/notices.ts";
import { enqueueFor, hashOf } from "../../platform/outbox/enqueue.ts";
import { sendEmail, type Email } from "../../platform/smtp.ts";
import { SECOND } from "../../model/clock.ts";
import type { Duty } from "../../model/duty.ts";
import { PermanentError } from "../../model/errors.ts";
import { transportDuty } from "../../platform/outbox/transport.ts";
import type { Services } from "../../services.ts";
import { connectionAt } from "../../model/escalation.ts";
import { connectionTransports } from "./connections.ts";
import type { Notice, Update } from "./notice.ts";
import { isTransient, requestBytes } from "../../platform/http-client.ts";

const WEBHOOK_TIMEOUT = 15 * SECOND;

interface WebhookCall {
  url: string;
  body: object;
}

/** The emails and webhook calls that these notices come to. Neither can be edited, so only news goes out. */
export function renderOutside(
  update: Update,
  notices: Notice[],
): Record<"email" | "webhook", Parameters<typeof enqueueFor>[3]> {
  const { detail, sequence, render, settings } = update;
  const { suffix } = settings.slack;
  const by = (kind: string): (OutsideNotice & { key: string })[] =>
    notices.flatMap(({ recipient, earlier, news }) => {
      if (recipient.kind !== kind || (earlier && news.length === 0)) return [];
      if (connectionAt(recipient.address)) return [];
      const key = `incident:${detail.id}:${hashOf(recipient.address)}:${sequence}`;
      return { key, to: recipient.address, sequence, first: !earlier, news };
    });
  return {
    email: by("email").map((one) => ({ ...one, payload: render.incidentEmail(detail, one, suffix) })),
    webhook: by("webhook").map(({ key, to: url, news }) => {
      const payload = { url, body: render.incidentWebhook(detail, news, suffix) };
      // A webhook's path is often its password, and `to` is shown when it fails.
      return { key, to: new URL(url).host, payload };
    }),
  };
}

async function callWebhook(
  { url, body }: WebhookCall,
  { key, to }: { key: string; to: string },
): Promise<void> {
  const headers = { "content-type": "application/json", "idempotency-key": key };
  const request = { method: "POST", headers, body: JSON.stringify(body), timeout: WEBHOOK_TIMEOUT };
  const response = await requestBytes(url, request, 0);
  if (response.ok) return;
  const problem = `The webhook at ${to} answered ${response.status}.`;
  throw isTransient(response.status) ? new Error(problem) : new PermanentError(problem);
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
    ...connectionTransports(services),
  ];
}
