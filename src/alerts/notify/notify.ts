// Notifying, in stages: gather the news, route, mute, de-duplicate, render, record.
import { earliest } from "../../model/clock.ts";
import { enqueue, enqueueFor } from "../../platform/outbox/enqueue.ts";
import type { AlertWork } from "../work.ts";
import { notifyConnections } from "./connections.ts";
import { deduplicate } from "./deduplicate.ts";
import { escalate, takeNews, type StateChange } from "./news.ts";
import { mute, muteEnds } from "./mute.ts";
import type { Update } from "./notice.ts";
import { renderSlack } from "./render.ts";
import { route } from "./route.ts";
import { renderOutside } from "./transports.ts";

/** Tells everyone what they have not yet heard, and returns when there will next be something to tell. */
export async function notify(
  work: AlertWork,
  review: Pick<Update, "detail" | "ledger" | "subscriptions" | "mutes">,
  change: StateChange,
): Promise<Date | undefined> {
  const { services, catalog, tx } = work;
  const { detail, ledger } = review;
  const now = work.now.getTime();
  const escalation = escalate(detail, catalog, ledger, now, services.project.settings.digest.timezone);
  const news = takeNews(detail, change, ledger, now);
  if (escalation.to.length > 0) news.push({ kind: "escalated", to: escalation.to });
  const update: Update = {
    ...review,
    catalog,
    settings: services.project.settings,
    render: services.render,
    now,
    sequence: (ledger.said.reviews = (ledger.said.reviews ?? 0) + 1),
    news,
    escalatingTo: escalation.to,
    first: ledger.content === undefined,
  };

  const routed = route(update);
  const muted = mute(update, routed);
  const notices = deduplicate(update, muted);
  const slack = renderSlack(update, notices);
  const { email, webhook } = renderOutside(update, notices);

  // Record: the outbox and the ledger change in one transaction, so nothing is told twice or lost.
  await enqueue(services, tx, slack);
  await enqueueFor(services, tx, "email", email);
  await enqueueFor(services, tx, "webhook", webhook);
  await notifyConnections(work, update, notices);
  for (const { recipient, told } of notices) ledger.told[recipient.address] = told;

  const catchUp = ledger.catchUpAt ? new Date(ledger.catchUpAt) : undefined;
  return earliest([escalation.next, catchUp, ...muteEnds(update, muted)]);
}
