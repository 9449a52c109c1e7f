import { incidentMessage } from "../../blocks/alerts/incident.ts";
import { newsMessage } from "../../blocks/alerts/news.ts";
import { DAY, earliest, MINUTE } from "../model/clock.ts";
import { isThreatened, type IncidentDetail } from "../model/incident.ts";
import type { Mute, Subscription } from "../model/subscription.ts";
import { enqueue, hashOf, type Outgoing } from "../outbox/enqueue.ts";
import { audienceOf, deadlinesFor, transportOf } from "./audience.ts";
import { hearingOf, threatsIn, type Bulletin } from "./hearing.ts";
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

/** Tells everyone what they have not yet heard, and returns when there will next be something to tell. */
export async function notify(work: AlertWork, review: Review): Promise<Date | undefined> {
  const { services, catalog, now } = work;
  const { detail, ledger, mutes } = review;
  const first = ledger.content === undefined;
  const audience = audienceOf(detail, review.subscriptions, catalog, services.project.settings);
  const escalation = escalate(work, review);
  const news = takeNews(detail, review.turn, ledger, now.getTime());
  if (escalation.to.length > 0) news.push({ kind: "escalated", to: escalation.to });
  const editPriority = directEdits(review, now.getTime());
  const shared = incidentMessage(detail);
  // The outbox forgets old messages, and a late correction must not post them anew.
  const mode = detail.resolvedAt && now.getTime() - detail.resolvedAt.getTime() > DAY ? "edit" : undefined;
  const bulletin: Bulletin = {
    detail,
    news,
    threats: threatsIn(detail),
    escalatedTo: escalation.to,
    mutes,
    first,
  };
  const slack: Outgoing[] = [];
  const outside: OutsideNotice[] = [];
  const wakes = [escalation.next, ledger.catchUpAt ? new Date(ledger.catchUpAt) : undefined];
  const sequence = (ledger.said.reviews = (ledger.said.reviews ?? 0) + 1);

  for (const to of new Set([...Object.keys(ledger.told), ...audience.keys(), ...escalation.to])) {
    const listener = audience.get(to);
    const transport = transportOf(to);
    const escalated = escalation.to.includes(to);
    const earlier = ledger.told[to];
    const { heard, told, wakeAt } = hearingOf(bulletin, to, listener, earlier);
    wakes.push(wakeAt);
    if (!told) continue;
    ledger.told[to] = told;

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
          ? incidentMessage(detail, told.why, deadlinesFor(listener?.concerns ?? [], detail.deadlines))
          : shared;
      slack.push({ key, to, message, priority, mode: earlier && mode });
    }
    // A first message says it all; but some of a group may have had theirs already, and must still be roused.
    if (heard.length > 0 && (earlier || (escalated && to.startsWith("S")))) {
      // Those whose deadline is only at risk are written to themselves.
      const owners = heard
        .flatMap((item) => (item.kind === "missed" ? item.deadlines : []))
        .flatMap(({ pipeline }) => catalog.pipelines.get(pipeline)?.owners ?? []);
      const message = newsMessage(
        detail,
        heard,
        transport === "channel" ? [...(detail.resolvedAt ? [] : detail.owners), ...owners] : [],
      );
      slack.push({ key: `${key}:${sequence}`, to, threadOf: key, message, priority: urgency, mode: "once" });
    }
  }
  await enqueue(services, work.tx, slack);
  await enqueueOutside(work, detail, outside);
  return earliest(wakes);
}
