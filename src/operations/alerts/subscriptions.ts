import {
  activeMutes,
  keepKinds,
  saveSubscription,
  setTimezone,
  subscriptionsOf,
  subscriptionsTo,
} from "../../alerts/tables/subscriptions.ts";
import type { SubscriptionChange } from "../../model/notices.ts";
import { enqueue } from "../../platform/outbox/enqueue.ts";
import { recordAudit } from "../../scheduler/tables/audit.ts";
import { type Actor, actorKey, authorize, isListed } from "../../model/permissions.ts";
import { coverageOf, parseTopic, pipelinesIn } from "../../model/grammar/topics.ts";
import { findZone, zoneProblem } from "../../model/calendar/zones.ts";
import { editedFields, type Seen } from "../../model/edits.ts";
import { Refusal } from "../../model/errors.ts";
import { matchesPattern } from "../../model/text/pattern.ts";
import {
  ALERT_KINDS,
  DEFAULT_ALERT_KINDS,
  EVERYONE,
  isChannelId,
  topicLabel,
  topicText,
  type AlertKind,
  type Coverage,
  type Mute,
  type Subscription,
  PARTITION_SCOPE,
} from "../../model/subscription.ts";
import { didYouMean } from "../../model/text/suggest.ts";
import type { Services } from "../../services.ts";
import type { Transaction } from "../../platform/storage/database.ts";
import { routesOf, type Concern } from "../../alerts/notify/route.ts";

const MOST_SUBSCRIPTIONS = 500;

export type CoveredSubscription = Subscription & Coverage;

/** People look after their own subscriptions and those of channels. */
export function authorizeFor(services: Services, actor: Actor, recipient: string): void {
  if (!/^[UWCG][A-Z0-9]{2,30}$/.test(recipient)) {
    throw new Refusal(
      "invalid",
      `"${recipient}" is not the id of a Slack user or channel, such as U0123ABCD or C0123ABCD.`,
    );
  }
  const own = actor.kind !== "slack" || recipient === actor.id || isChannelId(recipient);
  authorize(services.project.settings, actor, { kind: own ? "subscribe" : "operate" });
}

/** Audits the change, and tells a channel who made it: that also shows at once whether Signalbox can post there. */
async function record(
  services: Services,
  tx: Transaction,
  actor: Actor,
  changes: SubscriptionChange[],
): Promise<void> {
  const at = services.clock.now();
  await recordAudit(
    tx,
    changes.map(({ action, recipient, kinds, ...topic }) => ({
      at,
      actor,
      action,
      subject: topicText(topic),
      detail: { recipient, kinds },
    })),
  );
  const to = changes[0]?.recipient;
  if (!to || !isChannelId(to)) return;
  const message = services.render.channelChangeMessage(actorKey(actor), changes);
  const fallbackTo = actor.kind === "slack" ? actor.id : undefined;
  const key = `subscriptions:${crypto.randomUUID()}`;
  await enqueue(services, tx, [{ key, to, message, priority: "normal", mode: "once", fallbackTo }]);
}

export interface SubscribeRequest {
  recipient: string;
  /** Each as typed: a pipeline pattern, `team:x` or `partition:y`. */
  topics: string[];
  /** Added to those the recipient already has for the topic, unless `replaces` is set. */
  kinds?: AlertKind[] | undefined;
  timezone?: string | undefined;
  /** The id of a subscription that these take the place of. */
  replaces?: number | undefined;
  /** What the form that changes it was opened with. */
  seen?: Seen | undefined;
}

/** A topic that matches nothing yet is kept, for what is added later; the result says so. */
export async function subscribe(
  services: Services,
  actor: Actor,
  request: SubscribeRequest,
): Promise<{ subscriptions: CoveredSubscription[]; changed: boolean }> {
  const { recipient, replaces } = request;
  authorizeFor(services, actor, recipient);
  const timezone = request.timezone && findZone(request.timezone);
  if (request.timezone && !timezone) throw new Refusal("invalid", zoneProblem(request.timezone));
  const tooMany = new Refusal(
    "too_large",
    `One person or channel can have ${MOST_SUBSCRIPTIONS} subscriptions. A pattern such as ingest-* covers many pipelines.`,
  );
  if (request.topics.length > MOST_SUBSCRIPTIONS) throw tooMany;
  const catalog = await services.engine.catalog();
  const topics = new Map(
    request.topics.map((typed) => parseTopic(catalog, typed)).map((topic) => [topicText(topic), topic]),
  );
  const given = request.kinds?.length ? request.kinds : DEFAULT_ALERT_KINDS;

  return services.db.transaction(async (tx) => {
    const existing = await subscriptionsOf(tx, [recipient]);
    const replaced = existing.find(({ id }) => id === replaces);
    const { kindsAsText } = services.render;
    const edited = editedFields(kindsAsText(given), request.seen, kindsAsText(replaced?.kinds));
    const asked = replaced && !edited.kinds ? replaced.kinds : given;
    const before = new Map(existing.map((one) => [topicText(one), one]));
    if (new Set([...before.keys(), ...topics.keys()]).size > MOST_SUBSCRIPTIONS) throw tooMany;
    const dropped = replaced && !topics.has(topicText(replaced));
    if (dropped) await keepKinds(tx, replaced.id, []);
    const subscriptions: CoveredSubscription[] = [];
    let changed = !!dropped;
    for (const [text, topic] of topics) {
      const old = before.get(text);
      const kinds = ALERT_KINDS.filter(
        (kind) => asked.includes(kind) || (old !== replaced && old?.kinds.includes(kind)),
      );
      changed ||= String(kinds) !== String(old?.kinds);
      const [saved] = await saveSubscription(tx, { ...topic, recipient, kinds }, services.clock.now());
      subscriptions.push({ ...saved!, ...coverageOf(catalog, topic) });
    }
    // One person has one digest, so all their subscriptions share the newest zone.
    const zone = timezone || (existing[0]?.timezone ?? null);
    await setTimezone(tx, recipient, zone);
    for (const subscription of subscriptions) subscription.timezone = zone;
    const kept = subscriptions.find(({ id }) => id === replaced?.id)?.kinds ?? [];
    const lost = replaced?.kinds.filter((kind) => !kept.includes(kind)) ?? [];
    const changes: SubscriptionChange[] = subscriptions.map((one) => ({ ...one, action: "subscribe" }));
    if (replaced && lost.length > 0) changes.push({ ...replaced, kinds: lost, action: "unsubscribe" });
    if (changed) await record(services, tx, actor, changes);
    return { subscriptions, changed };
  });
}

