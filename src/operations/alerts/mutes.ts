import { findStored } from "../../alerts/tables/incidents/incidents.ts";
import { activeMutes, endMutes, saveMute } from "../../alerts/tables/subscriptions.ts";
import { ALERTS_DUTY, withoutAlertsLock, type AlertWork } from "../../alerts/work.ts";
import { idsOf } from "../../model/run.ts";
import { recordAudit } from "../../scheduler/tables/audit.ts";
import { type Actor, actorKey, authorize, isAllowed } from "../../model/permissions.ts";
import { actionsToMute } from "../../alerts/incidents/rights.ts";
import { findTopic, parseTopic, pipelinesIn } from "../../model/grammar/topics.ts";
import { DAY, HOUR, later } from "../../model/clock.ts";
import { Refusal } from "../../model/errors.ts";
import { matchesPattern } from "../../model/text/pattern.ts";
import {
  EVERYONE,
  isAlertScope,
  topicText,
  type ListedMute,
  type Mute,
  type Topic,
  PARTITION_SCOPE,
} from "../../model/subscription.ts";
import type { Services } from "../../services.ts";
import { authorizeHandling, storedIncident } from "./incidents.ts";
import { authorizeFor } from "./subscriptions.ts";

const LONGEST_MUTE_DAYS = 30;

type Muted = Pick<Mute, "recipient" | "scope" | "target">;

/** Silencing something for everyone takes the right to change it. */
async function authorizeMute(work: AlertWork, actor: Actor, muted: Muted): Promise<void> {
  const { services, catalog } = work;
  const { recipient, scope, target } = muted;
  const incident = scope === "incident" ? await storedIncident(work, Number(target)) : undefined;
  if (recipient !== EVERYONE) return authorizeFor(services, actor, recipient);
  if (scope === "incident") return authorizeHandling(work, actor, incident!);
  for (const action of actionsToMute(catalog, { scope, target }))
    authorize(services.project.settings, actor, action);
}

function mayMute(work: AlertWork, actor: Actor, muted: Muted): Promise<boolean> {
  return authorizeMute(work, actor, muted).then(
    () => true,
    (error: unknown) => (error instanceof Refusal ? false : Promise.reject(error)),
  );
}

/** Without a topic: whether there is any pipeline that they may mute for everyone. */
export function mayMuteForEveryone(
  services: Services,
  actor: Actor,
  topic: Pick<Mute, "scope" | "target"> | undefined,
): Promise<boolean> {
  return withoutAlertsLock(services, async (work) => {
    if (topic) return mayMute(work, actor, { ...topic, recipient: EVERYONE });
    const actions = actionsToMute(work.catalog, { scope: "pipeline", target: "*" });
    return actions.some((action) => isAllowed(services.project.settings, actor, action));
  });
}

/** An incident stands for the pipeline that caused it. */
async function topicOf(work: AlertWork, { scope, target }: Pick<Mute, "scope" | "target">): Promise<Topic> {
  if (scope !== "incident") return { scope, target };
  return { scope: "pipeline", target: (await findStored(work.tx, Number(target)))?.pipeline ?? "" };
}

/** The mutes of these recipients, and of everyone, that silence some of what was typed. */
async function mutesOver(work: AlertWork, typed: string, recipients: string[]): Promise<Mute[]> {
  const { tx, catalog, now } = work;
  const asked = incidentIn(typed) ?? parseTopic(catalog, typed);
  const names = new Set(pipelinesIn(catalog, await topicOf(work, asked)).map(({ name }) => name));
  const found: Mute[] = [];
  for (const one of await activeMutes(tx, now)) {
    if (one.recipient !== EVERYONE && !recipients.includes(one.recipient)) continue;
    const overlaps =
      topicText(asked) === "*" ||
      (one.scope === asked.scope &&
      (one.scope === PARTITION_SCOPE || one.scope === "incident" || isAlertScope(one.scope))
        ? matchesPattern(one.target, asked.target) || matchesPattern(asked.target, one.target)
        : pipelinesIn(catalog, await topicOf(work, one)).some(({ name }) => names.has(name)));
    if (overlaps) found.push(one);
  }
  return found;
}

