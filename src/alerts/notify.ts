import { incidentMessage } from "../../blocks/alerts/incident.ts";
import { newsMessage } from "../../blocks/alerts/news.ts";
import { DAY, earliest, MINUTE } from "../model/clock.ts";
import {
  currentDeadlines,
  isThreatened,
  type IncidentDeadline,
  type IncidentDetail,
  type News,
} from "../model/incident.ts";
import type { Mute, Subscription } from "../model/subscription.ts";
import { enqueue, hashOf, type Outgoing } from "../outbox/enqueue.ts";
import { audienceOf, deadlinesFor, silencedUntil, transportOf, type Listener } from "./audience.ts";
import type { AlertWork } from "./incident-store.ts";
import type { Ledger } from "./ledger.ts";
import { pendingEscalations, takeNews, type Turn } from "./news.ts";
import { enqueueOutside, type OutsideNotice } from "./transports.ts";

/** Slack allows about 50 edits a minute in all, so direct messages take small changes only once those have stopped. */
const QUIET_BEFORE_CATCH_UP = 10 * MINUTE;

export interface Review {
  detail: IncidentDetail;
  turn: Turn;
  ledger: Ledger;
  subscriptions: Subscription[];
  mutes: Mute[];
}

/** Takes the escalation steps that are due, and returns whom they reach and when the next is. */
function escalate(
  { catalog, now }: AlertWork,
  { detail, ledger }: Review,
): { to: string[]; next: Date | undefined } {
  const steps = pendingEscalations(detail, catalog, ledger);
  if (detail.mutedUntil) return { to: [], next: detail.mutedUntil };
  const due = steps.filter(({ at }) => at <= now.getTime());
  for (const { key } of due) ledger.said[key] = now.getTime();
  const to = [...new Set(due.flatMap((step) => step.to))];
  const people = to.filter((target) => transportOf(target) !== "webhook");
  detail.escalatedTo = ledger.escalatedTo = [...new Set([...detail.escalatedTo, ...people])];
  return { to, next: earliest(steps.filter((step) => !due.includes(step)).map(({ at }) => new Date(at))) };
}

/** How direct messages are to be brought up to date, if at all. Notes the decision in the ledger. */
function directEdits({ detail, ledger }: Review, now: number): Outgoing["priority"] | undefined {
  const { kind, resolvedAt, acknowledgedAt, mutedUntil, note, cause, deadlines } = detail;
  const states = [
    ...new Set(deadlines.map((deadline) => `${deadline.state} ${isThreatened(deadline)}`)),
  ].sort();
  const gist = hashOf(
    JSON.stringify([kind, resolvedAt, acknowledgedAt, mutedUntil, note, cause, detail.rerunning > 0, states]),
  );
  const content = hashOf(JSON.stringify(incidentMessage(detail)));
  if (content !== ledger.content && ledger.content !== undefined)
    ledger.catchUpAt = now + QUIET_BEFORE_CATCH_UP;
  const priority =
    gist !== ledger.gist ? "final" : (ledger.catchUpAt ?? Infinity) <= now ? "progress" : undefined;
  Object.assign(ledger, { gist, content }, priority && { catchUpAt: undefined });
  return priority;
}

/** A channel follows the whole story. A person is disturbed again only by what is new to them and bad. */
function isNewsTo(recipient: string, listener: Listener | undefined, news: News): boolean {
  const transport = transportOf(recipient);
  if (news.kind === "escalated") return transport === "channel" || news.to.includes(recipient);
  if (transport === "channel") return true;
  if (news.kind === "resolved") return transport !== "direct";
  const roles = listener?.concerns.map(({ role }) => role) ?? [];
  if (news.kind !== "missed")
    return news.kind !== "rerun-failed" && roles.includes(news.kind === "reopened" ? "held" : "cause");
  const late = new Set(news.deadlines.map(({ pipeline }) => pipeline));
  return listener?.concerns.some(({ role, pipeline }) => role === "missed" && late.has(pipeline)) ?? false;
}

const deadlinesIn = (news: News[]): IncidentDeadline[] =>
  news.flatMap((item) => ("deadlines" in item ? item.deadlines : []));