export interface UnsubscribeRequest {
  recipient: string;
  /** As typed. `all` ends every subscription. A pattern ends the subscription to that very pattern, or else all that it matches. */
  topics?: string[] | undefined;
  id?: number | undefined;
  /** Only these kinds; all of them if absent. */
  kinds?: AlertKind[] | undefined;
}

/** Returns what was ended: each subscription with the kinds that were taken off it. */
export async function unsubscribe(
  services: Services,
  actor: Actor,
  request: UnsubscribeRequest,
): Promise<Subscription[]> {
  const { recipient, id, topics = [] } = request;
  authorizeFor(services, actor, recipient);
  const catalog = await services.engine.catalog();
  const kinds = request.kinds?.length ? request.kinds : [...ALERT_KINDS];
  return services.db.transaction(async (tx) => {
    const existing = await subscriptionsOf(tx, [recipient]);
    const chosen = new Set(existing.filter((one) => one.id === id));
    for (const typed of topics) {
      const topic = parseTopic(catalog, typed);
      const everything = topicText(topic) === "*";
      const isAll = everything && !typed.includes("*");
      const exact = existing.find((one) => !isAll && topicText(one) === topicText(topic));
      const found = exact
        ? [exact]
        : existing.filter(
            (one) => everything || (one.scope === topic.scope && matchesPattern(topic.target, one.target)),
          );
      if (found.length === 0 && !everything) throw notSubscribed(topicText(topic), existing);
      for (const one of found) chosen.add(one);
    }
    const ended: CoveredSubscription[] = [];
    for (const one of chosen) {
      const taken = one.kinds.filter((kind) => kinds.includes(kind));
      if (taken.length === 0) continue;
      const left = one.kinds.filter((kind) => !taken.includes(kind));
      await keepKinds(tx, one.id, left);
      ended.push({ ...one, ...coverageOf(catalog, one), kinds: taken });
    }
    const changes = ended.map((one): SubscriptionChange => ({ ...one, action: "unsubscribe" }));
    await record(services, tx, actor, changes);
    return ended;
  });
}

function notSubscribed(text: string, existing: Subscription[]): Refusal {
  const wider = existing.find(({ scope, target }) => scope === "pipeline" && matchesPattern(target, text));
  const hint = wider
    ? ` The one to ${topicLabel(wider)} covers it: end that, or mute ${text} for a while.`
    : didYouMean(text, existing.map(topicText));
  return new Refusal("not_found", `There is no subscription to "${text}".${hint}`);
}

/** Without `recipients`, everyone's. Mutes for everyone are always listed. */
export async function listSubscriptions(
  services: Services,
  actor: Actor,
  recipients?: string[],
): Promise<{ subscriptions: CoveredSubscription[]; mutes: Mute[] }> {
  const { db, engine, clock, project } = services;
  authorize(project.settings, actor, { kind: "read" });
  const catalog = await engine.catalog();
  const subscriptions = await (recipients
    ? subscriptionsOf(db, recipients)
    : subscriptionsTo(db, [...ALERT_KINDS]));
  const mutes = await activeMutes(db, clock.now());
  return {
    subscriptions: subscriptions.map((one) => ({ ...one, ...coverageOf(catalog, one) })),
    mutes: mutes.filter(
      ({ recipient }) => !recipients || recipient === EVERYONE || recipients.includes(recipient),
    ),
  };
}

/** Why the recipient of these ended subscriptions will go on getting some of their alerts, if they will. */
export async function whyStillAlerted(
  services: Services,
  actor: Actor,
  ended: Subscription[],
): Promise<string | undefined> {
  const address = ended[0]?.recipient;
  if (!address) return undefined;
  const catalog = await services.engine.catalog();
  const concerns = ended.flatMap((one) => {
    const partition = one.scope === PARTITION_SCOPE ? (coverageOf(catalog, one).matches[0] ?? "") : "";
    const roles = one.kinds.flatMap((kind) =>
      kind === "failure" ? "cause" : kind === "sla" ? "missed" : [],
    );
    return pipelinesIn(catalog, one).flatMap(({ name: pipeline, team, tags }) =>
      roles.map((role): Concern => ({ role, pipeline, team, tags, partition })),
    );
  });
  const subscriptions = await subscriptionsOf(services.db, [address]);
  const routing = { catalog, settings: services.project.settings, subscriptions };
  const routes = routesOf(routing, { kind: "failure", escalatedTo: [] }, concerns);
  const route = routes.get(address);
  if (isChannelId(address))
    return route && (route.why ? "another of its subscriptions covers them" : "it is their alerts channel");
  const asMember = [...routes.values()].some(({ recipient, owners }) =>
    isListed(actor, [recipient.address, ...owners.keys()]),
  );
  return route?.why ?? (asMember ? "a group that you are in owns them" : undefined);
}
