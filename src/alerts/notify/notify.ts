// Notifying, in stages: route, mute, de-duplicate, render, record.
import { earliest } from "../../model/clock.ts";
import {
  currentDeadlines,
  isThreatened,
  type IncidentDeadline,
  type IncidentDetail,
} from "../../model/incident.ts";
import { isDirect, recipientAt } from "../../model/recipient.ts";
import type { Mute, Subscription } from "../../model/subscription.ts";
import { enqueue } from "../../platform/outbox/enqueue.ts";
import type { AlertWork } from "../incidents/incident-store.ts";
import { deduplicate } from "./deduplicate.ts";
import { escalate } from "./escalation.ts";
import type { Ledger } from "./ledger.ts";
import { muteOfCause, ownMutes, peopleWithMutes, silencingMute } from "./mute.ts";
import { takeNews, type StateChange } from "./news.ts";
import type { Muted, Notice, Routed, Update } from "./notice.ts";
import { render } from "./render.ts";
import { concernsOf, deadlinesFor, routesOf, type Concern, type AlertRoute } from "./route.ts";
import { enqueueOutside } from "./transports.ts";

export interface Review {
  detail: IncidentDetail;
  turn: StateChange;
  ledger: Ledger;
  subscriptions: Subscription[];
  mutes: Mute[];
}

/** A channel cares about every deadline in danger, and anyone else about their own. */
function threatsTo({ recipient, concerns }: AlertRoute, threats: IncidentDeadline[]): IncidentDeadline[] {
  if (recipient.kind === "channel") return threats;
  const timed = concerns.filter(({ role }) => role === "at-risk" || role === "missed");
  return deadlinesFor(timed, threats);
}

/** Everyone who should hear, and everyone who has a message to keep up to date. */
function route(update: Update): Routed[] {
  const { detail, ledger, catalog } = update;
  // Webhooks are kept out of `detail.escalatedTo`, which is shown.
  const webhooks = [...Object.keys(ledger.told), ...update.escalatingTo].filter(
    (address) => recipientAt(address).kind === "webhook",
  );
  const escalatedTo = [...detail.escalatedTo, ...webhooks];
  const routes = routesOf(update, { ...detail, escalatedTo }, concernsOf(detail, catalog));
  // A failed pipeline's own deadlines are left out: the failure has said enough.
  const threats = currentDeadlines(detail).filter(
    (deadline) => isThreatened(deadline) && (detail.kind === "late" || deadline.pipeline !== detail.pipeline),
  );
  return [...new Set([...routes.keys(), ...Object.keys(ledger.told)])].map((address) => {
    const earlier = ledger.told[address];
    const subscriptions = (): Subscription[] =>
      update.subscriptions.filter((one) => one.recipient === address);
    const found =
      routes.get(address) ??
      (earlier?.concern &&
        routesOf({ ...update, subscriptions: subscriptions() }, detail, [earlier.concern]).get(address));
    // One warning each, however many deadlines come to be at risk one after another.
    const unwarned = found && !earlier?.warned ? threatsTo(found, threats) : [];
    return { recipient: recipientAt(address), route: found, earlier, unwarned };
  });
}

function mute({ detail, mutes }: Update, recipients: Routed[]): Muted[] {
  const chosen = ownMutes(mutes);
  const people = peopleWithMutes(mutes);
  return recipients.map((routed) => {
    const { recipient, route: found, unwarned } = routed;
    const concerns = found?.concerns ?? [];
    const muteFor = (address: string, among: Mute[], over: Concern[]): Mute | undefined =>
      silencingMute(among, address, detail, over, unwarned.length > 0);
    const mutesWithin = (address: string, over: Concern[]): Map<string, Mute> =>
      new Map(
        (recipientAt(address).kind === "group" ? people : []).flatMap((person) => {
          const own = muteFor(person, chosen, over);
          return own ? [[person, own] as const] : [];
        }),
      );
    const ownerMutes = [...(found?.owners ?? [])]
      .map(([owner, over]) => [owner, mutesWithin(owner, over)] as const)
      .filter(([, within]) => within.size > 0);
    return {
      ...routed,
      mute: muteFor(recipient.address, mutes, concerns),
      memberMutes: mutesWithin(recipient.address, concerns),
      ownerMutes: new Map(ownerMutes),
    };
  });
}

/** When a mute ends, whatever is still wrong is to be told. */
function muteEnds({ detail, mutes }: Update, recipients: Muted[]): (Date | undefined)[] {
  if (detail.resolvedAt) return [];
  return recipients.flatMap(({ recipient, earlier, mute: own, memberMutes, ownerMutes }) => [
    (own ?? (earlier?.silenced ? muteOfCause(mutes, recipient.address, detail) : undefined))?.endsAt,
    ...[memberMutes, ...ownerMutes.values()].flatMap((within) =>
      [...within.values()].map(({ endsAt }) => endsAt),
    ),
  ]);
}

/** The ledger and the outbox change in one transaction, so nothing is told twice or lost. */
async function record(work: AlertWork, update: Update, notices: Notice[]): Promise<void> {
  const { detail, ledger } = update;
  const sequence = (ledger.said.reviews = (ledger.said.reviews ?? 0) + 1);
  const inSlack = ({ recipient }: Notice): boolean => recipient.kind === "channel" || isDirect(recipient);
  await enqueue(work.services, work.tx, render(update, notices.filter(inSlack), sequence, +work.now));
  await enqueueOutside(
    work,
    detail,
    notices
      .filter((notice) => !inSlack(notice) && (!notice.earlier || notice.news.length > 0))
      .map(({ recipient, earlier, news }) => ({ to: recipient.address, sequence, first: !earlier, news })),
  );
  for (const { recipient, told } of notices) ledger.told[recipient.address] = told;
}

/** Tells everyone what they have not yet heard, and returns when there will next be something to tell. */
export async function notify(work: AlertWork, review: Review): Promise<Date | undefined> {
  const { services, catalog, now } = work;
  const { detail, ledger } = review;
  const escalation = escalate(detail, catalog, ledger, +now);
  const news = takeNews(detail, review.turn, ledger, +now);
  if (escalation.to.length > 0) news.push({ kind: "escalated", to: escalation.to });
  const update: Update = {
    ...review,
    catalog,
    settings: services.project.settings,
    news,
    escalatingTo: escalation.to,
    first: ledger.content === undefined,
  };

  const recipients = mute(update, route(update));
  await record(work, update, deduplicate(update, recipients));
  const catchUp = ledger.catchUpAt ? new Date(ledger.catchUpAt) : undefined;
  return earliest([escalation.next, catchUp, ...muteEnds(update, recipients)]);
}