/** Tells everyone what they have not yet heard, and returns when there will next be something to tell. */
export async function notify(work: AlertWork, review: Review): Promise<Date | undefined> {
  const { services, catalog, now } = work;
  const { detail, ledger, mutes } = review;
  const untold = ledger.content === undefined;
  const audience = audienceOf(detail, review.subscriptions, catalog, services.project.settings);
  const escalation = escalate(work, review);
  const news = takeNews(detail, review.turn, ledger, now.getTime());
  if (escalation.to.length > 0) news.push({ kind: "escalated", to: escalation.to });
  const editPriority = directEdits(review, now.getTime());
  const shared = incidentMessage(detail);
  // The outbox forgets old messages, and a late correction must not post them anew.
  const mode = detail.resolvedAt && now.getTime() - detail.resolvedAt.getTime() > DAY ? "edit" : undefined;
  const threats = currentDeadlines(detail).filter(isThreatened);
  const slack: Outgoing[] = [];
  const outside: OutsideNotice[] = [];
  const wakes = [escalation.next, ledger.catchUpAt ? new Date(ledger.catchUpAt) : undefined];
  const sequence = (ledger.said.reviews = (ledger.said.reviews ?? 0) + 1);

  for (const to of new Set([...Object.keys(ledger.told), ...audience.keys(), ...escalation.to])) {
    const listener = audience.get(to);
    const transport = transportOf(to);
    const escalated = escalation.to.includes(to);
    const concerns = listener?.concerns ?? [
      { ...detail, partition: detail.run?.partition ?? "", role: "cause" },
    ];
    const silenced = escalated ? undefined : silencedUntil(to, concerns, detail, mutes);
    const heard = silenced ? [] : news.filter((item) => isNewsTo(to, listener, item));
    const earlier = ledger.told[to];
    // Once for each recipient, however many deadlines come to be at risk one after another.
    const timed = concerns.filter(({ role }) => role === "at-risk" || role === "missed");
    const theirs = transport === "channel" ? threats : deadlinesFor(timed, threats);
    const dangers = silenced || earlier?.warned ? [] : theirs;
    const atRisk = dangers.filter(({ state }) => state === "open");
    if (atRisk.length > 0) heard.push({ kind: "at-risk", deadlines: atRisk });
    if (!detail.resolvedAt) wakes.push(silenced);
    if (!earlier && (silenced || (detail.resolvedAt && !untold && deadlinesIn(heard).length === 0))) continue;
    if (earlier?.silenced && !silenced && !detail.resolvedAt && !escalated)
      heard.unshift({ kind: "unmuted" });
    const why = earlier ? earlier.why : escalated ? "nobody had acknowledged it" : listener?.why;
    ledger.told[to] = {
      why,
      ...(silenced && { silenced: true }),
      ...((earlier?.warned || dangers.length > 0) && { warned: true }),
    };

    const key = `incident:${detail.id}:${to}`;
    if (transport === "email" || transport === "webhook") {
      if (!earlier || heard.length > 0) outside.push({ to, sequence, first: !earlier, news: heard });
      continue;
    }
    // Hundreds of direct messages about one cause must not keep the next cause out of the channel.
    const urgency = transport === "channel" || escalated ? "alert" : "normal";
    const channelEdit = editPriority === "final" ? "alert" : "progress";
    const priority = !earlier ? urgency : transport === "channel" ? channelEdit : editPriority;
    if (priority) {
      const message =
        transport === "direct"
          ? incidentMessage(detail, why, deadlinesFor(concerns, detail.deadlines))
          : shared;
      slack.push({
        key,
        to,
        message,
        priority,
        mode: earlier && mode,
      });
    }
    // A first message says it all; but some of a group may have had theirs already, and must still be roused.
    if (heard.length > 0 && (earlier || (escalated && to.startsWith("S")))) {
      const owners = deadlinesIn(heard).flatMap(
        ({ pipeline }) => catalog.pipelines.get(pipeline)?.owners ?? [],
      );
      const message = newsMessage(
        detail,
        heard,
        transport === "channel" ? [...detail.owners, ...owners] : [],
      );
      slack.push({ key: `${key}:${sequence}`, to, threadOf: key, message, priority: urgency, mode: "once" });
    }
  }
  await enqueue(services, work.tx, slack);
  await enqueueOutside(work, detail, outside);
  return earliest(wakes);
}