export function listMutes(
  services: Services,
  actor: Actor,
  { topic = "*", recipients }: { topic?: string; recipients: string[] },
): Promise<ListedMute[]> {
  authorize(services.project.settings, actor, { kind: "read" });
  return withoutAlertsLock(services, async (work) => {
    const listed: ListedMute[] = [];
    for (const one of await mutesOver(work, topic, recipients))
      listed.push({ ...one, mayEnd: await mayMute(work, actor, one) });
    return listed;
  });
}

function incidentIn(typed: string): Pick<Mute, "scope" | "target"> | undefined {
  const [, id] = /^incident[: ]#?(\d{1,15})$/i.exec(typed.trim()) ?? [];
  return id === undefined ? undefined : { scope: "incident", target: String(Number(id)) };
}

/** Without the alerts lock, so that muting never waits for a forecast. The alerts duty notices the change by itself. */
function changeMutes<Result>(
  services: Services,
  change: (work: AlertWork) => Promise<Result>,
): Promise<Result> {
  return withoutAlertsLock(services, (work) => {
    work.tx.afterCommit(() => services.queue.wake(ALERTS_DUTY));
    return change(work);
  });
}

export interface MuteRequest {
  /** A Slack user or channel, or `everyone`. */
  recipient: string;
  /** As typed: a pipeline pattern, `team:x`, `partition:y` or `incident:7`. */
  topic: string;
  /** An hour from now if absent. */
  until?: Date | undefined;
}

export function mute(
  services: Services,
  actor: Actor,
  { recipient, topic, until }: MuteRequest,
): Promise<Mute> {
  return changeMutes(services, async (work) => {
    const { tx, catalog, now } = work;
    const muted = { recipient, ...(incidentIn(topic) ?? findTopic(catalog, topic)) };
    await authorizeMute(work, actor, muted);
    const endsAt = until ?? later(now, HOUR);
    if (endsAt <= now) throw new Refusal("invalid", "A mute must end in the future.");
    if (endsAt > later(now, LONGEST_MUTE_DAYS * DAY)) {
      throw new Refusal(
        "invalid",
        `A mute lasts at most ${LONGEST_MUTE_DAYS} days. To stop hearing for good, unsubscribe.`,
      );
    }

    const [saved] = await saveMute(tx, { ...muted, endsAt, mutedBy: actorKey(actor) }, now);
    const detail = { recipient, until: endsAt.toISOString() };
    await recordAudit(tx, [{ at: now, actor, action: "mute", subject: topicText(muted), detail }]);
    return saved!;
  });
}

/** Ends one mute by its id, or a recipient's mutes of a topic; `*` ends all of theirs. */
export function unmute(
  services: Services,
  actor: Actor,
  request: { id: number } | Omit<MuteRequest, "until">,
): Promise<Mute[]> {
  return changeMutes(services, async (work) => {
    const { tx, catalog, now } = work;
    const text =
      "topic" in request && topicText(incidentIn(request.topic) ?? parseTopic(catalog, request.topic));
    const ended = (await activeMutes(tx, now)).filter((one) =>
      "id" in request
        ? one.id === request.id
        : one.recipient === request.recipient && [topicText(one), "*"].includes(String(text)),
    );
    if (ended.length === 0) {
      const others = "topic" in request ? await mutesOver(work, request.topic, [request.recipient]) : [];
      const names = others.slice(0, 5).map((one) => `${topicText(one)} for ${one.recipient}`);
      throw new Refusal(
        "not_found",
        names.length > 0
          ? `That has no mute of its own. What mutes it is the mute of ${names.join(", and of ")}.`
          : "There is no such mute: it may have ended already.",
      );
    }
    for (const one of ended) await authorizeMute(work, actor, one);

    await endMutes(tx, idsOf(ended), now);
    await recordAudit(
      tx,
      ended.map((one) => ({
        at: now,
        actor,
        action: "unmute",
        subject: topicText(one),
        detail: { recipient: one.recipient },
      })),
    );
    return ended;
  });
}
